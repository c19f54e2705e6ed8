{{- with (include "meitner.kafka" . | fromYaml).files }}
apiVersion: v1
kind: Secret
metadata:
  name: meitner-kafka
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "meitner.labels" $ | nindent 4 }}
stringData: {{ toJson . }}
{{- end }}
