{{/* Most helpers take (list $ NAME), where NAME is a program or another part of the chart. */}}

{{/* The release "snug" has snugd and snug-agent; "blue" has blue-snugd and blue-snug-agent. */}}
{{- define "snug.name" -}}
{{- $release := (first .).Release.Name -}}
{{- if ne $release "snug" }}{{ $release | replace "." "-" | trunc 40 | trimSuffix "-" }}-{{ end }}{{ last . }}
{{- end }}

{{- define "snug.selector" -}}
app.kubernetes.io/name: {{ last . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{- define "snug.labels" -}}
{{- $ := first . -}}
{{ include "snug.selector" . }}
app.kubernetes.io/part-of: snug
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{- define "snug.namespace" -}}
{{- $ := first . -}}
{{ if eq (last .) "snug-agent" }}{{ include "snug.agentNamespace" $ }}{{ else }}{{ $.Release.Namespace }}{{ end }}
{{- end }}

{{- define "snug.clusterMetadata" -}}
name: {{ include "snug.name" . }}
labels: {{- include "snug.labels" . | nindent 2 }}
{{- end }}

{{- define "snug.metadata" -}}
namespace: {{ include "snug.namespace" . | quote }}
{{ include "snug.clusterMetadata" . }}
{{- end }}

{{/* The name in snugd's certificate. */}}
{{- define "snug.host" -}}
{{ include "snug.name" (list . "snugd") }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Not empty if snugd evicts pods itself. Beside the plugin, it does so only for gangs and claims. */}}
{{- define "snug.evicts" -}}
{{- if dig "evict" true .Values.snugd.config }}true{{ end }}
{{- end }}

{{/* Takes (list IMAGE DEFAULT_TAG). */}}
{{- define "snug.imageName" -}}
{{- $image := first . -}}
{{ $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default (last .) }}{{ end }}
{{- end }}

{{- define "snug.image" -}}
{{ include "snug.imageName" (list .Values.image .Chart.AppVersion) }}
{{- end }}

{{/* Takes (list $ PROGRAM ITS_VALUES CHECKSUM). A new checksum replaces the pods. */}}
{{- define "snug.podMetadata" -}}
{{- $own := index . 2 -}}
labels: {{- merge (include "snug.labels" (slice . 0 2) | fromYaml) $own.podLabels | toYaml | nindent 2 }}
{{- with merge (last . | empty | ternary dict (dict "snug.scheduler/checksum" (last .))) $own.podAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Which of the chart's classes a pod gets by default. Takes (list $ PROGRAM ITS_VALUES). */}}
{{- define "snug.priorityClass" -}}
{{ if and (eq (index . 1) "snug-agent") (ne (last .).mode "enforce") }}snug-non-preempting{{ else }}snug-critical{{ end }}
{{- end }}

{{/* What every pod has. Takes (list $ PROGRAM ITS_VALUES). */}}
{{- define "snug.podSpec" -}}
{{- $ := first . -}}
{{- $own := last . -}}
serviceAccountName: {{ include "snug.name" (slice . 0 2) }}
priorityClassName: {{ $own.priorityClassName | default (include "snug.name" (list $ (include "snug.priorityClass" .))) | quote }}
enableServiceLinks: false
{{- with $.Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key := list "nodeSelector" "affinity" "tolerations" }}
{{- with get $own $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* The same for a Deployment, whose pods meet the restricted standard and keep apart. */}}
{{- define "snug.replicaSpec" -}}
{{ include "snug.podSpec" . }}
securityContext:
  runAsNonRoot: true
  {{- with (first .).Values.userId }}
  runAsUser: {{ int64 . }}
  runAsGroup: {{ int64 . }}
  fsGroup: {{ int64 . }}
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  {{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "snug.selector" (slice $ 0 2) | nindent 8 }}
  {{- end }}
{{- end }}

{{/* Takes (list $ ITS_VALUES). */}}
{{- define "snug.restrictedContainer" -}}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
resources: {{- (last .).resources | default dict | toYaml | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
