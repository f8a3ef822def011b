# Merges the reports of shards.yaml into one, which is this Job's log. Apply it once that Job has ended.
apiVersion: batch/v1
kind: Job
metadata:
  name: fleetsweep-merge
spec:
  backoffLimit: 0
  template:
    spec:
      automountServiceAccountToken: false
      restartPolicy: Never
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: merge
          image: fleetsweep:0.1.0 # from make image
          args:
            - report
            - /reports/shard-0.json
            - /reports/shard-1.json
            - /reports/shard-2.json
            - /reports/shard-3.json
            - --output=json
            - --log-level=error
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: reports, mountPath: /reports, readOnly: true}
      volumes:
        - name: reports
          persistentVolumeClaim: {claimName: fleetsweep-shards}
