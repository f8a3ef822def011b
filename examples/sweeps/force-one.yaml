# Has the controller force one member of the last report of the Sweep nightly-btp, once. Give each request a new name.
apiVersion: fleetsweep.io/v1
kind: SweepRetry
metadata:
  name: inc-42
spec:
  sweep: nightly-btp
  clusters: [trial-7]
  force: true
  wait: 0s
  reason: INC-42, the broker no longer knows these instances
