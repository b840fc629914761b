{{/*
What the components share. Each helper takes a component: (dict "root" $ "name" "scheduler"),
where name is also its key in the values.
*/}}

{{- define "ebb.fullname" -}}
{{ ternary .Release.Name (printf "%s-ebb" .Release.Name) (contains "ebb" .Release.Name) | trunc 44 | trimSuffix "-" | trimSuffix "." }}
{{- end }}

{{- define "ebb.releaseLabels" -}}
app.kubernetes.io/name: ebb
app.kubernetes.io/instance: {{ quote .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "ebb.name" -}}
{{ include "ebb.fullname" .root }}-{{ .name }}
{{- end }}

{{- define "ebb.selector" -}}
app.kubernetes.io/name: ebb
app.kubernetes.io/instance: {{ quote .root.Release.Name }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "ebb.labels" -}}
{{ include "ebb.releaseLabels" .root }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{/* The metadata of a component's object. It may have more "labels", and an "ownNamespace" in place of the release's. */}}
{{- define "ebb.metadata" -}}
name: {{ include "ebb.name" . }}
namespace: {{ .ownNamespace | default .root.Release.Namespace | quote }}
labels:
  {{- include "ebb.labels" . | nindent 2 }}
  {{- range $key, $value := .labels }}
  {{- if not (hasKey (include "ebb.labels" $ | fromYaml) $key) }}
  {{ quote $key }}: {{ quote $value }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* A component's image values. One that names its own image does not inherit a digest. */}}
{{- define "ebb.imageValues" -}}
{{- $own := (index .root.Values .name).image | default dict }}
{{- $image := deepCopy .root.Values.image }}
{{- if or $own.repository $own.tag }}{{ $image = omit $image "digest" }}{{ end }}
{{- toYaml (mergeOverwrite $image $own) }}
{{- end }}

{{- define "ebb.image" -}}
{{- with include "ebb.imageValues" . | fromYaml }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.root.Chart.AppVersion | replace "+" "_" }}{{ end }}
{{- end }}
{{- end }}

{{/* A pod template's metadata. If the component has a "config", a change of it rolls the pods. */}}
{{- define "ebb.podMetadata" -}}
{{- $values := index .root.Values .name }}
{{- $annotations := deepCopy ($values.podAnnotations | default dict) }}
{{- with .config }}{{ $_ := set $annotations "checksum/config" (sha256sum .) }}{{ end -}}
labels:
  {{- merge (include "ebb.labels" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A pod's identity and placement. */}}
{{- define "ebb.podSpec" -}}
serviceAccountName: {{ include "ebb.name" . }}
{{- with (include "ebb.imageValues" . | fromYaml).pullSecrets }}
imagePullSecrets:
{{- range . }}
- name: {{ quote . }}
{{- end }}
{{- end }}
{{- range $key, $value := pick (index .root.Values .name) "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* ebb.podSpec for a Deployment: restricted Pod Security, and replicas on different nodes. */}}
{{- define "ebb.replicatedPodSpec" -}}
{{ include "ebb.podSpec" . }}
{{- if not (index .root.Values .name).topologySpreadConstraints }}
topologySpreadConstraints:
- topologyKey: kubernetes.io/hostname
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels:
      {{- include "ebb.selector" . | nindent 6 }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/*
A container's name, image, command line, environment, resources and confinement.
The component also gives its "program", and may give lists of "args" and "env", and "ignoresQoS".
*/}}
{{- define "ebb.container" -}}
{{- $values := index .root.Values .name -}}
name: {{ .name }}
image: {{ include "ebb.image" . | quote }}
{{- with (include "ebb.imageValues" . | fromYaml).pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
command: [{{ .program }}]
args:
{{- $common := append (ternary (include "ebb.qosFlags" .root | fromYamlArray) list (empty .ignoresQoS)) (printf "--v=%d" (int $values.logLevel)) }}
{{ concat (.args | default list) $common ($values.extraArgs | default list) | toYaml }}
{{- with concat (.env | default list) ($values.env | default list) }}
env:
{{ toYaml . }}
{{- end }}
{{- with $values.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "ebb.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ebb.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "ebb.selector" . | nindent 6 }}
{{- end }}
