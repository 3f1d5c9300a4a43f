{{- /*
Helm 4 applies a chart's crds folder over the definitions that a cluster has, which may be Karpenter's. So they are
rendered here, each only if it is absent. The next upgrade drops it from the release again, and the annotations keep
Helm and Argo CD from deleting it, and every node with it.
*/}}
{{- if .Values.crds.install }}
{{- range $_, $file := .Files.Glob "definitions/*.yaml" }}
{{- $crd := toString $file | trimPrefix "---" | fromYaml }}
{{- $present := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- range $crd.spec.versions }}
{{- $present = or $present ($.Capabilities.APIVersions.Has (printf "%s/%s/%s" $crd.spec.group .name $crd.spec.names.kind)) }}
{{- end }}
{{- if not $present }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := set $crd.metadata "annotations" (merge $keep ($crd.metadata.annotations | default dict)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
