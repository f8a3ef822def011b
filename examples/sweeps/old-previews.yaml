# Each night, looks for preview namespaces that are a week old. It removes them once it says mode: run.
apiVersion: fleetsweep.io/v1
kind: Sweep
metadata:
  name: old-previews
spec:
  policy:
    steps:
      - name: previews
        delete:
          - resource: namespaces
            names: [preview-*]
            olderThan: 7d
  selector: env=dev
  schedule: "0 2 * * *"
