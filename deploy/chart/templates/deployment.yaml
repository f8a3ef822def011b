{{- $shared := and .Values.persistence.enabled (eq .Values.persistence.accessMode "ReadWriteMany") }}
{{- if and (gt (int .Values.replicas) 1) (not $shared) }}
{{- fail "a standby finishes a run from its journal, so more than one replica needs persistence.accessMode=ReadWriteMany" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetsweep.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: {{ ternary "RollingUpdate" "Recreate" $shared }}
  selector:
    matchLabels:
      {{- include "fleetsweep.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fleetsweep.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: fleetsweep
      # The variables for a Service named fleetsweep would look like settings.
      enableServiceLinks: false
      # The controller gives its runs 50 seconds to undo their bypasses and store their reports.
      terminationGracePeriodSeconds: 60
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- range $field := list "imagePullSecrets" "initContainers" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: hub
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - hub
            - --namespace={{ .Release.Namespace }}
            - --state-dir=/reports
            - --listen=:8080
            - --log-format=json
            {{- with .Values.inventoryNamespaces }}
            - --inventory-namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.backup.recipients }}
            {{- if not $.Values.persistence.enabled }}
            {{- fail "backup.recipients needs persistence.enabled, or the backups would be lost with the Pod" }}
            {{- end }}
            - {{ printf "--backup-retention=%s" $.Values.backup.retention | quote }}
            {{- range . }}
            - --backup-recipient={{ . }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: reports, mountPath: /reports}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: reports
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default "fleetsweep" | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
