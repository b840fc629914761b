{{- $values := .Values.grafanaDashboard }}
{{- if $values.enabled }}
{{- $labels := $values.labels | default (dict "grafana_dashboard" "1") }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ebb.metadata" (dict "root" $ "name" "dashboard" "labels" $labels "ownNamespace" $values.namespace) | nindent 2 }}
  {{- with $values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* Grafana's sidecar keeps the files of all ConfigMaps in one folder. */}}
  {{ include "ebb.fullname" . }}.json: |
    {{- include "ebb.monitoring.dashboard" . | nindent 4 }}
{{- end }}
