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

{{/* Not empty with PostgreSQL and S3. The console then keeps nothing itself, so several can run at once. */}}
{{- define "meitner.consoleIsStateless" -}}
{{- $ledger := .Values.ledger | default dict }}
{{- if and (or $ledger.url $ledger.existingSecret) (eq (toString .Values.persistence.storageType) "s3") }}true{{ end }}
{{- end }}

{{- define "meitner.callsEnv" -}}
MEITNER_IDLE_TIMEOUT: {{ .Values.calls.idleTimeout | toJson }}
MEITNER_KEEP_ALIVE: {{ dig "calls" "keepAlive" "" .Values.AsMap | toJson }}
MEITNER_MAX_BODY: {{ .Values.calls.maxBody | toJson }}
{{- with .Values.trustedProxies }}
MEITNER_TRUSTED_PROXIES: {{ join "," . | quote }}
{{- end }}
MEITNER_MAX_CALLS: {{ .Values.calls.maxInFlight | toJson }}
{{- with .Values.functionDomain }}
{{- $hasTls := and (dig "functionIngress" "tlsSecretName" "" $.Values.AsMap) (not (contains "://" .)) }}
MEITNER_FUNCTION_DOMAIN: {{ print (ternary "https://" "" (not (empty $hasTls))) . | toJson }}
{{- end }}
{{- end }}

{{/* What the console and the controller both need to know of code. */}}
{{- define "meitner.codeEnv" -}}
MEITNER_MAX_ARCHIVE: {{ dig "archives" "maxSize" "" .Values.AsMap | toJson }}
MEITNER_MAX_UNPACKED: {{ dig "archives" "maxUnpacked" "" .Values.AsMap | toJson }}
MEITNER_CA_CERTIFICATES: {{ .Values.caCertificates | toJson }}
{{- end }}

{{- define "meitner.quotaEnv" -}}
{{- with .Values.tenants.quota -}}
QUOTA_FUNCTIONS: {{ .functions | toJson }}
QUOTA_PACKAGES: {{ .packages | toJson }}
QUOTA_HTTPTRIGGERS: {{ .httpTriggers | toJson }}
QUOTA_TIMETRIGGERS: {{ .timeTriggers | toJson }}
QUOTA_SECRETS: {{ .secrets | toJson }}
QUOTA_TOKENS: {{ .tokens | toJson }}
QUOTA_OTHER_OBJECTS: {{ .otherObjects | toJson }}
QUOTA_STORAGE: {{ .storage | toJson }}
QUOTA_LOGS: {{ .logs | default "16Mi" | toJson }}
QUOTA_STATE: {{ .state | default "256Mi" | toJson }}
QUOTA_VOLUMES: {{ dig "volumes" "2Gi" . | toJson }}
QUOTA_PODS: {{ .pods | toJson }}
QUOTA_REQ_CPU: {{ .requests.cpu | toJson }}
QUOTA_REQ_MEM: {{ .requests.memory | toJson }}
QUOTA_LIM_CPU: {{ .limits.cpu | toJson }}
QUOTA_LIM_MEM: {{ .limits.memory | toJson }}
{{- end }}
{{- end }}

{{/* Takes the root and a map of images' names by language. */}}
{{- define "meitner.images" -}}
{{- range $language, $image := last . }}
{{ $language }}: {{ include "meitner.image" (list (first $) $image) | quote }}
{{- end }}
{{- end }}

{{/* Each version of a language with its images, the default ones first. */}}
{{- define "meitner.versions" -}}
{{- range $language, $version := .Values.languageVersions }}
- language: {{ $language }}
  version: {{ $version | toString | quote }}
  image: {{ include "meitner.image" (list $ (get $.Values.runtimeImages $language)) | quote }}
  builderImage: {{ include "meitner.image" (list $ (get $.Values.builderImages $language)) | quote }}
{{- end }}
{{- range .Values.otherLanguageVersions }}
- language: {{ required "otherLanguageVersions needs a language" .language }}
  version: {{ required "otherLanguageVersions needs a version" .version | toString | quote }}
  image: {{ required "otherLanguageVersions needs an image" .image | quote }}
  builderImage: {{ required "otherLanguageVersions needs a builderImage" .builderImage | quote }}
{{- end }}
{{- end }}

{{/* The variables of a policy about a namespace's labels and annotations. */}}
{{- define "meitner.marks" -}}
- {name: old, expression: "oldObject.metadata.?labels.orValue({})"}
- {name: new, expression: "object.metadata.?labels.orValue({})"}
- {name: oldNotes, expression: "oldObject.metadata.?annotations.orValue({})"}
- {name: newNotes, expression: "object.metadata.?annotations.orValue({})"}
{{- end }}

{{/* The Secret with the token for tenants' metrics, if anything scrapes with one. */}}
{{- define "meitner.metricsSecret" -}}
{{- $metrics := .Values.metrics | default dict }}
{{- if $metrics.existingSecret }}{{ $metrics.existingSecret }}
{{- else if or $metrics.token .Values.serviceMonitor.enabled .Values.podMonitor.enabled }}meitner-metrics
{{- end }}
{{- end }}

{{- define "meitner.keySecret" -}}
{{ .Values.keys.existingSecret | default "meitner-keys" }}
{{- end }}

{{/* The Secrets that the chart makes, each with its entries. An entry that is empty here is the controller's to fill. */}}
{{- define "meitner.ownSecrets" -}}
{{- $metrics := .Values.metrics | default dict }}
{{- $login := .Values.authentication | default dict }}
{{- if not .Values.keys.existingSecret }}
meitner-keys: {key: ""}
{{- end }}
{{- if and (include "meitner.metricsSecret" .) (not $metrics.existingSecret) }}
meitner-metrics: {token: {{ $metrics.token | default "" | toString | toJson }}}
{{- end }}
{{- if $login.enabled }}
router:
  username: {{ $login.authUsername | default "admin" | toString | toJson }}
  password: ""
  jwtSigningKey: {{ $login.jwtSigningKey | default "" | toString | toJson }}
{{- end }}
{{- end }}
