{{- $metrics := .Values.metrics | default dict }}
{{- if and (include "meitner.metricsSecret" .) (not $metrics.existingSecret) }}
{{- $kept := dig "data" "token" "" (lookup "v1" "Secret" .Release.Namespace "meitner-metrics") }}
apiVersion: v1
kind: Secret
metadata:
  name: meitner-metrics
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
data:
  token: {{ $metrics.token | default "" | toString | b64enc | default $kept | default (randAlphaNum 48 | b64enc) }}
{{- end }}
