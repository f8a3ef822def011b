{{- define "fleetsweep.selector" -}}
app.kubernetes.io/name: fleetsweep
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fleetsweep.labels" -}}
{{ include "fleetsweep.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The names are fixed, because a namespace has one controller. */}}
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

{{/* The rules for reading the inventory of .sources and, with .mark, for marking its objects. */}}
{{- define "fleetsweep.inventoryRules" -}}
{{- $verbs := ternary "[get, list, watch, patch]" "[get, list]" .mark -}}
- apiGroups: [""]
  resources: [secrets]
  {{- if or (has "secrets" .sources) (has "argocd" .sources) }}
  verbs: {{ $verbs }}
  {{- else if has "kyma" .sources }}
  # The Secrets are listed on a hub that has no Runtime kind.
  verbs: [get, list]
  {{- else }}
  verbs: [get]
  {{- end }}
{{- if has "kyma" .sources }}
- apiGroups: [infrastructuremanager.kyma-project.io]
  resources: [runtimes]
  verbs: {{ $verbs }}
{{- end }}
{{- if has "capi" .sources }}
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: {{ $verbs }}
{{- end }}
{{- end }}
