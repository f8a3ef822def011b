# yaml-language-server: $schema=../../policies/policy.schema.json
apiVersion: fleetsweep.io/v1
kind: Policy
metadata:
  name: offboard
spec:
  description: Clear BTP objects and finished Jobs out of a trial, then note that on its Secret on the hub
  parameters:
    - name: inventory
      type: name
      description: the namespace of the members' Secrets on the hub
  steps:
    - include: btp-cleanup
    - include: finished-jobs.yaml
      set: {age: 1s}
    - name: note
      on: hub
      ifNothingKept: true
      mark:
        - resource: secrets
          namespaces: ["${inventory}"]
          names: ["${member}"]
      labels:
        example.com/offboarded: "true"
