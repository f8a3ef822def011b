apiVersion: fleetsweep.io/v1
kind: Policy
metadata: {name: retire-valves}
spec:
  description: Close the valves that nobody has ordered, and tidy up after them
  members: env=dev
  parameters:
    - {name: namespace, type: name, default: default, description: where the valves are}
  steps:
    - name: valves
      delete:
        - resource: valves.example.com
          namespaces: ["${namespace}"]
          exceptNames: [main-*]
          where: object.spec.id.startsWith("id-")
      unless:
        - exists: {resource: configmaps, selector: order}
          match: other.metadata.labels.order == object.metadata.name
          then: keep
          advice: cancel the order
      keep: [{key: example.com/hold}]
      owns: [configmaps]
      wait: 5m
      settle: 0s
      record: {id: .spec.id}
      force: {finalizers: [example.com/drain], webhooks: [valve-*]}
    - name: release
      release: [{resource: configmaps, namespaces: ["${namespace}"], names: [plumbing]}]
      finalizers: [example.com/drain]
    - name: mark
      mark: [{resource: configmaps, objects: [{namespace: "${namespace}", name: plumbing}]}]
      labels: {example.com/retired: "true"}
      leaves: [{kind: Pipe, name: main, reason: the pipes stay in the ground}]
