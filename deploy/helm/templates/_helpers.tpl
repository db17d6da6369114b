{{/* The keys under server that a running server reloads. */}}
{{- define "authenticator.mappingKeys" -}}
mapRoles mapUsers mapGroups mapAccounts deny
{{- end -}}

{{/* The config file without its mappings. It ends within the section server. A change to it needs new pods. */}}
{{- define "authenticator.settings" -}}
{{- $message := "set clusterID to a name that no other cluster has, as in --set clusterID=prod.example.com" -}}
{{- $config := .Values.config | default dict -}}
{{- $settings := set (omit $config "server") "clusterID" (required $message .Values.clusterID) -}}
{{- $server := deepCopy ($config.server | default dict) -}}
{{- range include "authenticator.mappingKeys" . | splitList " " }}
  {{- $_ := unset $server . }}
{{- end }}
{{- if .Values.admission.enabled }}
  {{- $_ := set $server "admissionWebhook" "aws-iam-authenticator" }}
{{- end }}
{{- if .Values.monitoring.enabled }}
  {{- $_ := set $server "metricsAddress" ":21364" }}
{{- end }}
{{- toYaml $settings }}
server:
{{- with $server }}
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/*
The whole config file. A list of mappings that is given as text is copied as it stands, so
that the server sees the comments and repeated keys by which it knows a slip.
Nothing passes through tpl, which would take placeholders for Helm's own.
*/}}
{{- define "authenticator.config" -}}
{{- include "authenticator.settings" . }}
{{- range $key := include "authenticator.mappingKeys" . | splitList " " }}
  {{- with dig "server" $key "" ($.Values.config | default dict) }}
    {{- printf "%s:" $key | nindent 2 }}
    {{- kindIs "string" . | ternary . (toYaml .) | trimSuffix "\n" | nindent 4 }}
  {{- end }}
{{- end }}
{{- end -}}
