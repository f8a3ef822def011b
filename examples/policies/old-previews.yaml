# yaml-language-server: $schema=../../policies/policy.schema.json
apiVersion: fleetsweep.io/v1
kind: Policy
metadata:
  name: old-previews
spec:
  description: Delete old preview namespaces in which no Job is at work
  members: env=dev
  parameters:
    - name: age
      type: duration
      default: 7d
      description: how old a preview must be
  steps:
    - name: namespaces
      delete:
        - resource: namespaces
          names: [preview-*]
          olderThan: ${age}
      unless:
        - exists:
            resource: jobs
            where: object.?status.?active.orValue(0) > 0
          match: other.metadata.namespace == object.metadata.name
          then: keep
          advice: let the Job finish, or delete it
