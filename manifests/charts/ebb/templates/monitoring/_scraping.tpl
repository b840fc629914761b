{{/* A component's Service, and so its job in Prometheus. Unlike a release's name, it has no dot and no digit first. */}}
{{- define "ebb.serviceName" -}}
{{ regexReplaceAll "^[0-9]" (include "ebb.name" . | replace "." "-") "ebb-${0}" }}
{{- end }}

{{/* A Service and a ServiceMonitor for the container port that is named after the component's "scheme". */}}
{{- define "ebb.serviceMonitor" -}}
{{- if .root.Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ebb.serviceName" . }}
  {{- omit (include "ebb.metadata" . | fromYaml) "name" | toYaml | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "ebb.selector" . | nindent 4 }}
  ports:
  - {name: metrics, port: {{ .port }}, targetPort: {{ .scheme }}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "ebb.metadata" (dict "root" .root "name" .name "labels" .root.Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "ebb.selector" . | nindent 6 }}
  endpoints:
  - port: metrics
    scheme: {{ .scheme }}
    {{- with .root.Values.serviceMonitor.interval }}
    interval: {{ . }}
    {{- end }}
    {{- if eq .name "agent" }}
    relabelings:
    - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
    {{- end }}
    {{- if eq .scheme "https" }}
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    # The program signs its own certificate at each start.
    tlsConfig: {insecureSkipVerify: true}
    {{- end }}
{{- end }}
{{- end }}
