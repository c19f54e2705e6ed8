{{- if not .Values.keys.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: meitner-keys
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
data:
  key: {{ dig "data" "key" (randAlphaNum 64 | b64enc) (lookup "v1" "Secret" .Release.Namespace "meitner-keys") }}
{{- end }}
