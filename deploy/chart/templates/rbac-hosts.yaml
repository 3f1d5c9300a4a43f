{{- define "joiner.hostRules" }}
- {apiGroups: [joiner.dev], resources: [hostclasses], verbs: [get, list, watch, patch]}
- {apiGroups: [joiner.dev], resources: [hosts], verbs: [get, list, watch, update, patch]}
- {apiGroups: [joiner.dev], resources: [hosts/status, hostclasses/status], verbs: [update, patch]}
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [create, get, list, delete]}
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [update]}
- apiGroups: [certificates.k8s.io]
  resources: [signers]
  resourceNames: [kubernetes.io/kube-apiserver-client-kubelet, kubernetes.io/kubelet-serving]
  verbs: [approve]
{{- end }}

{{- define "joiner.hostSecretRules" }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ required "hosts.secretName is required" .Values.hosts.secretName | quote }}], verbs: [get]}
{{- end }}

{{- define "joiner.hostEndpointRules" }}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
{{- end }}

{{- define "joiner.hostSystemRules" }}
- {apiGroups: [apps], resources: [daemonsets], resourceNames: [kube-proxy], verbs: [get]}
{{- if .Values.hosts.bootstrapTokens }}
- {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
{{- end }}
{{- end }}

{{- if .Values.hosts.enabled }}
{{ include "joiner.grant" (dict "root" . "suffix" "-hosts" "cluster" true "rules" (include "joiner.hostRules" .)) }}
{{ include "joiner.grant" (dict "root" . "suffix" "-hosts-secret" "rules" (include "joiner.hostSecretRules" .)) }}
{{ include "joiner.grant" (dict "root" . "suffix" "-hosts-endpoints" "namespace" "default" "rules" (include "joiner.hostEndpointRules" .)) }}
{{ include "joiner.grant" (dict "root" . "suffix" "-hosts-system" "namespace" "kube-system" "rules" (include "joiner.hostSystemRules" .)) }}
{{- /* What the nodes themselves need: to ask for a certificate, to renew it, and to run kube-proxy with it. */}}
{{- range $purpose, $pair := dict "bootstrap" (list "system:bootstrappers:joiner" "system:node-bootstrapper") "renewal" (list "system:nodes" "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient") "proxy" (list "system:nodes" "system:node-proxier") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "joiner.metadata" (dict "root" $ "suffix" (print "-hosts-" $purpose) "cluster" true) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ last $pair | quote }}}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ first $pair | quote }}}
{{- end }}
{{- end }}
