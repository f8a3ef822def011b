apiVersion: v2
name: fleetsweep
description: The fleetsweep controller, which runs the Sweeps of its namespace
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
