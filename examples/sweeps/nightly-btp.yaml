# Each night, removes the BTP service bindings and instances of Kyma trials that are two weeks old.
# The chart needs rbac.sources: [kyma].
apiVersion: fleetsweep.io/v1
kind: Sweep
metadata:
  name: nightly-btp
spec:
  policy:
    name: btp-cleanup
    set: {plans: trial}
  from: kyma
  selector: kyma-project.io/broker-plan-name=trial
  olderThan: 14d
  schedule: "0 2 * * *"
  timeZone: Europe/Berlin
  mode: run
  notice: 24h # a newly selected trial is announced the night before
  maxClusters: 500
  waves: 1,10%,100%
  maxFailures: 10%
  retries: 2
  notify:
    secretRef: {name: sweep-webhook}
    format: slack
    onlyProblems: true
