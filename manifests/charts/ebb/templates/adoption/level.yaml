{{- $component := dict "root" $ "name" "level" }}
{{- if and .Values.adoption.validatingPolicy.enabled (include "ebb.hasValidatingPolicies" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "ebb.adoption.metadata" $component | nindent 2 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    # A write of the status can change annotations too.
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE]}
  matchConditions:
  - name: level-annotation-changes
    expression: |-
      {{ include "ebb.adoption.levelKeys" . }}.exists(key,
        object.metadata.?annotations[key] != oldObject.metadata.?annotations[key])
  variables:
  - name: selectors
    expression: |-
      {{ include "ebb.adoption.selectors" . }}
  {{- include "ebb.adoption.levelVariables" (dict "name" "before" "pod" "oldObject") | nindent 2 }}
  {{- include "ebb.adoption.levelVariables" (dict "name" "after" "pod" "object") | nindent 2 }}
  validations:
  # A pod with no readable level may be mended while it waits. Once bound it counts as shared_cores.
  - expression: |-
      variables.after == variables.before || variables.before in ['invalid', 'conflicting'] &&
        (oldObject.spec.?nodeName.orValue('') == '' || variables.after == 'shared_cores')
    messageExpression: |-
      'the QoS level of a pod cannot change, here from ' + variables.before + ' to ' + variables.after +
      ': set the level in its template, and replace the pod'
---
{{ include "ebb.adoption.validatingBinding" (merge (dict "action" "Deny") $component) }}
{{- end }}
