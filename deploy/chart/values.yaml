# No image is published. Build one with deploy/Dockerfile, put it where the cluster can pull it, and name it here.
image:
  repository: fleetsweep
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One hub acts, and the others stand by. More than one needs a volume that all can mount (ReadWriteMany).
replicas: 1

# More flags for `fleetsweep hub`, such as --concurrency=64.
extraArgs: []
# More variables, such as HTTPS_PROXY.
env: []

rbac:
  # The values of spec.from that Sweeps use: secrets, kyma, capi or argocd.
  sources: [secrets]
  # Lets a policy mark the members' inventory objects, as trial-decommission does.
  markMembers: false
  # More rules for the hub's Role, for steps and guards with "on": hub.
  extraRules: []

# The volume for reports and journals. Uninstalling the chart leaves the claim.
persistence:
  # Without it, a new Pod has lost every report, and with them the record of what was forced.
  enabled: true
  existingClaim: ""
  storageClassName: ""
  accessMode: ReadWriteOnce
  size: 5Gi

# These need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 1m
  labels: {}
alerts:
  enabled: false
  # How long a Sweep may have unfinished members before that is an alert.
  unfinishedFor: 2h
  labels: {}

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
affinity: {}
