{{/* Not empty if the controller writes the status of ElasticQuotas. Values that are reused from an older release lack both keys. */}}
{{- define "ebb.controller.writesQuotas" -}}
{{- if and (.Values.scheduler.sharing).enabled (dig "elasticQuotas" true .Values.controller) }}true{{ end }}
{{- end }}

{{- define "ebb.controller.rules" -}}
{{- with .Values.controller -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
{{- if .podGroups }}
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [list, watch]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups/status]
  verbs: [patch]
{{- end }}
{{- if include "ebb.controller.writesQuotas" $ }}
- apiGroups: [scheduling.x-k8s.io]
  resources: [elasticquotas]
  verbs: [list, watch, patch]
- apiGroups: [scheduling.x-k8s.io]
  resources: [elasticquotas/status]
  verbs: [patch]
{{- end }}
{{- if .volcanoPodGroups }}
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [list, watch, update]
{{- end }}
{{- if .baselines }}
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [workload.katalyst.kubewharf.io]
  resources: [serviceprofiledescriptors]
  verbs: [list, watch, patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- range .workloadResources }}
{{- $parts := splitn "." 3 . }}
- apiGroups: [{{ quote $parts._2 }}]
  resources: [{{ quote $parts._0 }}]
  verbs: [list, watch]
{{- end }}
{{- if $.Values.protectionPolicy.enabled }}
- apiGroups: [ebb.sh]
  resources: [protections]
  resourceNames: [lending]
  verbs: [use]
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "ebb.controller.leaseRules" -}}
{{ include "ebb.leaseRules" (include "ebb.name" .) }}
# A new leader says so in an event.
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{- if .Values.controller.enabled }}
{{- $c := dict "root" $ "name" "controller" }}
{{ include "ebb.serviceAccount" $c }}
---
{{ include "ebb.role" (merge (dict "rules" (include "ebb.controller.rules" .)) $c) }}
---
{{ include "ebb.role" (merge (dict "suffix" "lease" "namespace" .Release.Namespace "rules" (include "ebb.controller.leaseRules" $c)) $c) }}
{{- end }}
