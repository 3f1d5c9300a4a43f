apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  values: {{ printf "%s %s %s %s" .Values.clusterName .Values.region .Values.vpcId .Values.serviceAccount.name | quote }}
