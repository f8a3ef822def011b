{{- range $namespace := without (uniq .Values.inventoryNamespaces) .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetsweep-inventory-{{ $.Release.Namespace }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "fleetsweep.labels" $ | nindent 4 }}
rules:
  {{- include "fleetsweep.inventoryRules" (dict "sources" $.Values.rbac.sources "mark" false) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetsweep-inventory-{{ $.Release.Namespace }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "fleetsweep.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetsweep-inventory-{{ $.Release.Namespace }}}
subjects:
  {{- include "fleetsweep.subjects" $ | nindent 2 }}
{{- end }}
