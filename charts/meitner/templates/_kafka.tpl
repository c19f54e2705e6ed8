{{/* The controller's `env` for Kafka, the name of the `secret` that it mounts, and the `files` of that if the chart makes it. */}}
{{- define "meitner.kafka" -}}
{{- $kafka := .Values.kafka | default dict }}
{{- if $kafka.enabled }}
{{- $tls := dig "authentication" "tls" dict $kafka }}
{{- $sasl := dig "authentication" "sasl" dict $kafka }}
{{- $files := dict }}
{{- range $name := list "caCert" "userCert" "userKey" }}
{{- with and $tls.enabled (get $tls $name) }}
{{- $pem := ternary . ($.Files.Get .) (contains "-----BEGIN" .) }}
{{- $_ := set $files $name (required (printf "kafka.authentication.tls.%s must be PEM, or a file in the chart" $name) $pem) }}
{{- end }}
{{- end }}
{{- range $name := list "username" "password" }}
{{- with and $sasl.mechanism (get $sasl $name) }}{{ $_ := set $files $name (toString .) }}{{ end }}
{{- end }}
{{- $existing := dig "authentication" "existingSecret" "" $kafka }}
{{- $secret := $existing | default (ternary "" "meitner-kafka" (empty $files)) }}
{{- if and $sasl.mechanism (not $secret) }}{{ fail "kafka.authentication.sasl needs a username and a password" }}{{ end }}
{{- $grants := list }}
{{- range $namespace, $topics := $kafka.grants }}
{{- range $topics }}{{ $grants = append $grants (printf "%s=%s" $namespace .) }}{{ end }}
{{- end }}
secret: {{ $secret | toJson }}
files: {{ ternary $files dict (empty $existing) | toJson }}
env:
  MESSAGE_QUEUE_URL: {{ required "kafka.enabled needs kafka.brokers" $kafka.brokers | toJson }}
  MESSAGE_QUEUE_SECRETS: {{ ternary "" "/etc/kafka" (empty $secret) | toJson }}
  MESSAGE_QUEUE_SASL: {{ $sasl.mechanism | toJson }}
  TLS_ENABLED: {{ $tls.enabled | toJson }}
  INSECURE_SKIP_VERIFY: {{ $tls.insecureSkipVerify | toJson }}
  MEITNER_KAFKA_GRANTS: {{ join "," $grants | toJson }}
{{- else }}
env: {}
{{- end }}
{{- end }}
