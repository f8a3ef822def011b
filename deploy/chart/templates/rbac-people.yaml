{{- /* Roles for people. The chart binds them to nobody. Neither can read a Secret or edit a Sweep. */}}
{{- range $role := list "viewer" "operator" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetsweep-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "fleetsweep.labels" $ | nindent 4 }}
rules:
  - apiGroups: [fleetsweep.io]
    resources: [sweeps, sweepreports, sweepretries, orphanrecords]
    verbs: [get, list, watch]
  {{- if eq $role "operator" }}
  - apiGroups: [fleetsweep.io]
    resources: [sweepretries]
    verbs: [create, delete]
  - apiGroups: [fleetsweep.io]
    resources: [orphanrecords]
    verbs: [delete]
  {{- end }}
{{- end }}
