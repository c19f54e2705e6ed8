{{- if .Capabilities.APIVersions.Has "flowcontrol.apiserver.k8s.io/v1" }}
# Or the API server would queue the leader's renewals behind its other requests.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ include "meitner.installation" . }}-lease
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: meitner-controller, namespace: {{ .Release.Namespace | quote }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ .Release.Namespace | quote }}]
{{- end }}
