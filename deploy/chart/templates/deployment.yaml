{{- $controller := .Values.controller }}
{{- $image := include "joiner.image" . }}
{{- $placement := pick .Values "affinity" "topologySpreadConstraints" | deepCopy }}
{{- include "joiner.selectOwnPods" (dict "root" $ "terms" $placement.topologySpreadConstraints) }}
{{- range $_, $rules := omit ($placement.affinity | default dict) "nodeAffinity" }}
{{- range $rules }}{{ include "joiner.selectOwnPods" (dict "root" $ "terms" .) }}{{ end }}
{{- end }}
{{- $confinement := dict }}
{{- range $field, $value := $controller.securityContext }}
{{- /* Karpenter's values hold empty profiles, which the API server refuses. */}}
{{- if or $value (not (kindIs "map" $value)) }}{{ $_ := set $confinement $field $value }}{{ end }}
{{- end }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := $controller.extraVolumeMounts | default list }}
{{- /* Host keys are parsed from a temporary file, and the root file system is read-only. */}}
{{- $needsScratch := .Values.hosts.enabled }}
{{- range $mounts }}{{ if eq (clean .mountPath) "/tmp" }}{{ $needsScratch = false }}{{ end }}{{ end }}
{{- if $needsScratch }}
{{- $volumes = append $volumes (dict "name" "joiner-scratch" "emptyDir" (dict)) }}
{{- $mounts = append $mounts (dict "name" "joiner-scratch" "mountPath" "/tmp") }}
{{- end }}
{{- $passed := pick .Values "nodeSelector" "tolerations" "priorityClassName" "schedulerName" "hostNetwork" "dnsPolicy" "dnsConfig" "imagePullSecrets" "initContainers" "terminationGracePeriodSeconds" -}}
apiVersion: apps/v1
kind: Deployment
{{ include "joiner.metadata" (dict "root" .) }}
spec:
  replicas: {{ .Values.replicas }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  {{- with .Values.strategy }}
  strategy:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "joiner.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "joiner.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "joiner.serviceAccount" . | quote }}
      enableServiceLinks: false
      {{- range $field, $value := merge (dict "securityContext" .Values.podSecurityContext "volumes" $volumes) $placement $passed }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: {{ $controller.containerName | quote }}
          image: {{ $image | default (print "joiner:" .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ empty $image | ternary "Never" .Values.imagePullPolicy }}
          args: [run]
          env:
            {{- range $name, $value := include "joiner.env" . | fromYaml }}
            - name: {{ $name }}
              value: {{ toString $value | quote }}
            {{- end }}
            - name: MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- with $controller.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http-metrics, containerPort: {{ $controller.metrics.port }}}
            - {name: http, containerPort: {{ $controller.healthProbe.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            {{- $controller.resources | default (dict "requests" (dict "cpu" "500m" "memory" "1Gi")) | toYaml | nindent 12 }}
          {{- range $field, $value := dict "securityContext" $confinement "envFrom" $controller.envFrom "volumeMounts" $mounts }}
          {{- if $value }}
          {{- dict $field $value | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
        {{- with $controller.sidecarContainer }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
