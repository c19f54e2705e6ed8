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
  endpoints:
    - {port: admin, path: /metrics, authorization: {credentials: {name: {{ include "meitner.metricsSecret" . }}, key: token}}}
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
  podMetricsEndpoints:
    - {port: admin, path: /metrics, authorization: {credentials: {name: {{ include "meitner.metricsSecret" . }}, key: token}}}
{{- end }}
{{- with .Values.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: meitner
  namespace: {{ $.Release.Namespace }}
  labels: {{ merge (include "meitner.labels" $ | fromYaml) (.labels | default dict) | toJson }}
spec:
  groups:
    {{- $disabled := .disabled | default list }}
    {{- range ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
    - name: {{ .name }}
      rules:
        {{- range .rules }}
        {{- if not (has .alert $disabled) }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- with .Values.grafanaDashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: meitner-dashboard
  namespace: {{ .namespace | default $.Release.Namespace }}
  labels: {{ merge (include "meitner.labels" $ | fromYaml) (.labels | default (dict "grafana_dashboard" "1")) | toJson }}
data:
  meitner.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
