{{- if .Values.scheduler.enabled }}
{{- $c := dict "root" $ "name" "scheduler" }}
{{- $lease := (include "ebb.scheduler.config" . | fromYaml).leaderElection }}
{{ include "ebb.serviceAccount" $c }}
---
{{ include "ebb.binding" (merge (dict "suffix" "base" "role" "system:kube-scheduler") $c) }}
---
{{ include "ebb.binding" (merge (dict "suffix" "volumes" "role" "system:volume-scheduler") $c) }}
---
{{ include "ebb.binding" (merge (dict "suffix" "authentication" "role" "extension-apiserver-authentication-reader" "namespace" "kube-system") $c) }}
---
{{ include "ebb.role" (merge (dict "rules" (.Files.Get "files/scheduler-rules.yaml")) $c) }}
---
{{ include "ebb.role" (merge (dict "suffix" "lease" "namespace" $lease.resourceNamespace "rules" (include "ebb.leaseRules" $lease.resourceName)) $c) }}
{{- end }}
