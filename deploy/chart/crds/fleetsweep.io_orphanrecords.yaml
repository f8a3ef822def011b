---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: orphanrecords.fleetsweep.io
spec:
  group: fleetsweep.io
  names:
    kind: OrphanRecord
    listKind: OrphanRecordList
    plural: orphanrecords
    singular: orphanrecord
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sweep
      name: Sweep
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .metadata.annotations.fleetsweep\.io/orphans
      name: Orphans
      type: string
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          OrphanRecord lists what force left behind on one member. It outlives the reports and the Sweep, and the controller
          never removes it. Delete it to dismiss it.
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
            description: OrphanRecordSpec has what it takes to find the orphans after
              the member and its report are gone.
            properties:
              cluster:
                type: string
              clusterID:
                description: ClusterID is the UID of the member's kube-system namespace.
                type: string
              clusterLabels:
                additionalProperties:
                  type: string
                type: object
              forced:
                items:
                  description: ForcedObject is an object whose finalizers were taken
                    off.
                  properties:
                    confirmed:
                      description: Confirmed says that the server acknowledged the
                        write. Otherwise it may or may not have happened.
                      type: boolean
                    finalizers:
                      items:
                        type: string
                      type: array
                    group:
                      type: string
                    kind:
                      type: string
                    leftBehind:
                      additionalProperties:
                        type: string
                      description: LeftBehind identifies what lives on outside the
                        cluster.
                      type: object
                    name:
                      type: string
                    namespace:
                      type: string
                    "on":
                      description: Side names one of the two clusters that a step
                        can reach.
                      enum:
                      - member
                      - hub
                      type: string
                    reason:
                      type: string
                    time:
                      format: date-time
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                  required:
                  - confirmed
                  - kind
                  - name
                  - uid
                  type: object
                type: array
              leftovers:
                description: Leftovers are other things that the report says remain
                  of the forced member.
                items:
                  description: Leftover is something that a teardown does not remove.
                  properties:
                    group:
                      type: string
                    ids:
                      additionalProperties:
                        type: string
                      description: IDs are set by a run, to the fields under the step's
                        Record.
                      type: object
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    reason:
                      description: Reason says where it lives on, and why.
                      type: string
                    uid:
                      description: UID is set by a run that has read the object.
                      type: string
                    unknown:
                      description: Unknown is set by a run that could not see whether
                        it lives on.
                      type: boolean
                  required:
                  - kind
                  - name
                  - reason
                  type: object
                type: array
              policy:
                type: string
              reason:
                description: Reason is that of the run that forced the member.
                type: string
              sweep:
                type: string
            required:
            - cluster
            - policy
            - sweep
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
