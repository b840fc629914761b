{{/* A YAML "file" of the chart as JSON, with each $component replaced by the label matchers of its targets. */}}
{{- define "ebb.monitoring.file" -}}
{{- $text := .root.Files.Get .file | fromYaml | toJson }}
{{- range $name := list "scheduler" "agent" "controller" }}
  {{- $own := printf "namespace=%q,job=%q" $.root.Release.Namespace (include "ebb.serviceName" (dict "root" $.root "name" $name)) }}
  {{- $matchers := get $.root.Values.metricSelectors $name | trimAll "{}, \n" | default $own }}
  {{- $text = replace (print "$" $name) (toJson $matchers | trimPrefix "\"" | trimSuffix "\"") $text }}
{{- end }}
{{- $text }}
{{- end }}
