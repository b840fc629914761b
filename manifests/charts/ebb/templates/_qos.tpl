{{/* The qos values as a list of the flags that every program takes. */}}
{{- define "ebb.qosFlags" -}}
{{- $flags := list }}
{{- range $level, $items := .Values.qos.selectors }}
  {{- range $items }}
    {{- $flags = append $flags (printf "--pod-annotation-qos-level-%s-selector=%s" $level (include "ebb.flagItem" .)) }}
  {{- end }}
{{- end }}
{{- range .Values.qos.enhancementAliases }}
  {{- $flags = append $flags (printf "--pod-annotation-qos-enhancements=%s" (include "ebb.flagItem" .)) }}
{{- end }}
{{- range $name, $value := .Values.qos.enhancementDefaults }}
  {{- $flags = append $flags (printf "--qos-enhancement-default-values=%s=%v" $name $value) }}
{{- end }}
{{- toYaml $flags }}
{{- end }}

{{/* One item of a list flag, which is read as CSV. The kubelet would expand $(NAME). */}}
{{- define "ebb.flagItem" -}}
{{- $item := replace "$" "$$" . }}
{{- if regexMatch "[,\"\n]" $item }}"{{ replace "\"" "\"\"" $item }}"{{ else }}{{ $item }}{{ end }}
{{- end }}
