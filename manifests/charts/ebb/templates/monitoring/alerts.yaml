{{- $values := .Values.prometheusRule }}
{{- if $values.enabled }}
{{- $c := dict "root" $ "name" "alerts" }}
{{- $alerts := include "ebb.monitoring.file" (dict "root" $ "file" "files/alerts.yaml") | fromJson }}
{{- $unwanted := $values.disabledAlerts | default list }}
{{- $groups := list }}
{{- $names := list }}
{{- range $program := list "scheduler" "agent" "controller" }}
  {{- $rules := list }}
  {{- range get $alerts $program }}
    {{- $names = append $names .alert }}
    {{- if not (has .alert $unwanted) }}
      {{- $_ := set . "labels" (merge dict ($values.alertLabels | default dict) .labels) }}
      {{- $_ := set .annotations "runbook_url" (printf "%s/blob/main/docs/monitoring.md#%s" $.Chart.Home (lower .alert)) }}
      {{- $rules = append $rules . }}
    {{- end }}
  {{- end }}
  {{- /* A program that the chart does not run has alerts only if the values say where it is. */}}
  {{- if and $rules (or (index $.Values $program).enabled (get $.Values.metricSelectors $program)) }}
    {{- $groups = append $groups (dict "name" (print "ebb-" $program) "rules" $rules) }}
  {{- end }}
{{- end }}
{{- range $unwanted }}
  {{- if not (has . $names) }}{{ fail (printf "prometheusRule.disabledAlerts: there is no alert %s, only %s" . (join ", " $names)) }}{{ end }}
{{- end }}
{{- if not (dig "enabled" false .Values.serviceMonitor) }}
  {{- range $groups }}
    {{- $program := trimPrefix "ebb-" .name }}
    {{- if not (get $.Values.metricSelectors $program) }}
      {{- fail (printf "prometheusRule needs to know the %s's targets: set serviceMonitor.enabled, or metricSelectors.%s if you scrape it yourself" $program $program) }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "ebb.metadata" (set $c "labels" $values.labels) | nindent 2 }}
spec:
  {{- dict "groups" $groups | toYaml | nindent 2 }}
{{- end }}
