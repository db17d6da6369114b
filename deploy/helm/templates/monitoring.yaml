{{- if .Values.monitoring.enabled }}
{{- $monitor := .Files.Get "files/podmonitor.yaml" | fromYaml }}
{{- with .Values.monitoring.labels }}
  {{- $_ := set $monitor.metadata "labels" . }}
{{- end }}
{{- toYaml $monitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $monitor.metadata | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
