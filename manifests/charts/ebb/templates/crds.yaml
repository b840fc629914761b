{{- /*
These CRDs are shared with other projects, so one that this release did not create is
left out. They are not in crds/, which Helm 4 applies over a CRD that exists.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $existing := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := dig "metadata" "annotations" dict $existing }}
{{- $ours := and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- if or (not $existing) $ours }}
---
{{ dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) | merge $crd | toYaml }}
{{- end }}
{{- end }}
{{- end }}
