apiVersion: fleetsweep.io/v1
kind: Sweep
metadata:
  name: tidy
spec:
  policy:
    steps:
      - name: litter
        delete: [{resource: configmaps, selector: litter, exceptNames: [spared]}]
        unless: [{exists: {resource: secrets, selector: hold}, then: block}]
        owns: []
        record: {name: .metadata.name}
        force: {finalizers: [example.com/held]}
  mode: run
  from: secrets
  secretSelector: fleetsweep.io/member=true
  secretKey: kubeconfig
  selector: env=dev
  exclude: [production]
  olderThan: 1ms
  suspend: false
  maxClusters: 10
  maxObjects: 100
  waves: 1,10%,100%
  maxFailures: 10%
  timeout: 1h
  wait: 100ms
  force: true
  retries: 2
  retryInterval: 5m
  history: 3
