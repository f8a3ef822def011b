# yaml-language-server: $schema=../../policies/policy.schema.json
#
#   fleetsweep plan retire-operator.yaml --all --set resource=widgets.example.com \
#     --set finalizer=example.com/cleanup --set namespace=widget-system
apiVersion: fleetsweep.io/v1
kind: Policy
metadata:
  name: retire-operator
spec:
  description: Remove an operator's objects while it still runs, then its namespace and its CRD
  parameters:
    - name: resource
      type: name
      description: the operator's resource, such as widgets.example.com
    - name: finalizer
      description: the operator's finalizer, which --force may remove
    - name: namespace
      type: name
      description: where the operator runs
  steps:
    - name: objects
      delete:
        - resource: ${resource}
          all: true
      wait: 10m
      record:
        id: .status.id
      force:
        finalizers: ["${finalizer}"]
    - name: operator
      ifNothingKept: true
      delete:
        - resource: namespaces
          names: ["${namespace}"]
    - name: crd
      ifNothingKept: true
      delete:
        - resource: customresourcedefinitions
          names: ["${resource}"]
