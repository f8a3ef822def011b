# yaml-language-server: $schema=../../policies/policy.schema.json
apiVersion: fleetsweep.io/v1
kind: Policy
metadata:
  name: dead-finalizer
spec:
  description: Take the finalizer of a product that is gone off namespaces and cluster roles
  parameters:
    - name: finalizer
      description: the exact name of the finalizer
    - name: controller
      description: the label app.kubernetes.io/name of the product's Pods
  steps:
    - name: release
      release:
        - {resource: namespaces, all: true}
        - {resource: clusterroles, all: true}
      finalizers: ["${finalizer}"]
      unless:
        - exists:
            resource: pods
            selector: app.kubernetes.io/name=${controller}
          controller: true
          advice: the product still runs, so uninstall it first
