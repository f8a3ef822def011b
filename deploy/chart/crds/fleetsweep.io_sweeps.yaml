# Generated from fleet/api/v1 by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sweeps.fleetsweep.io
spec:
  group: fleetsweep.io
  names:
    kind: Sweep
    listKind: SweepList
    plural: sweeps
    singular: sweep
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.policy
      name: Policy
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.lastRun.started
      name: Last run
      type: date
    - jsonPath: .status.progress.finished
      name: Finished
      type: integer
    - jsonPath: .status.progress.unfinished
      name: Unfinished
      type: integer
    - jsonPath: .status.progress.forced
      name: Forced
      type: integer
    - jsonPath: .status.progress.remaining
      name: Remaining
      type: integer
    - jsonPath: .status.orphans
      name: Orphans
      type: integer
    - jsonPath: .spec.suspend
      name: Suspend
      priority: 1
      type: boolean
    - jsonPath: .status.nextRun
      name: Next run
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Sweep applies a policy to the members of a fleet, once or on
          a schedule.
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
            description: SweepSpec says what to remove, from which members, and when.
            properties:
              all:
                description: All chooses every member.
                type: boolean
              backup:
                description: |-
                  Backup says whether a run saves what it deletes and changes. The default is the policy's. It takes a controller
                  that has a public key.
                type: boolean
              clusters:
                description: Clusters chooses members by name. A name that matches
                  no member is an error.
                items:
                  pattern: \S
                  type: string
                maxItems: 10000
                minItems: 1
                type: array
              exclude:
                description: Exclude names members to leave out.
                items:
                  pattern: \S
                  type: string
                maxItems: 10000
                type: array
              force:
                description: Force lets the policy's force rules act once the wait
                  is over.
                type: boolean
              from:
                default: secrets
                description: From is the layout of the inventory.
                enum:
                - secrets
                - kyma
                - capi
                - argocd
                type: string
              history:
                default: 30
                description: |-
                  History is how many reports to keep. One with a webhook bypass that may still be in place is always kept,
                  and what force left behind stays in OrphanRecords.
                format: int32
                maximum: 10000
                minimum: 1
                type: integer
              inventoryNamespaces:
                description: |-
                  InventoryNamespaces are the namespaces in which the inventory is read, and members are then named namespace/name.
                  The controller must allow each but its own. The default is the Sweep's namespace, with plain names.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              maxClusters:
                description: MaxClusters refuses a run that selects more members.
                  It is required in run mode.
                format: int32
                minimum: 1
                type: integer
              maxFailures:
                anyOf:
                - type: integer
                - type: string
                description: MaxFailures stops a run once this many members, or this
                  percentage, were changed and did not finish.
                maxLength: 4
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: give a number above 0, or a percentage such as 5%
                  rule: 'type(self) == int ? self > 0 : self.matches(''^([1-9][0-9]?|100)%$'')'
              maxObjects:
                description: MaxObjects blocks a member that has more objects to remove.
                format: int32
                minimum: 1
                type: integer
              mode:
                default: plan
                description: Mode is plan, which writes nothing to any member, or
                  run.
                enum:
                - plan
                - run
                type: string
              notice:
                description: Notice is how long a newly selected member is only planned
                  and announced, before a run may change it.
                maxLength: 32
                minLength: 1
                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                type: string
              notify:
                description: Notify posts a summary of each run to a webhook.
                properties:
                  format:
                    default: json
                    description: Format is json, or slack for an incoming webhook
                      of Slack.
                    enum:
                    - json
                    - slack
                    type: string
                  onlyProblems:
                    description: OnlyProblems leaves out the runs that end in the
                      state Ready, unless a member is under notice.
                    type: boolean
                  secretRef:
                    description: SecretRef names the key, in a Secret of the Sweep's
                      namespace, that holds the webhook's URL.
                    properties:
                      key:
                        default: url
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
              olderThan:
                description: OlderThan leaves out younger members.
                maxLength: 32
                minLength: 1
                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                type: string
              policy:
                description: Policy says what to remove.
                properties:
                  name:
                    description: Name is a built-in policy that needs neither a file
                      nor cluster-scoped objects of the hub.
                    enum:
                    - btp-cleanup
                    - flux-uninstall
                    - helm-uninstall
                    - ocm-unjoin
                    - trial-decommission
                    - ttl-objects
                    - vendor-cleanup
                    type: string
                  set:
                    additionalProperties:
                      type: string
                    description: Set fills its parameters. Values are strings, so
                      quote "true" and numbers.
                    maxProperties: 64
                    type: object
                  steps:
                    description: Steps are as in a policy file, without parameters
                      and includes.
                    items:
                      description: Step does one thing to a set of objects. Exactly
                        one of Delete, Release, Mark and Create is set.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations are set by Mark.
                          type: object
                        delete:
                          description: Delete removes its targets, and waits until
                            they are gone.
                          items:
                            description: Target selects objects of one resource. Its
                              filters intersect, and it needs at least one, or All.
                            properties:
                              all:
                                description: All takes every object of the resource.
                                type: boolean
                              createdAfter:
                                description: CreatedAfter is the earliest creation
                                  time.
                                format: date-time
                                type: string
                              createdBefore:
                                description: CreatedBefore is the latest creation
                                  time.
                                format: date-time
                                minLength: 1
                                type: string
                              exceptNames:
                                description: ExceptNames takes names or patterns out
                                  of the selection.
                                items:
                                  type: string
                                type: array
                              exceptNamespaces:
                                description: ExceptNamespaces takes namespaces or
                                  patterns out of the selection.
                                items:
                                  type: string
                                type: array
                              kind:
                                description: Kind goes with Version.
                                type: string
                              names:
                                description: Names are names, or patterns with *.
                                items:
                                  type: string
                                minItems: 1
                                type: array
                              namespaces:
                                description: Namespaces are namespaces, or patterns
                                  with *.
                                items:
                                  type: string
                                minItems: 1
                                type: array
                              newerThan:
                                description: NewerThan is a maximum age. Resolving
                                  a policy turns it into CreatedAfter.
                                maxLength: 32
                                minLength: 1
                                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                type: string
                              objects:
                                description: Objects lists exact objects.
                                items:
                                  description: ObjectRef names one object.
                                  properties:
                                    keep:
                                      description: Keep reports the object as kept,
                                        for this reason, and leaves it alone.
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    uid:
                                      description: UID rules out another object of
                                        the same name.
                                      type: string
                                    while:
                                      additionalProperties:
                                        type: string
                                      description: While selects the object only as
                                        long as these labels or annotations hold.
                                        An empty value means unset.
                                      type: object
                                  required:
                                  - name
                                  type: object
                                minItems: 1
                                type: array
                              olderThan:
                                description: OlderThan is a minimum age. Resolving
                                  a policy turns it into CreatedBefore.
                                maxLength: 32
                                minLength: 1
                                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                type: string
                              resource:
                                description: |-
                                  Resource is named as for kubectl: configmaps, pvc, Deployment or widgets.example.com. A pattern such as
                                  *.example.com stands for every resource of that group and its subgroups.
                                type: string
                              selector:
                                description: Selector is a label selector.
                                minLength: 1
                                type: string
                              version:
                                description: Version, with Kind, is tried before discovery
                                  is asked, which saves a round trip.
                                type: string
                              where:
                                description: Where is a CEL condition on `object`.
                                minLength: 1
                                type: string
                            required:
                            - resource
                            type: object
                            x-kubernetes-validations:
                            - message: 'narrow it by names, namespaces, selector,
                                olderThan, where or objects, or say all: true'
                              rule: has(self.names) || has(self.namespaces) || has(self.selector)
                                || has(self.where) || has(self.objects) || has(self.olderThan)
                                || has(self.createdBefore) || has(self.all) && self.all
                          maxItems: 256
                          minItems: 1
                          type: array
                        enable:
                          description: Enable names fields directly under spec, such
                            as suspend, that Mark sets to true.
                          items:
                            type: string
                          type: array
                        finalizers:
                          description: Finalizers are the names, or patterns with
                            *, that Release removes. A pattern has the same limits
                            as under Force.
                          items:
                            type: string
                          type: array
                        force:
                          description: Force says what may be done, under --force,
                            once the wait is over.
                          properties:
                            finalizers:
                              description: |-
                                Finalizers are names, or patterns with *, that may be removed from a target or from the contents
                                of a target namespace. Those that guard storage, load balancers, CRD clean-up or garbage collection
                                need their exact name.
                              items:
                                type: string
                              type: array
                            first:
                              description: First lists dependents to delete and free,
                                in order, before the target itself.
                              items:
                                description: Dependent is a set of objects that keeps
                                  a step's target from going.
                                properties:
                                  all:
                                    description: All takes every object of the resource.
                                    type: boolean
                                  createdAfter:
                                    description: CreatedAfter is the earliest creation
                                      time.
                                    format: date-time
                                    type: string
                                  createdBefore:
                                    description: CreatedBefore is the latest creation
                                      time.
                                    format: date-time
                                    minLength: 1
                                    type: string
                                  exceptNames:
                                    description: ExceptNames takes names or patterns
                                      out of the selection.
                                    items:
                                      type: string
                                    type: array
                                  exceptNamespaces:
                                    description: ExceptNamespaces takes namespaces
                                      or patterns out of the selection.
                                    items:
                                      type: string
                                    type: array
                                  finalizers:
                                    description: Finalizers may be removed from these
                                      objects. The default is the step's.
                                    items:
                                      type: string
                                    type: array
                                  kind:
                                    description: Kind goes with Version.
                                    type: string
                                  names:
                                    description: Names are names, or patterns with
                                      *.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  namespaces:
                                    description: Namespaces are namespaces, or patterns
                                      with *.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  newerThan:
                                    description: NewerThan is a maximum age. Resolving
                                      a policy turns it into CreatedAfter.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                    type: string
                                  objects:
                                    description: Objects lists exact objects.
                                    items:
                                      description: ObjectRef names one object.
                                      properties:
                                        keep:
                                          description: Keep reports the object as
                                            kept, for this reason, and leaves it alone.
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        uid:
                                          description: UID rules out another object
                                            of the same name.
                                          type: string
                                        while:
                                          additionalProperties:
                                            type: string
                                          description: While selects the object only
                                            as long as these labels or annotations
                                            hold. An empty value means unset.
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    minItems: 1
                                    type: array
                                  olderThan:
                                    description: OlderThan is a minimum age. Resolving
                                      a policy turns it into CreatedBefore.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                    type: string
                                  record:
                                    additionalProperties:
                                      type: string
                                    description: Record names the fields, as JSONPath,
                                      that identify what they leave behind.
                                    type: object
                                  resource:
                                    description: |-
                                      Resource is named as for kubectl: configmaps, pvc, Deployment or widgets.example.com. A pattern such as
                                      *.example.com stands for every resource of that group and its subgroups.
                                    type: string
                                  selector:
                                    description: Selector is a label selector.
                                    minLength: 1
                                    type: string
                                  version:
                                    description: Version, with Kind, is tried before
                                      discovery is asked, which saves a round trip.
                                    type: string
                                  where:
                                    description: Where is a CEL condition on `object`.
                                    minLength: 1
                                    type: string
                                required:
                                - resource
                                type: object
                                x-kubernetes-validations:
                                - message: 'narrow it by names, namespaces, selector,
                                    olderThan, where or objects, or say all: true'
                                  rule: has(self.names) || has(self.namespaces) ||
                                    has(self.selector) || has(self.where) || has(self.objects)
                                    || has(self.olderThan) || has(self.createdBefore)
                                    || has(self.all) && self.all
                              maxItems: 256
                              minItems: 1
                              type: array
                            webhooks:
                              description: Webhooks are names or patterns of webhooks,
                                or of their configurations, to bypass when they are
                                dead.
                              items:
                                type: string
                              type: array
                          type: object
                        hints:
                          description: Hints give the next step for a target that
                            does not go.
                          items:
                            description: |-
                              Hint replaces the general advice for a cause. The first hint whose conditions hold is used. Only a hint for a
                              finalizer can have conditions.
                            properties:
                              advice:
                                description: Advice is the next step to give the user.
                                type: string
                              cause:
                                description: Cause is finalizer by default. A hint
                                  for webhook-dead is used only where --force would
                                  not help.
                                enum:
                                - finalizer
                                - webhook-dead
                                - recreated
                                - crd-has-instances
                                - backend-in-use
                                - not-created
                                - job-failed
                                - job-running
                                type: string
                              unlessForceable:
                                description: UnlessForceable makes the hint hold only
                                  where --force would not help.
                                type: boolean
                              waitsFor:
                                description: WaitsFor selects objects that the controller
                                  waits for. The hint holds only while there are some,
                                  and names them.
                                properties:
                                  all:
                                    description: All takes every object of the resource.
                                    type: boolean
                                  createdAfter:
                                    description: CreatedAfter is the earliest creation
                                      time.
                                    format: date-time
                                    type: string
                                  createdBefore:
                                    description: CreatedBefore is the latest creation
                                      time.
                                    format: date-time
                                    type: string
                                  exceptNames:
                                    description: ExceptNames takes names or patterns
                                      out of the selection.
                                    items:
                                      type: string
                                    type: array
                                  exceptNamespaces:
                                    description: ExceptNamespaces takes namespaces
                                      or patterns out of the selection.
                                    items:
                                      type: string
                                    type: array
                                  kind:
                                    description: Kind goes with Version.
                                    type: string
                                  names:
                                    description: Names are names, or patterns with
                                      *.
                                    items:
                                      type: string
                                    type: array
                                  namespaces:
                                    description: Namespaces are namespaces, or patterns
                                      with *.
                                    items:
                                      type: string
                                    type: array
                                  newerThan:
                                    description: NewerThan is a maximum age. Resolving
                                      a policy turns it into CreatedAfter.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                    type: string
                                  objects:
                                    description: Objects lists exact objects.
                                    items:
                                      description: ObjectRef names one object.
                                      properties:
                                        keep:
                                          description: Keep reports the object as
                                            kept, for this reason, and leaves it alone.
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        uid:
                                          description: UID rules out another object
                                            of the same name.
                                          type: string
                                        while:
                                          additionalProperties:
                                            type: string
                                          description: While selects the object only
                                            as long as these labels or annotations
                                            hold. An empty value means unset.
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    type: array
                                  olderThan:
                                    description: OlderThan is a minimum age. Resolving
                                      a policy turns it into CreatedBefore.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                    type: string
                                  resource:
                                    description: |-
                                      Resource is named as for kubectl: configmaps, pvc, Deployment or widgets.example.com. A pattern such as
                                      *.example.com stands for every resource of that group and its subgroups.
                                    type: string
                                  selector:
                                    description: Selector is a label selector.
                                    type: string
                                  version:
                                    description: Version, with Kind, is tried before
                                      discovery is asked, which saves a round trip.
                                    type: string
                                  where:
                                    description: Where is a CEL condition on `object`.
                                    type: string
                                required:
                                - resource
                                type: object
                              wake:
                                description: |-
                                  Wake says that the controller is backing off, and tries again when the target changes. A retry then annotates
                                  the target, and waits afresh.
                                type: boolean
                              where:
                                description: Where is a CEL condition on `object`,
                                  the target.
                                type: string
                            required:
                            - advice
                            type: object
                          type: array
                        ifNothingKept:
                          description: IfNothingKept leaves the step out when an earlier
                            one kept an object.
                          type: boolean
                        includeRecreated:
                          description: IncludeRecreated counts a target as planned
                            if it has taken the place of a planned object that the
                            run deleted.
                          type: boolean
                        keep:
                          description: Keep replaces the default keep marks. An empty
                            list leaves only fleetsweep.io/keep.
                          items:
                            description: KeepMark is a label or annotation that protects
                              an object.
                            properties:
                              key:
                                type: string
                              until:
                                description: Until says that the mark's value is a
                                  time, and that it holds until then. One that cannot
                                  be read always holds.
                                type: boolean
                              value:
                                description: Value is matched in any letter case,
                                  alone or in a comma-separated list. Without it,
                                  any value holds.
                                type: string
                            required:
                            - key
                            type: object
                          type: array
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels are set by Mark.
                          type: object
                        leaves:
                          description: Leaves lists what is known to live on once
                            this step has acted, forced or not.
                          items:
                            description: Leftover is something that a teardown does
                              not remove.
                            properties:
                              group:
                                type: string
                              ids:
                                additionalProperties:
                                  type: string
                                description: IDs are set by a run, to the fields under
                                  the step's Record.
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
                                description: UID is set by a run that has read the
                                  object.
                                type: string
                              unknown:
                                description: Unknown is set by a run that could not
                                  see whether it lives on.
                                type: boolean
                            required:
                            - kind
                            - name
                            - reason
                            type: object
                          type: array
                        leavesIfUnreachable:
                          description: |-
                            LeavesIfUnreachable lets a run do without a member that it cannot reach, and is then listed as unknown. A step on the
                            member is left out, and one on the hub goes on without looking at the member. Every step that needs the member must
                            have it, and the first step must be on the hub.
                          items:
                            description: Leftover is something that a teardown does
                              not remove.
                            properties:
                              group:
                                type: string
                              ids:
                                additionalProperties:
                                  type: string
                                description: IDs are set by a run, to the fields under
                                  the step's Record.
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
                                description: UID is set by a run that has read the
                                  object.
                                type: string
                              unknown:
                                description: Unknown is set by a run that could not
                                  see whether it lives on.
                                type: boolean
                            required:
                            - kind
                            - name
                            - reason
                            type: object
                          type: array
                        mark:
                          description: Mark sets Labels and Annotations on its targets.
                          items:
                            description: Target selects objects of one resource. Its
                              filters intersect, and it needs at least one, or All.
                            properties:
                              all:
                                description: All takes every object of the resource.
                                type: boolean
                              createdAfter:
                                description: CreatedAfter is the earliest creation
                                  time.
                                format: date-time
                                type: string
                              createdBefore:
                                description: CreatedBefore is the latest creation
                                  time.
                                format: date-time
                                minLength: 1
                                type: string
                              exceptNames:
                                description: ExceptNames takes names or patterns out
                                  of the selection.
                                items:
                                  type: string
                                type: array
                              exceptNamespaces:
                                description: ExceptNamespaces takes namespaces or
                                  patterns out of the selection.
                                items:
                                  type: string
                                type: array
                              kind:
                                description: Kind goes with Version.
                                type: string
                              names:
                                description: Names are names, or patterns with *.
                                items:
                                  type: string
                                minItems: 1
                                type: array
                              namespaces:
                                description: Namespaces are namespaces, or patterns
                                  with *.
                                items:
                                  type: string
                                minItems: 1
                                type: array
                              newerThan:
                                description: NewerThan is a maximum age. Resolving
                                  a policy turns it into CreatedAfter.
                                maxLength: 32
                                minLength: 1
                                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                type: string
                              objects:
                                description: Objects lists exact objects.
                                items:
                                  description: ObjectRef names one object.
                                  properties:
                                    keep:
                                      description: Keep reports the object as kept,
                                        for this reason, and leaves it alone.
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    uid:
                                      description: UID rules out another object of
                                        the same name.
                                      type: string
                                    while:
                                      additionalProperties:
                                        type: string
                                      description: While selects the object only as
                                        long as these labels or annotations hold.
                                        An empty value means unset.
                                      type: object
                                  required:
                                  - name
                                  type: object
                                minItems: 1
                                type: array
                              olderThan:
                                description: OlderThan is a minimum age. Resolving
                                  a policy turns it into CreatedBefore.
                                maxLength: 32
                                minLength: 1
                                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                type: string
                              resource:
                                description: |-
                                  Resource is named as for kubectl: configmaps, pvc, Deployment or widgets.example.com. A pattern such as
                                  *.example.com stands for every resource of that group and its subgroups.
                                type: string
                              selector:
                                description: Selector is a label selector.
                                minLength: 1
                                type: string
                              version:
                                description: Version, with Kind, is tried before discovery
                                  is asked, which saves a round trip.
                                type: string
                              where:
                                description: Where is a CEL condition on `object`.
                                minLength: 1
                                type: string
                            required:
                            - resource
                            type: object
                            x-kubernetes-validations:
                            - message: 'narrow it by names, namespaces, selector,
                                olderThan, where or objects, or say all: true'
                              rule: has(self.names) || has(self.namespaces) || has(self.selector)
                                || has(self.where) || has(self.objects) || has(self.olderThan)
                                || has(self.createdBefore) || has(self.all) && self.all
                          maxItems: 256
                          minItems: 1
                          type: array
                        name:
                          description: Name identifies the step in reports. It is
                            unique within a policy.
                          type: string
                        now:
                          description: Now is the CEL variable `now`. Resolving a
                            policy sets it.
                          format: date-time
                          type: string
                        "on":
                          description: On is the cluster to act on. The default is
                            the member.
                          enum:
                          - member
                          - hub
                          type: string
                        orphans:
                          description: Orphans lists the targets that leave something
                            behind even without force.
                          items:
                            description: |-
                              Orphan describes targets whose controller lets them go, and leaves what they stand for. They are listed as left
                              behind, with the fields under the step's Record.
                            properties:
                              reason:
                                description: Reason says where it lives on, and why.
                                type: string
                              where:
                                description: Where is a CEL condition on `object`,
                                  the target, just before it is deleted.
                                type: string
                            required:
                            - reason
                            - where
                            type: object
                          type: array
                        owns:
                          description: |-
                            Owns lists the resources that the targets can own. Every kind is still searched for dependents, but
                            only these block the step when they cannot be listed. Without it, every kind does.
                          items:
                            type: string
                          type: array
                        params:
                          additionalProperties:
                            type: string
                          description: Params is the CEL variable `params`. Values
                            reach expressions as data, never as source.
                          type: object
                        record:
                          additionalProperties:
                            type: string
                          description: Record names the fields, as JSONPath, that
                            identify what a forced object leaves behind.
                          type: object
                        release:
                          description: Release removes Finalizers from its targets,
                            and deletes nothing.
                          items:
                            description: Target selects objects of one resource. Its
                              filters intersect, and it needs at least one, or All.
                            properties:
                              all:
                                description: All takes every object of the resource.
                                type: boolean
                              createdAfter:
                                description: CreatedAfter is the earliest creation
                                  time.
                                format: date-time
                                type: string
                              createdBefore:
                                description: CreatedBefore is the latest creation
                                  time.
                                format: date-time
                                minLength: 1
                                type: string
                              exceptNames:
                                description: ExceptNames takes names or patterns out
                                  of the selection.
                                items:
                                  type: string
                                type: array
                              exceptNamespaces:
                                description: ExceptNamespaces takes namespaces or
                                  patterns out of the selection.
                                items:
                                  type: string
                                type: array
                              kind:
                                description: Kind goes with Version.
                                type: string
                              names:
                                description: Names are names, or patterns with *.
                                items:
                                  type: string
                                minItems: 1
                                type: array
                              namespaces:
                                description: Namespaces are namespaces, or patterns
                                  with *.
                                items:
                                  type: string
                                minItems: 1
                                type: array
                              newerThan:
                                description: NewerThan is a maximum age. Resolving
                                  a policy turns it into CreatedAfter.
                                maxLength: 32
                                minLength: 1
                                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                type: string
                              objects:
                                description: Objects lists exact objects.
                                items:
                                  description: ObjectRef names one object.
                                  properties:
                                    keep:
                                      description: Keep reports the object as kept,
                                        for this reason, and leaves it alone.
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    uid:
                                      description: UID rules out another object of
                                        the same name.
                                      type: string
                                    while:
                                      additionalProperties:
                                        type: string
                                      description: While selects the object only as
                                        long as these labels or annotations hold.
                                        An empty value means unset.
                                      type: object
                                  required:
                                  - name
                                  type: object
                                minItems: 1
                                type: array
                              olderThan:
                                description: OlderThan is a minimum age. Resolving
                                  a policy turns it into CreatedBefore.
                                maxLength: 32
                                minLength: 1
                                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                type: string
                              resource:
                                description: |-
                                  Resource is named as for kubectl: configmaps, pvc, Deployment or widgets.example.com. A pattern such as
                                  *.example.com stands for every resource of that group and its subgroups.
                                type: string
                              selector:
                                description: Selector is a label selector.
                                minLength: 1
                                type: string
                              version:
                                description: Version, with Kind, is tried before discovery
                                  is asked, which saves a round trip.
                                type: string
                              where:
                                description: Where is a CEL condition on `object`.
                                minLength: 1
                                type: string
                            required:
                            - resource
                            type: object
                            x-kubernetes-validations:
                            - message: 'narrow it by names, namespaces, selector,
                                olderThan, where or objects, or say all: true'
                              rule: has(self.names) || has(self.namespaces) || has(self.selector)
                                || has(self.where) || has(self.objects) || has(self.olderThan)
                                || has(self.createdBefore) || has(self.all) && self.all
                          maxItems: 256
                          minItems: 1
                          type: array
                        remains:
                          description: Remains lists what may be left on a cluster.
                            It is read once every step is done.
                          items:
                            description: Remainder is a set of objects to look for
                              once every step is done. Those that exist are listed
                              as left behind.
                            properties:
                              ifForced:
                                description: IfForced looks for them only if something
                                  was forced.
                                type: boolean
                              objects:
                                description: Objects selects them.
                                properties:
                                  all:
                                    description: All takes every object of the resource.
                                    type: boolean
                                  createdAfter:
                                    description: CreatedAfter is the earliest creation
                                      time.
                                    format: date-time
                                    type: string
                                  createdBefore:
                                    description: CreatedBefore is the latest creation
                                      time.
                                    format: date-time
                                    type: string
                                  exceptNames:
                                    description: ExceptNames takes names or patterns
                                      out of the selection.
                                    items:
                                      type: string
                                    type: array
                                  exceptNamespaces:
                                    description: ExceptNamespaces takes namespaces
                                      or patterns out of the selection.
                                    items:
                                      type: string
                                    type: array
                                  kind:
                                    description: Kind goes with Version.
                                    type: string
                                  names:
                                    description: Names are names, or patterns with
                                      *.
                                    items:
                                      type: string
                                    type: array
                                  namespaces:
                                    description: Namespaces are namespaces, or patterns
                                      with *.
                                    items:
                                      type: string
                                    type: array
                                  newerThan:
                                    description: NewerThan is a maximum age. Resolving
                                      a policy turns it into CreatedAfter.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                    type: string
                                  objects:
                                    description: Objects lists exact objects.
                                    items:
                                      description: ObjectRef names one object.
                                      properties:
                                        keep:
                                          description: Keep reports the object as
                                            kept, for this reason, and leaves it alone.
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        uid:
                                          description: UID rules out another object
                                            of the same name.
                                          type: string
                                        while:
                                          additionalProperties:
                                            type: string
                                          description: While selects the object only
                                            as long as these labels or annotations
                                            hold. An empty value means unset.
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    type: array
                                  olderThan:
                                    description: OlderThan is a minimum age. Resolving
                                      a policy turns it into CreatedBefore.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                    type: string
                                  resource:
                                    description: |-
                                      Resource is named as for kubectl: configmaps, pvc, Deployment or widgets.example.com. A pattern such as
                                      *.example.com stands for every resource of that group and its subgroups.
                                    type: string
                                  selector:
                                    description: Selector is a label selector.
                                    type: string
                                  version:
                                    description: Version, with Kind, is tried before
                                      discovery is asked, which saves a round trip.
                                    type: string
                                  where:
                                    description: Where is a CEL condition on `object`.
                                    type: string
                                required:
                                - resource
                                type: object
                              "on":
                                description: On is the cluster that has them. The
                                  default is the step's.
                                enum:
                                - member
                                - hub
                                type: string
                              reason:
                                description: Reason says why they stay.
                                type: string
                            required:
                            - objects
                            - reason
                            type: object
                          type: array
                        removes:
                          description: |-
                            Removes lists what the targets' controller deletes by itself when they go. It is planned, checked against keep
                            marks and pinned like their dependents.
                          items:
                            description: Removal is a set of objects that a controller
                              deletes along with a step's targets.
                            properties:
                              match:
                                description: Match is a CEL condition on `object`
                                  (a target) and `other`. Without it, they go with
                                  any target.
                                type: string
                              objects:
                                description: Objects selects them.
                                properties:
                                  all:
                                    description: All takes every object of the resource.
                                    type: boolean
                                  createdAfter:
                                    description: CreatedAfter is the earliest creation
                                      time.
                                    format: date-time
                                    type: string
                                  createdBefore:
                                    description: CreatedBefore is the latest creation
                                      time.
                                    format: date-time
                                    type: string
                                  exceptNames:
                                    description: ExceptNames takes names or patterns
                                      out of the selection.
                                    items:
                                      type: string
                                    type: array
                                  exceptNamespaces:
                                    description: ExceptNamespaces takes namespaces
                                      or patterns out of the selection.
                                    items:
                                      type: string
                                    type: array
                                  kind:
                                    description: Kind goes with Version.
                                    type: string
                                  names:
                                    description: Names are names, or patterns with
                                      *.
                                    items:
                                      type: string
                                    type: array
                                  namespaces:
                                    description: Namespaces are namespaces, or patterns
                                      with *.
                                    items:
                                      type: string
                                    type: array
                                  newerThan:
                                    description: NewerThan is a maximum age. Resolving
                                      a policy turns it into CreatedAfter.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                    type: string
                                  objects:
                                    description: Objects lists exact objects.
                                    items:
                                      description: ObjectRef names one object.
                                      properties:
                                        keep:
                                          description: Keep reports the object as
                                            kept, for this reason, and leaves it alone.
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        uid:
                                          description: UID rules out another object
                                            of the same name.
                                          type: string
                                        while:
                                          additionalProperties:
                                            type: string
                                          description: While selects the object only
                                            as long as these labels or annotations
                                            hold. An empty value means unset.
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    type: array
                                  olderThan:
                                    description: OlderThan is a minimum age. Resolving
                                      a policy turns it into CreatedBefore.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                    type: string
                                  resource:
                                    description: |-
                                      Resource is named as for kubectl: configmaps, pvc, Deployment or widgets.example.com. A pattern such as
                                      *.example.com stands for every resource of that group and its subgroups.
                                    type: string
                                  selector:
                                    description: Selector is a label selector.
                                    type: string
                                  version:
                                    description: Version, with Kind, is tried before
                                      discovery is asked, which saves a round trip.
                                    type: string
                                  where:
                                    description: Where is a CEL condition on `object`.
                                    type: string
                                required:
                                - resource
                                type: object
                              "on":
                                description: On is the cluster that has them. The
                                  default is the step's.
                                enum:
                                - member
                                - hub
                                type: string
                            required:
                            - objects
                            type: object
                          type: array
                        retryDenied:
                          description: RetryDenied sends a write that a webhook has
                            denied again whenever the run has removed something else.
                          type: boolean
                        settle:
                          description: Settle is how long deleted objects must stay
                            away before the last check. The default is 250ms.
                          maxLength: 32
                          minLength: 1
                          pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                          type: string
                        spares:
                          description: Spares selects objects that must not go along.
                            A target that would take one is kept. A namespace covers
                            its contents.
                          items:
                            description: Target selects objects of one resource. Its
                              filters intersect, and it needs at least one, or All.
                            properties:
                              all:
                                description: All takes every object of the resource.
                                type: boolean
                              createdAfter:
                                description: CreatedAfter is the earliest creation
                                  time.
                                format: date-time
                                type: string
                              createdBefore:
                                description: CreatedBefore is the latest creation
                                  time.
                                format: date-time
                                type: string
                              exceptNames:
                                description: ExceptNames takes names or patterns out
                                  of the selection.
                                items:
                                  type: string
                                type: array
                              exceptNamespaces:
                                description: ExceptNamespaces takes namespaces or
                                  patterns out of the selection.
                                items:
                                  type: string
                                type: array
                              kind:
                                description: Kind goes with Version.
                                type: string
                              names:
                                description: Names are names, or patterns with *.
                                items:
                                  type: string
                                type: array
                              namespaces:
                                description: Namespaces are namespaces, or patterns
                                  with *.
                                items:
                                  type: string
                                type: array
                              newerThan:
                                description: NewerThan is a maximum age. Resolving
                                  a policy turns it into CreatedAfter.
                                maxLength: 32
                                minLength: 1
                                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                type: string
                              objects:
                                description: Objects lists exact objects.
                                items:
                                  description: ObjectRef names one object.
                                  properties:
                                    keep:
                                      description: Keep reports the object as kept,
                                        for this reason, and leaves it alone.
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    uid:
                                      description: UID rules out another object of
                                        the same name.
                                      type: string
                                    while:
                                      additionalProperties:
                                        type: string
                                      description: While selects the object only as
                                        long as these labels or annotations hold.
                                        An empty value means unset.
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              olderThan:
                                description: OlderThan is a minimum age. Resolving
                                  a policy turns it into CreatedBefore.
                                maxLength: 32
                                minLength: 1
                                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                type: string
                              resource:
                                description: |-
                                  Resource is named as for kubectl: configmaps, pvc, Deployment or widgets.example.com. A pattern such as
                                  *.example.com stands for every resource of that group and its subgroups.
                                type: string
                              selector:
                                description: Selector is a label selector.
                                type: string
                              version:
                                description: Version, with Kind, is tried before discovery
                                  is asked, which saves a round trip.
                                type: string
                              where:
                                description: Where is a CEL condition on `object`.
                                type: string
                            required:
                            - resource
                            type: object
                          type: array
                        "true":
                          description: 'Never valid: this is what YAML makes of the
                            key "on" without its quotes.'
                          type: string
                          x-kubernetes-validations:
                          - message: 'put the key in quotes, as in "on": hub; without
                              them YAML reads it as true'
                            rule: "false"
                        unless:
                          description: Unless lists guards, which are judged live
                            whenever the step has targets.
                          items:
                            description: Guard holds a step's targets back while other
                              objects exist. An error in judging it blocks.
                            properties:
                              advice:
                                description: Advice is the next step to give the user
                                  when the guard holds.
                                type: string
                              controller:
                                description: |-
                                  Controller says that Exists selects the controller of the step's finalizers. Once it is gone,
                                  releasing a terminating object is not force.
                                type: boolean
                              exceptTerminating:
                                description: ExceptTerminating lets through the targets
                                  that are terminating already.
                                type: boolean
                              exists:
                                description: Exists selects the other objects.
                                properties:
                                  all:
                                    description: All takes every object of the resource.
                                    type: boolean
                                  createdAfter:
                                    description: CreatedAfter is the earliest creation
                                      time.
                                    format: date-time
                                    type: string
                                  createdBefore:
                                    description: CreatedBefore is the latest creation
                                      time.
                                    format: date-time
                                    minLength: 1
                                    type: string
                                  exceptNames:
                                    description: ExceptNames takes names or patterns
                                      out of the selection.
                                    items:
                                      type: string
                                    type: array
                                  exceptNamespaces:
                                    description: ExceptNamespaces takes namespaces
                                      or patterns out of the selection.
                                    items:
                                      type: string
                                    type: array
                                  kind:
                                    description: Kind goes with Version.
                                    type: string
                                  names:
                                    description: Names are names, or patterns with
                                      *.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  namespaces:
                                    description: Namespaces are namespaces, or patterns
                                      with *.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  newerThan:
                                    description: NewerThan is a maximum age. Resolving
                                      a policy turns it into CreatedAfter.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                    type: string
                                  objects:
                                    description: Objects lists exact objects.
                                    items:
                                      description: ObjectRef names one object.
                                      properties:
                                        keep:
                                          description: Keep reports the object as
                                            kept, for this reason, and leaves it alone.
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        uid:
                                          description: UID rules out another object
                                            of the same name.
                                          type: string
                                        while:
                                          additionalProperties:
                                            type: string
                                          description: While selects the object only
                                            as long as these labels or annotations
                                            hold. An empty value means unset.
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    minItems: 1
                                    type: array
                                  olderThan:
                                    description: OlderThan is a minimum age. Resolving
                                      a policy turns it into CreatedBefore.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                    type: string
                                  resource:
                                    description: |-
                                      Resource is named as for kubectl: configmaps, pvc, Deployment or widgets.example.com. A pattern such as
                                      *.example.com stands for every resource of that group and its subgroups.
                                    type: string
                                  selector:
                                    description: Selector is a label selector.
                                    minLength: 1
                                    type: string
                                  version:
                                    description: Version, with Kind, is tried before
                                      discovery is asked, which saves a round trip.
                                    type: string
                                  where:
                                    description: Where is a CEL condition on `object`.
                                    minLength: 1
                                    type: string
                                required:
                                - resource
                                type: object
                                x-kubernetes-validations:
                                - message: 'narrow it by names, namespaces, selector,
                                    olderThan, where or objects, or say all: true'
                                  rule: has(self.names) || has(self.namespaces) ||
                                    has(self.selector) || has(self.where) || has(self.objects)
                                    || has(self.olderThan) || has(self.createdBefore)
                                    || has(self.all) && self.all
                              kept:
                                description: Kept counts only what has a keep mark,
                                  among the other objects and all that would be deleted
                                  with them.
                                type: boolean
                              match:
                                description: |-
                                  Match is a CEL condition on `object` (a target) and `other`. Without it, any other object holds
                                  every target.
                                type: string
                              "on":
                                description: On is the cluster to look at. The default
                                  is the step's.
                                enum:
                                - member
                                - hub
                                type: string
                              optional:
                                description: |-
                                  Optional says that the resource's name is right, even on a cluster that lacks it and serves a similar one.
                                  Without it, such a guard blocks, since the name may be a mistake.
                                type: boolean
                              then:
                                description: Then is what happens to a target that
                                  is held. The default is block.
                                enum:
                                - block
                                - keep
                                - skip
                                type: string
                              "true":
                                description: 'Never valid: this is what YAML makes
                                  of the key "on" without its quotes.'
                                type: string
                                x-kubernetes-validations:
                                - message: 'put the key in quotes, as in "on": hub;
                                    without them YAML reads it as true'
                                  rule: "false"
                              via:
                                description: Via looks, read-only, at the cluster
                                  that a kubeconfig Secret points to. The Secret is
                                  read On.
                                properties:
                                  key:
                                    description: Key is kubeconfig by default.
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              wait:
                                description: Wait is how long the other objects may
                                  take to go before Then applies.
                                maxLength: 32
                                minLength: 1
                                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                                type: string
                            required:
                            - exists
                            type: object
                          maxItems: 64
                          type: array
                        wait:
                          description: Wait is how long an object may take to go.
                            The default is 5m.
                          maxLength: 32
                          minLength: 1
                          pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: a step has one of delete, release and mark
                        rule: '[has(self.delete), has(self.release), has(self.mark)].exists_one(verb,
                          verb)'
                      - message: release and finalizers go together; for delete, use
                          force.finalizers
                        rule: has(self.release) == has(self.finalizers)
                      - message: mark goes together with labels or annotations
                        rule: has(self.mark) == (has(self.labels) || has(self.annotations))
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
                x-kubernetes-validations:
                - message: give either the name of a built-in policy, or steps
                  rule: has(self.name) != has(self.steps)
                - message: set goes with name
                  rule: '!has(self.set) || has(self.name)'
              retries:
                description: Retries is how often the unfinished members of a run
                  are tried again.
                format: int32
                maximum: 20
                minimum: 0
                type: integer
              retryInterval:
                description: RetryInterval is the pause before the first retry, by
                  default 1m. It doubles each time, up to an hour.
                maxLength: 32
                minLength: 1
                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                type: string
              schedule:
                description: |-
                  Schedule is five cron fields, a word such as @daily, or "@every 6h". Without it, the Sweep runs once for each
                  generation.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: write five cron fields such as "0 2 * * *", a word such
                    as @daily, or "@every 6h"; the zone goes into timeZone
                  rule: self.matches(r'^(\s*,*([*?]|[+]?0*[0-5]?[0-9])(-([+]?0*[0-5]?[0-9]))?(/[+]?0*[1-9][0-9]*)?(,+([*?]|[+]?0*[0-5]?[0-9])(-([+]?0*[0-5]?[0-9]))?(/[+]?0*[1-9][0-9]*)?)*,*\s+,*([*?]|[+]?0*(1?[0-9]|2[0-3]))(-([+]?0*(1?[0-9]|2[0-3])))?(/[+]?0*[1-9][0-9]*)?(,+([*?]|[+]?0*(1?[0-9]|2[0-3]))(-([+]?0*(1?[0-9]|2[0-3])))?(/[+]?0*[1-9][0-9]*)?)*,*\s+,*([*?]|[+]?0*([1-9]|[12][0-9]|3[01]))(-([+]?0*([1-9]|[12][0-9]|3[01])))?(/[+]?0*[1-9][0-9]*)?(,+([*?]|[+]?0*([1-9]|[12][0-9]|3[01]))(-([+]?0*([1-9]|[12][0-9]|3[01])))?(/[+]?0*[1-9][0-9]*)?)*,*\s+,*([*?]|[+]?0*([1-9]|1[0-2])|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(-([+]?0*([1-9]|1[0-2])|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)))?(/[+]?0*[1-9][0-9]*)?(,+([*?]|[+]?0*([1-9]|1[0-2])|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(-([+]?0*([1-9]|1[0-2])|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)))?(/[+]?0*[1-9][0-9]*)?)*,*\s+,*([*?]|[+]?0*[0-7]|(?i:sun|mon|tue|wed|thu|fri|sat))(-([+]?0*[0-7]|(?i:sun|mon|tue|wed|thu|fri|sat)))?(/[+]?0*[1-9][0-9]*)?(,+([*?]|[+]?0*[0-7]|(?i:sun|mon|tue|wed|thu|fri|sat))(-([+]?0*[0-7]|(?i:sun|mon|tue|wed|thu|fri|sat)))?(/[+]?0*[1-9][0-9]*)?)*,*\s*|@(yearly|annually|monthly|weekly|daily|midnight|hourly)|@every
                    ([0-9.]+(ns|us|µs|ms|s|m|h))+)$')
              secretKey:
                description: SecretKey is the key of the kubeconfig in those Secrets.
                  The default is kubeconfig.
                maxLength: 253
                pattern: ^[-._a-zA-Z0-9]+$
                type: string
              secretSelector:
                description: SecretSelector selects the members' Secrets. The default
                  is fleetsweep.io/member=true.
                maxLength: 1024
                pattern: \S
                type: string
                x-kubernetes-validations:
                - message: write a label selector, such as env=dev; an empty one never
                    means everything
                  rule: self.matches(r'^(( *(! *[A-Za-z0-9][-./_A-Za-z0-9]*|[A-Za-z0-9][-./_A-Za-z0-9]*(
                    *(==?|!=|<|>) *[-._A-Za-z0-9]*| +(in|notin) *[(]( *[-._A-Za-z0-9]*
                    *)(,( *[-._A-Za-z0-9]* *))*[)])?) *)(,( *(! *[A-Za-z0-9][-./_A-Za-z0-9]*|[A-Za-z0-9][-./_A-Za-z0-9]*(
                    *(==?|!=|<|>) *[-._A-Za-z0-9]*| +(in|notin) *[(]( *[-._A-Za-z0-9]*
                    *)(,( *[-._A-Za-z0-9]* *))*[)])?) *))*)$')
              selector:
                description: Selector chooses members by their labels.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: write a label selector, such as env=dev; an empty one never
                    means everything
                  rule: self.matches(r'^(( *(! *[A-Za-z0-9][-./_A-Za-z0-9]*|[A-Za-z0-9][-./_A-Za-z0-9]*(
                    *(==?|!=|<|>) *[-._A-Za-z0-9]*| +(in|notin) *[(]( *[-._A-Za-z0-9]*
                    *)(,( *[-._A-Za-z0-9]* *))*[)])?) *)(,( *(! *[A-Za-z0-9][-./_A-Za-z0-9]*|[A-Za-z0-9][-./_A-Za-z0-9]*(
                    *(==?|!=|<|>) *[-._A-Za-z0-9]*| +(in|notin) *[(]( *[-._A-Za-z0-9]*
                    *)(,( *[-._A-Za-z0-9]* *))*[)])?) *))*)$')
              suspend:
                description: Suspend stops the run that is under way, and starts no
                  other.
                type: boolean
              timeZone:
                description: TimeZone is that of the schedule, such as Europe/Berlin.
                  The default is UTC.
                maxLength: 64
                pattern: ^[A-Za-z][-+_/A-Za-z0-9]*$
                type: string
                x-kubernetes-validations:
                - message: name a time zone, such as Europe/Berlin
                  rule: self != 'Local' && timestamp(0).getHours(self) >= 0
              timeout:
                description: Timeout bounds a whole run.
                maxLength: 32
                minLength: 1
                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                type: string
              wait:
                description: Wait overrides each step's wait.
                maxLength: 32
                minLength: 1
                pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                type: string
              waves:
                description: |-
                  Waves are cumulative shares of the members, such as "1,10%,100%". Each ends before the next starts, and one
                  in which no changed member finishes stops the run.
                maxLength: 256
                pattern: ^([1-9][0-9]{0,8}|([1-9][0-9]?|100)%)(, *([1-9][0-9]{0,8}|([1-9][0-9]?|100)%))*$
                type: string
            required:
            - policy
            type: object
            x-kubernetes-validations:
            - message: 'choose the members by selector or clusters, or say all: true'
              rule: has(self.selector) || has(self.clusters) || has(self.all) && self.all
            - message: 'mode: run needs maxClusters, the most members that one run
                may take up'
              rule: self.mode != 'run' || has(self.maxClusters)
            - message: timeZone goes with schedule
              rule: '!has(self.timeZone) || has(self.schedule)'
            - message: 'secretSelector and secretKey go with from: secrets'
              rule: self.from == 'secrets' || !has(self.secretSelector) && !has(self.secretKey)
          status:
            description: SweepStatus is what the controller remembers about a Sweep,
              besides the files on its volume.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentRun:
                description: CurrentRun is the run that is under way, or that a restart
                  has interrupted.
                properties:
                  clusters:
                    description: Clusters are the members that a retry was asked for.
                    items:
                      type: string
                    type: array
                  continues:
                    description: Continues is the name of the report that the run
                      retries or finishes.
                    type: string
                  error:
                    description: Error says why the run could not be carried out.
                    type: string
                  exclude:
                    items:
                      type: string
                    type: array
                  finished:
                    format: date-time
                    type: string
                  force:
                    type: boolean
                  generation:
                    format: int64
                    type: integer
                  mode:
                    description: Mode says whether a Sweep only looks, or acts.
                    enum:
                    - plan
                    - run
                    type: string
                  number:
                    description: Number counts a Sweep's runs from 1.
                    format: int64
                    type: integer
                  reason:
                    type: string
                  report:
                    description: |-
                      Report is the name of the run's report, in the Sweep's folder on the controller's volume. If the run has ended without
                      one, it is the report that the run was to continue, if any.
                    type: string
                  request:
                    description: Request is the value of the annotation, or the name
                      of the SweepRetry, that asked for the run.
                    type: string
                  requestUID:
                    description: RequestUID, Reason, Wait and Exclude are those of
                      the SweepRetry.
                    type: string
                  restarts:
                    description: Restarts counts how often the run was resumed after
                      a restart of the controller.
                    format: int32
                    type: integer
                  retry:
                    description: Retry counts the retries that spec.retries has started
                      since the last fresh run.
                    format: int32
                    type: integer
                  started:
                    format: date-time
                    type: string
                  stopped:
                    description: Stopped says what ended the run early.
                    type: string
                  trigger:
                    description: Trigger is what started a run.
                    type: string
                  wait:
                    description: 'Duration is a time.Duration that is written as text,
                      with days and weeks too: 90s, 36h, 7d, 2w.'
                    maxLength: 32
                    minLength: 1
                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                    type: string
                required:
                - generation
                - mode
                - number
                - started
                - trigger
                type: object
              finished:
                format: int32
                type: integer
              forced:
                description: Forced counts the members, finished or not, on which
                  finalizers were forced.
                format: int32
                type: integer
              handled:
                description: Handled is what the controller has acted on already.
                properties:
                  generation:
                    description: Generation is that of the spec with which the last
                      fresh run started.
                    format: int64
                    type: integer
                  notice:
                    description: Notice is the generation for which a Sweep without
                      a schedule has run again, when its notice had ended.
                    format: int64
                    type: integer
                  retry:
                    type: string
                  run:
                    description: Run and Retry are values of the annotations fleetsweep.io/run
                      and fleetsweep.io/retry.
                    type: string
                  schedule:
                    description: Schedule is the schedule and time zone that nextRun
                      comes from.
                    type: string
                type: object
              lastRun:
                description: LastRun is the last run that ended.
                properties:
                  clusters:
                    description: Clusters are the members that a retry was asked for.
                    items:
                      type: string
                    type: array
                  continues:
                    description: Continues is the name of the report that the run
                      retries or finishes.
                    type: string
                  error:
                    description: Error says why the run could not be carried out.
                    type: string
                  exclude:
                    items:
                      type: string
                    type: array
                  finished:
                    format: date-time
                    type: string
                  force:
                    type: boolean
                  generation:
                    format: int64
                    type: integer
                  mode:
                    description: Mode says whether a Sweep only looks, or acts.
                    enum:
                    - plan
                    - run
                    type: string
                  number:
                    description: Number counts a Sweep's runs from 1.
                    format: int64
                    type: integer
                  reason:
                    type: string
                  report:
                    description: |-
                      Report is the name of the run's report, in the Sweep's folder on the controller's volume. If the run has ended without
                      one, it is the report that the run was to continue, if any.
                    type: string
                  request:
                    description: Request is the value of the annotation, or the name
                      of the SweepRetry, that asked for the run.
                    type: string
                  requestUID:
                    description: RequestUID, Reason, Wait and Exclude are those of
                      the SweepRetry.
                    type: string
                  restarts:
                    description: Restarts counts how often the run was resumed after
                      a restart of the controller.
                    format: int32
                    type: integer
                  retry:
                    description: Retry counts the retries that spec.retries has started
                      since the last fresh run.
                    format: int32
                    type: integer
                  started:
                    format: date-time
                    type: string
                  stopped:
                    description: Stopped says what ended the run early.
                    type: string
                  trigger:
                    description: Trigger is what started a run.
                    type: string
                  wait:
                    description: 'Duration is a time.Duration that is written as text,
                      with days and weeks too: 90s, 36h, 7d, 2w.'
                    maxLength: 32
                    minLength: 1
                    pattern: ^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$
                    type: string
                required:
                - generation
                - mode
                - number
                - started
                - trigger
                type: object
              lastSuccess:
                description: LastSuccess is when a run last ended with every member
                  finished.
                format: date-time
                type: string
              needUndo:
                description: NeedUndo counts the members on which a webhook bypass,
                  of this run or an earlier one, may still be in place.
                format: int32
                type: integer
              new:
                description: New counts the members that the run before did not select,
                  and NewClusters names the first of them.
                format: int32
                type: integer
              newClusters:
                items:
                  type: string
                type: array
              nextRetry:
                description: NextRetry is when the unfinished members of the last
                  run are tried again.
                format: date-time
                type: string
              nextRun:
                description: |-
                  NextRun is the next tick of the schedule or, without one, the end of the notice. Once it has passed, a run
                  starts as soon as it can.
                format: date-time
                type: string
              noticeEnds:
                format: date-time
                type: string
              observedGeneration:
                format: int64
                type: integer
              orphans:
                description: Orphans counts the objects in the Sweep's OrphanRecords.
                format: int32
                type: integer
              pendingUndo:
                description: |-
                  PendingUndo lists the webhook bypasses, of any run, that may still be in place. Each run in run mode tries to
                  put them back.
                items:
                  description: PendingUndo names a member, and the report that holds
                    its bypass.
                  properties:
                    cluster:
                      type: string
                    report:
                      type: string
                  required:
                  - cluster
                  - report
                  type: object
                type: array
              policy:
                description: Policy is the name of the built-in policy, or "inline".
                type: string
              progress:
                description: Progress counts the members that the current run takes
                  up or, between runs, those of the last report.
                properties:
                  finished:
                    format: int32
                    type: integer
                  forced:
                    format: int32
                    type: integer
                  remaining:
                    description: Remaining members have no outcome yet.
                    format: int32
                    type: integer
                  unfinished:
                    format: int32
                    type: integer
                required:
                - finished
                - forced
                - remaining
                - unfinished
                type: object
              state:
                description: State sums up a Sweep in one word.
                enum:
                - Processing
                - Ready
                - Warning
                - Error
                - Deleting
                type: string
              summary:
                additionalProperties:
                  format: int32
                  type: integer
                description: Summary counts members by outcome.
                type: object
              underNotice:
                description: UnderNotice counts the members that were only planned,
                  and NoticeEnds is when the last of their notices ends.
                format: int32
                type: integer
              unfinished:
                format: int32
                type: integer
              unfinishedClusters:
                description: UnfinishedClusters are the first unfinished members,
                  worst first. The report has them all.
                items:
                  description: UnfinishedCluster says why a member did not finish.
                  properties:
                    message:
                      type: string
                    name:
                      type: string
                    outcome:
                      description: Outcome is how a member ended.
                      type: string
                    reason:
                      description: Cause is the machine-readable reason for a member's
                        or an object's outcome. A policy may add its own.
                      type: string
                  required:
                  - name
                  - outcome
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
