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
  {{- /* This flag is read as CSV only if it has several "=". */}}
  {{- $item := printf "%s=%v" $name $value }}
  {{- $item = ternary (include "ebb.flagItem" $item) (replace "$" "$$" $item) (regexMatch "(?s)=.*=" $item) }}
  {{- $flags = append $flags (print "--qos-enhancement-default-values=" $item) }}
{{- end }}
{{- toYaml $flags }}
{{- end }}

{{/* One item of a list flag, which is read as CSV. The kubelet would expand $(NAME). */}}
{{- define "ebb.flagItem" -}}
{{- $item := replace "$" "$$" . }}
{{- if regexMatch "[,\"\n]" $item }}"{{ replace "\"" "\"\"" $item }}"{{ else }}{{ $item }}{{ end }}
{{- end }}
