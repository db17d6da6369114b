{{- if .Values.admission.enabled }}
{{- $port := dig "server" "port" 21362 (.Values.config | default dict) | int }}
{{- .Files.Get "files/admission.yaml" | replace ":21362/" (printf ":%d/" $port) }}
{{- end }}
