{{- define "meitner.labels" -}}
app.kubernetes.io/name: meitner
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes the role's name. */}}
{{- define "meitner.selector" -}}
app.kubernetes.io/name: meitner
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* What the names of cluster-wide objects start with. */}}
{{- define "meitner.installation" -}}
{{ ternary .Release.Name (printf "%s-meitner" .Release.Name) (contains "meitner" .Release.Name) }}
{{- end }}

{{/* Takes the root and an image's name. */}}
{{- define "meitner.image" -}}
{{- $ := first . -}}
{{ list $.Values.repository (last .) | compact | join "/" }}:{{ $.Values.imageTag | default $.Chart.AppVersion }}
{{- end }}

{{/* The namespaces that are tenants with no label, separated by commas. */}}
{{- define "meitner.listed" -}}
{{ prepend (.Values.additionalFissionNamespaces | default list) .Values.defaultNamespace | compact | join "," | default "default" }}
{{- end }}

{{- define "meitner.callsEnv" -}}
MEITNER_IDLE_TIMEOUT: {{ .Values.calls.idleTimeout | toJson }}
MEITNER_MAX_BODY: {{ .Values.calls.maxBody | toJson }}
{{- end }}

{{- define "meitner.quotaEnv" -}}
{{- with .Values.tenants.quota -}}
QUOTA_FUNCTIONS: {{ .functions | toJson }}
QUOTA_PACKAGES: {{ .packages | toJson }}
QUOTA_HTTPTRIGGERS: {{ .httpTriggers | toJson }}
QUOTA_PODS: {{ .pods | toJson }}
QUOTA_REQ_CPU: {{ .requests.cpu | toJson }}
QUOTA_REQ_MEM: {{ .requests.memory | toJson }}
QUOTA_LIM_CPU: {{ .limits.cpu | toJson }}
QUOTA_LIM_MEM: {{ .limits.memory | toJson }}
{{- end }}
{{- end }}
