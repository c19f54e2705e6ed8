{{- if dig "webhook" "enabled" false .Values.AsMap }}
{{- $installation := include "meitner.installation" . -}}
apiVersion: v1
kind: Service
metadata:
  name: webhook-service
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  # A lone console listens a moment before it is ready, and for as long as it drains.
  publishNotReadyAddresses: {{ not (include "meitner.consoleIsStateless" .) }}
  selector: {{- include "meitner.selector" "console" | nindent 4 }}
  ports: [{name: webhook, port: 443, targetPort: webhook}]
{{- $kinds := "environments, packages, functions, functionversions, functionaliases, httptriggers, timetriggers, kuberneteswatchtriggers, messagequeuetriggers, canaryconfigs" }}
{{- range list
  (list "Mutating" "mutate" (printf "[%s, packages/status]" $kinds))
  (list "Validating" "validate" (printf "[%s, fissiontenants, workflows, workflowruns]" $kinds))
}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ index . 0 }}WebhookConfiguration
metadata:
  name: {{ $installation }}
  labels: {{- include "meitner.labels" $ | nindent 4 }}
webhooks:
  - name: {{ index . 1 }}.meitner.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    failurePolicy: {{ $.Values.webhook.failurePolicy }}
    # The controller adds the caBundle.
    clientConfig:
      service: {namespace: {{ $.Release.Namespace }}, name: webhook-service, path: /{{ index . 1 }}}
    rules:
      - {apiGroups: [fission.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: {{ index . 2 }}}
    {{- with $.Values.webhook.namespaceSelector }}
    namespaceSelector: {{ toJson . }}
    {{- end }}
    # So that neither the platform nor a namespace's deletion ever waits for the webhook.
    matchConditions:
      - name: not-by-the-platform
        expression: >-
          !(request.userInfo.username in ['console', 'controller'].map(role,
          'system:serviceaccount:{{ $.Release.Namespace }}:meitner-' + role))
      - name: not-being-deleted
        expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
{{- end }}
{{- end }}
