{{- if .Values.alerts.enabled }}
{{- $here := printf "namespace=%q" .Release.Namespace }}
{{- $sweep := "Sweep {{ $labels.namespace }}/{{ $labels.sweep }}" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "fleetsweep.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: fleetsweep
      rules:
        - alert: FleetsweepHubDown
          expr: absent(leader_election_master_status{ {{- $here }}, name="fleetsweep-hub"} == 1)
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: No controller in {{ .Release.Namespace }} holds the lease, so no Sweep runs.
        - alert: FleetsweepSweepFailed
          expr: fleetsweep_sweep_state{ {{- $here }}, state="Error"} == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: {{ $sweep }} is invalid, or its last run could not be carried out.
        - alert: FleetsweepMembersUnfinished
          expr: sum by (namespace, sweep) (fleetsweep_last_run_members{ {{- $here }}, outcome=~"failed|stuck|blocked|unreachable|pending"}) > 0
          for: {{ .Values.alerts.unfinishedFor }}
          labels: {severity: warning}
          annotations:
            summary: {{ $sweep }} has left members unfinished.
        - alert: FleetsweepObjectsForced
          expr: increase(fleetsweep_forced_objects_total{ {{- $here -}} }[1h]) > 0
          labels: {severity: info}
          annotations:
            summary: {{ $sweep }} has forced finalizers, so things may live on outside the members.
        - alert: FleetsweepOrphans
          expr: fleetsweep_orphans{ {{- $here -}} } > 0
          for: {{ .Values.alerts.orphansFor }}
          labels: {severity: warning}
          annotations:
            summary: {{ $sweep }} has orphans that nobody has dismissed; fleetsweep report --left-behind lists them.
        - alert: FleetsweepBypassInPlace
          expr: fleetsweep_last_run_members_needing_undo{ {{- $here -}} } > 0
          labels: {severity: critical}
          annotations:
            summary: {{ $sweep }} could not put a bypassed webhook back; retry its last report.
{{- end }}
