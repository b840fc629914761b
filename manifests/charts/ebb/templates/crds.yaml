{{- /*
These CRDs are shared with other projects, so one that this release did not create is
left out. They are not in crds/, which Helm 4 applies over a CRD that exists.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $existing := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- if include "ebb.mayManage" (dict "root" $ "existing" $existing) }}
---
{{ dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) | merge $crd | toYaml }}
{{- end }}
{{- end }}
{{- end }}
