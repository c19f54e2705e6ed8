apiVersion: v1
kind: Service
metadata:
  name: meitner-admin
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "meitner.labels" . | nindent 4 }}
    app.kubernetes.io/component: admin
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: meitner
  ports: [{name: admin, port: 9090, targetPort: admin}]
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: meitner
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (include "meitner.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "meitner.selector" "admin" | nindent 6 }}
  endpoints: [{port: admin, path: /metrics}]
{{- end }}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: meitner
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (include "meitner.labels" . | fromYaml) .Values.podMonitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: meitner
  podMetricsEndpoints: [{port: admin, path: /metrics}]
{{- end }}
