# Has no schedule, so it runs once, and again after each edit. It leaves a member alone while the hub has a ConfigMap
# that announces a freeze. The chart needs an entry in rbac.extraRules to get, list and watch configmaps.
apiVersion: fleetsweep.io/v1
kind: Sweep
metadata:
  name: remove-legacy-agent
  namespace: fleet
spec:
  policy:
    steps:
      - name: agent
        delete:
          - {resource: daemonsets, namespaces: [monitoring], names: [legacy-agent]}
        unless:
          - "on": hub # YAML reads the key as true without its quotes
            exists: {resource: configmaps, namespaces: [fleet], names: [change-freeze]}
  all: true
  mode: run
  maxClusters: 200
