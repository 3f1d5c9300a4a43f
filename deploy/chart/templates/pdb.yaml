{{- with .Values.podDisruptionBudget -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "joiner.metadata" (dict "root" $ "name" .name) }}
spec:
  {{- pick . (hasKey . "minAvailable" | ternary "minAvailable" "maxUnavailable") | toYaml | nindent 2 }}
  selector:
    matchLabels:
      {{- include "joiner.selector" $ | nindent 6 }}
{{- end }}
