{{- define "joiner.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "joiner.fullname" -}}
{{- $name := include "joiner.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "joiner.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "joiner.fullname" .) }}
{{- end }}

{{- define "joiner.selector" -}}
app.kubernetes.io/name: {{ include "joiner.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* An object's metadata. Takes root, and optionally name, suffix, namespace or cluster, labels and annotations. */}}
{{- define "joiner.metadata" -}}
{{- $root := .root }}
{{- $standard := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service -}}
metadata:
  name: {{ .name | default (print (include "joiner.fullname" $root) (.suffix | default "")) | quote }}
  {{- if not .cluster }}
  namespace: {{ .namespace | default $root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- merge (include "joiner.selector" $root | fromYaml) (.labels | default dict) ($root.Values.additionalLabels | default dict) $standard | toYaml | nindent 4 }}
  {{- with merge (dict) (.annotations | default dict) ($root.Values.additionalAnnotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* A Role, or with cluster a ClusterRole, bound to the controller. Takes what joiner.metadata takes, and rules as YAML. */}}
{{- define "joiner.grant" -}}
{{- $kind := .cluster | default false | ternary "ClusterRole" "Role" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "joiner.metadata" . }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "joiner.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ print (include "joiner.fullname" .root) (.suffix | default "") | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "joiner.serviceAccount" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* The image, or nothing if none is named. Karpenter's own, left in its values file, does not count. */}}
{{- define "joiner.image" -}}
{{- with .Values.controller.image }}
{{- if kindIs "string" . }}
{{- if not (contains "karpenter/controller" .) }}{{ . }}{{ end }}
{{- else if and .repository (not (hasSuffix "karpenter/controller" .repository)) }}
{{- .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Gives each term of a list that has no labelSelector the one for Joiner's pods. Takes root and terms. */}}
{{- define "joiner.selectOwnPods" -}}
{{- range .terms }}
{{- $term := .podAffinityTerm | default . }}
{{- if not $term.labelSelector }}
{{- $_ := set $term "labelSelector" (dict "matchLabels" (include "joiner.selector" $.root | fromYaml)) }}
{{- end }}
{{- end }}
{{- end }}
