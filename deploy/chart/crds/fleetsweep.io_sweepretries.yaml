---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: sweepretries.fleetsweep.io
spec:
  group: fleetsweep.io
  names:
    kind: SweepRetry
    listKind: SweepRetryList
    plural: sweepretries
    singular: sweepretry
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sweep
      name: Sweep
      type: string
    - jsonPath: .spec.force
      name: Force
      type: boolean
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          SweepRetry asks the controller to retry, or force, members of a Sweep's last report, once. It waits for a run that
          is under way. Deleting it withdraws it, and stops its run.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: SweepRetrySpec says what is asked, and why.
            properties:
              clusters:
                description: Clusters are the members to take up, finished or not.
                  The default is those that did not finish.
                items:
                  maxLength: 512
                  pattern: \S
                  type: string
                maxItems: 1000
                minItems: 1
                type: array
              exclude:
                description: Exclude names members to leave out, besides those that
                  the Sweep excludes.
                items:
                  maxLength: 512
                  pattern: \S
                  type: string
                maxItems: 1000
                type: array
              force:
                description: Force lets the policy's force rules act once the wait
                  is over. The Sweep's own force does not apply.
                type: boolean
              reason:
                description: Reason goes into the Sweep's status and the report.
                maxLength: 512
                pattern: \S
                type: string
              sweep:
                description: Sweep is the name of a Sweep in the same namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              wait:
                description: Wait, such as 0s or 10m, overrides the Sweep's.
                maxLength: 32
                minLength: 1
                type: string
            required:
            - sweep
            type: object
            x-kubernetes-validations:
            - message: 'a request cannot be changed: create another'
              rule: self == oldSelf
            - message: force needs clusters, the members to force, and a reason
              rule: '!has(self.force) || !self.force || has(self.clusters) && has(self.reason)'
          status:
            description: SweepRetryStatus says what became of the request.
            properties:
              finished:
                description: Finished is set once the state is Finished or Failed.
                format: date-time
                type: string
              message:
                type: string
              run:
                description: Run is the number of the Sweep's run that carries it
                  out.
                format: int64
                type: integer
              state:
                description: RetryState says how far a SweepRetry has got. It is empty
                  while the request waits.
                enum:
                - Running
                - Finished
                - Failed
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
