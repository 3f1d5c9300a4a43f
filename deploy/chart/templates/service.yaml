apiVersion: v1
kind: Service
{{ include "joiner.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  selector:
    {{- include "joiner.selector" . | nindent 4 }}
  ports:
    - {name: http-metrics, port: {{ .Values.controller.metrics.port }}, targetPort: http-metrics}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "joiner.metadata" (dict "root" $ "labels" .additionalLabels) }}
spec:
  selector:
    matchLabels:
      {{- include "joiner.selector" $ | nindent 6 }}
  {{- with .sampleLimit }}
  sampleLimit: {{ int . }}
  {{- end }}
  endpoints:
    {{- list (merge (dict) .endpointConfig (pick . "relabelings" "metricRelabelings") (dict "port" "http-metrics" "path" "/metrics")) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
