{{- define "fleetsweep.selector" -}}
app.kubernetes.io/name: fleetsweep
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fleetsweep.labels" -}}
{{ include "fleetsweep.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The names are fixed, because a namespace has one hub. */}}
{{- define "fleetsweep.metadata" -}}
name: fleetsweep
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "fleetsweep.labels" . | nindent 2 }}
{{- end }}

{{- define "fleetsweep.subjects" -}}
- kind: ServiceAccount
  name: fleetsweep
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
