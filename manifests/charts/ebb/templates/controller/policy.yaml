{{- define "ebb.controller.policyRules" -}}
- {apiGroups: [""], apiVersions: [v1], resources: [pods/status], operations: [UPDATE]}
- {apiGroups: [scheduling.x-k8s.io], apiVersions: [v1alpha1], resources: [elasticquotas], operations: [UPDATE]}
{{- end }}

{{- define "ebb.controller.validations" -}}
- expression: |-
    request.resource.resource != 'pods' ||
    variables.new.status == variables.old.status &&
    {{ include "ebb.unchangedExcept" (list "metadata" "annotations" "managedFields") }} &&
    {{ include "ebb.unchangedExcept" (list "metadata.?annotations" "spd.katalyst.kubewharf.io/name") }}
  message: ebb-controller may change nothing of a pod but the annotation spd.katalyst.kubewharf.io/name
  reason: Forbidden
- expression: |-
    request.resource.resource != 'elasticquotas' ||
    variables.new.?spec == variables.old.?spec &&
    {{ include "ebb.unchangedExcept" (list "metadata" "annotations" "managedFields") }} &&
    {{ include "ebb.unchangedExcept" (list "metadata.?annotations" "ebb.sh/last-valid-min") }}
  message: ebb-controller may change nothing of an ElasticQuota but its status and the annotation ebb.sh/last-valid-min
  reason: Forbidden
{{- end }}

{{- if and .Values.controller.enabled (or .Values.controller.baselines (include "ebb.controller.writesQuotas" .)) (include "ebb.hasValidatingPolicies" .) }}
{{ include "ebb.confinement" (dict "root" $ "name" "controller"
  "rules" (include "ebb.controller.policyRules" .) "validations" (include "ebb.controller.validations" .)) }}
{{- end }}
