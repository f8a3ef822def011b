{{- $sources := .Values.rbac.sources }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fleetsweep.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fleetsweep.metadata" . | nindent 2 }}
rules:
  - apiGroups: [fleetsweep.io]
    resources: [sweeps]
    verbs: [get, list, watch, patch]
  - apiGroups: [fleetsweep.io]
    resources: [sweeps/status, sweepretries/status]
    verbs: [patch]
  - apiGroups: [fleetsweep.io]
    resources: [sweepretries]
    verbs: [list, watch, delete]
  - apiGroups: [fleetsweep.io]
    resources: [sweepreports]
    verbs: [list, create, delete]
  # Only a person dismisses an orphan.
  - apiGroups: [fleetsweep.io]
    resources: [orphanrecords]
    verbs: [list, watch, create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [fleetsweep-hub]
    verbs: [get, update]
  {{- include "fleetsweep.inventoryRules" (dict "sources" $sources "mark" .Values.rbac.markMembers) | nindent 2 }}
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fleetsweep.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetsweep}
subjects:
  {{- include "fleetsweep.subjects" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsweep-{{ .Release.Namespace }}
  labels:
    {{- include "fleetsweep.labels" . | nindent 4 }}
rules:
  # The UID of kube-system is the hub's ID, by which a member that is the hub is skipped.
  # A keep mark on the release's namespace protects the objects in it from steps on the hub.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system, {{ .Release.Namespace | quote }}]
    verbs: [get]
  {{- if or (has "kyma" $sources) (has "capi" $sources) }}
  # A kind counts as absent only when its CRD is.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [runtimes.infrastructuremanager.kyma-project.io, clusters.cluster.x-k8s.io]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetsweep-{{ .Release.Namespace }}
  labels:
    {{- include "fleetsweep.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetsweep-{{ .Release.Namespace }}}
subjects:
  {{- include "fleetsweep.subjects" . | nindent 2 }}
