{{/* Grafana's JSON for files/dashboard.yaml. The panels of a row share its width. */}}
{{- define "ebb.monitoring.dashboard" -}}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $i, $row := (include "ebb.monitoring.file" (dict "root" $ "file" "files/dashboard.yaml") | fromJson).rows }}
  {{- $top := mul $i 9 }}
  {{- $width := div 24 (len $row.panels) }}
  {{- $panels = append $panels (dict "id" (add1 (len $panels)) "type" "row" "title" $row.title "gridPos" (dict "x" 0 "y" $top "w" 24 "h" 1)) }}
  {{- range $j, $panel := $row.panels }}
    {{- $targets := list }}
    {{- range $k, $query := $panel.queries }}
      {{- $targets = append $targets (dict "refId" (printf "%c" (add 65 $k)) "expr" $query.expr "legendFormat" $query.legend) }}
    {{- end }}
    {{- $panels = append $panels (dict
      "id" (add1 (len $panels)) "type" "timeseries" "title" $panel.title "description" $panel.description
      "gridPos" (dict "x" (mul $j $width) "y" (add1 $top) "w" $width "h" 8)
      "fieldConfig" (dict "defaults" (dict "unit" ($panel.unit | default "short") "min" 0) "overrides" list)
      "options" (dict "tooltip" (dict "mode" "multi"))
      "datasource" $source "targets" $targets) }}
  {{- end }}
{{- end }}
{{- $release := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- dict
  "uid" (print "ebb-" (sha256sum $release | trunc 12)) "title" (printf "ebb (%s)" $release) "tags" (list "ebb")
  "schemaVersion" 39 "graphTooltip" 1 "refresh" "1m" "time" (dict "from" "now-6h" "to" "now")
  "templating" (dict "list" (list (dict "name" "datasource" "label" "Data source" "type" "datasource" "query" "prometheus")))
  "panels" $panels | toPrettyJson }}
{{- end }}
