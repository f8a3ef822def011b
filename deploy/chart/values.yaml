# A packaged chart names the image of its release. In a checkout, push one with `make image`, and name it here.
image:
  repository: fleetsweep
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One controller acts, and the others stand by. More than one needs a volume that all can mount (ReadWriteMany).
replicas: 1

# More flags for `fleetsweep hub`, such as --concurrency=64.
extraArgs: []
# More variables, such as HTTPS_PROXY.
env: []
envFrom: []

# For exec plugins, which the image does not have: bring a static binary in with an image volume or an init container,
# mount it in /usr/local/plugins, which is on the PATH, and allow it with --allow-exec in extraArgs.
extraVolumes: []
extraVolumeMounts: []
initContainers: []
# For a cloud's workload identity, which such a plugin may log in with.
serviceAccountAnnotations: {}

# Other namespaces whose inventory a Sweep may ask to read, in spec.inventoryNamespaces. They must exist.
# Whoever may write a Sweep can then act with the credentials in them.
inventoryNamespaces: []

rbac:
  # The values of spec.from that Sweeps use: secrets, kyma, capi or argocd.
  sources: [secrets]
  # Lets a policy mark the members' inventory objects, as trial-decommission does.
  markMembers: false
  # More rules for the controller's Role, for steps and guards with "on": hub.
  extraRules: []

# What runs delete is saved on the volume, encrypted for these age public keys. Without any, nothing is saved.
backup:
  recipients: []
  retention: 30d

# The volume for reports, journals and backups. Uninstalling the chart leaves the claim.
persistence:
  # Without it, a new Pod can neither finish nor retry a run, and every member is new to it.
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
  # The same for orphans that nobody has dismissed.
  orphansFor: 24h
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
