---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: sweepreports.fleetsweep.io
spec:
  group: fleetsweep.io
  names:
    kind: SweepReport
    listKind: SweepReportList
    plural: sweepreports
    singular: sweepreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.ownerReferences[0].name
      name: Sweep
      type: string
    - jsonPath: .metadata.labels.fleetsweep\.io/run-number
      name: Run
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          SweepReport holds one part of a run's report, so that `fleetsweep report sweep/NAME` can read it from the API server.
          Most reports have one part. The controller writes and removes them, and the Sweep owns them.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          data:
            description: Data, joined with that of the other parts, is the report's
              JSON compressed with gzip.
            format: byte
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
          part:
            description: Part counts from 0.
            format: int32
            type: integer
        required:
        - data
        - part
        type: object
    served: true
    storage: true
    subresources: {}
