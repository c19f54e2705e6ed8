{{ include "meitner.deployment" (dict
  "root" . "role" "router" "replicas" .Values.router.replicas
  "ports" (dict "http" 8888 "peers" 8082)
  "env" (include "meitner.callsEnv" . | fromYaml)
) }}
---
apiVersion: v1
kind: Service
metadata:
  name: router
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  type: {{ .Values.routerServiceType }}
  selector: {{- include "meitner.selector" "router" | nindent 4 }}
  ports:
    - name: http
      port: 80
      targetPort: http
      {{- if and (eq .Values.routerServiceType "NodePort") .Values.routerPort }}
      nodePort: {{ .Values.routerPort }}
      {{- end }}
{{- if gt (int .Values.router.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: router
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "meitner.selector" "router" | nindent 6 }}
{{- end }}
