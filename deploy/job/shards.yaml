# Sweeps a fleet in four shards, a Pod for each. It uses the ServiceAccount of the chart, so apply it in that namespace.
# It only plans. To remove things, change "plan" to "run" and add --yes and --max-clusters, which counts for each shard.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: fleetsweep-shards
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fleetsweep-shards
spec:
  completionMode: Indexed
  # The number of shards stands here twice, in --shard, and in the list of reports in merge.yaml.
  completions: 4
  parallelism: 4
  # A shard that fails does not stop the others. It is not started again: `fleetsweep retry` finishes its report.
  backoffLimitPerIndex: 0
  template:
    spec:
      serviceAccountName: fleetsweep
      restartPolicy: Never
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shard
          image: fleetsweep:0.1.0 # from make image
          args:
            - plan
            - btp-cleanup
            - --all
            - --older-than=14d
            - --shard=$(SHARD)/4
            - --allow-empty
            - --report=/reports/shard-$(SHARD).json
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: reports, mountPath: /reports}
      volumes:
        - name: reports
          persistentVolumeClaim: {claimName: fleetsweep-shards}
