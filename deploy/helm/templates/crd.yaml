{{- if .Values.crd.enabled }}
{{- $crd := .Files.Get "files/iamidentitymapping.yaml" | fromYaml }}
{{- /* Deleting the definition would delete every mapping with it. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- toYaml $crd }}
{{- end }}
