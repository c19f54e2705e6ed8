{{- if ne (.Values.persistence.storageType | default "local") "local" }}
{{- fail "persistence.storageType: archives can be kept only on a volume" }}
{{- end }}
{{- $claim := .Values.persistence.existingClaim | default "meitner-console" }}
{{- $env := merge (include "meitner.quotaEnv" . | fromYaml) (include "meitner.callsEnv" . | fromYaml) (dict
  "MEITNER_DATA_DIR" "/var/lib/meitner"
  "MEITNER_DEMO_TOKENS" .Values.console.demoTokens
  "MEITNER_MAX_DEMO_TENANTS" .Values.console.maxDemoTenants
) }}
{{- include "meitner.deployment" (dict
  "root" . "role" "console" "replicas" 1 "ports" (dict "http" 8080 "internal" 8081) "env" $env
  "volume" (ternary (dict "persistentVolumeClaim" (dict "claimName" $claim)) (dict "emptyDir" dict) .Values.persistence.enabled)
) }}
---
apiVersion: v1
kind: Service
metadata:
  name: console
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  type: {{ .Values.serviceType }}
  selector: {{- include "meitner.selector" "console" | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: http}]
---
# For cells. It is apart from the console's Service so that it is never exposed with it.
apiVersion: v1
kind: Service
metadata:
  name: meitner-internal
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  # So that a cell finds the console as soon as it listens.
  publishNotReadyAddresses: true
  selector: {{- include "meitner.selector" "console" | nindent 4 }}
  ports: [{name: internal, port: 8081, targetPort: internal}]
{{- if and .Values.persistence.enabled (not .Values.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $claim }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
  annotations:
    # Tenants' objects outlive an uninstall, so the code that they name must too.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ ternary "" . (eq . "-") | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size }}
{{- end }}
{{- with .Values.console.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: console
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "meitner.labels" $ | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ .tlsSecretName }}}]
  {{- end }}
  rules:
    - host: {{ required "console.ingress.host is required" .host | quote }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: console, port: {name: http}}}}
{{- end }}
{{- end }}
