{{/* These helpers take a component, as in _component.tpl, with the further keys that each names. */}}

{{- define "ebb.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ebb.metadata" . | nindent 2 }}
{{- end }}

{{/*
Binds the component's ServiceAccount to the "role" that exists under that name: a Role
if there is a "namespace", else a ClusterRole. A "suffix" tells its bindings apart.
*/}}
{{- define "ebb.binding" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "ebb.rbacMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .role }}}
subjects:
- {kind: ServiceAccount, name: {{ include "ebb.name" . }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{/* A role with these "rules", as YAML, and its binding. "namespace" and "suffix" are as in ebb.binding. */}}
{{- define "ebb.role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRole" "Role" (empty .namespace) }}
metadata:
  {{- include "ebb.rbacMetadata" . | nindent 2 }}
rules:
{{ trim .rules }}
---
{{ include "ebb.binding" (merge (dict "role" (include "ebb.rbacMetadata" . | fromYaml).name) .) }}
{{- end }}

{{- define "ebb.rbacMetadata" -}}
name: {{ include "ebb.name" . }}{{ with .suffix }}-{{ . }}{{ end }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- include "ebb.labels" . | nindent 2 }}
{{- end }}

{{/* The rules for holding the lease with this name. A create cannot be limited by name. */}}
{{- define "ebb.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote . }}]
  verbs: [get, update]
{{- end }}
