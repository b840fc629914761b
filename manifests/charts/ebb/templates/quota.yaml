{{- if and .Values.criticalPodsQuota.enabled (ne .Release.Namespace "kube-system") }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ include "ebb.fullname" . }}-critical-pods
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "ebb.releaseLabels" . | nindent 4 }}
spec:
  hard: {pods: 1G} # It is there to admit, not to limit.
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [system-cluster-critical, system-node-critical]
{{- end }}
