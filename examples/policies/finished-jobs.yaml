# yaml-language-server: $schema=../../policies/policy.schema.json
apiVersion: fleetsweep.io/v1
kind: Policy
metadata:
  name: finished-jobs
spec:
  description: Delete old Jobs that have succeeded, unless a CronJob looks after them
  parameters:
    - name: age
      type: duration
      default: 3d
      description: how long ago a Job must have been created
  steps:
    - name: jobs
      delete:
        - resource: jobs
          exceptNamespaces: [kube-*]
          olderThan: ${age}
          where: >-
            !has(object.metadata.ownerReferences) &&
            object.?status.?conditions.orValue([]).exists(c, c.type == "Complete" && c.status == "True")
      owns: [pods]
