{{/* Not empty if the cluster serves ValidatingAdmissionPolicy. A vendor's version need not be valid SemVer. */}}
{{- define "ebb.hasValidatingPolicies" -}}
{{- if semverCompare ">=1.30" (regexFind "[0-9]+\\.[0-9]+" .Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}
