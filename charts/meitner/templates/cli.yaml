{{- with dig "cli" "groups" list .Values.AsMap }}
# How `meitner` reaches the console with a kubeconfig. This port serves only a namespace's archives, calls, logs and
# plans for deploys, and only to someone who has shown that they can create Packages there.
apiVersion: v1
kind: Service
metadata:
  name: meitner-cli
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "meitner.labels" $ | nindent 4 }}
spec:
  selector: {{- include "meitner.selector" "console" | nindent 4 }}
  ports: [{port: 80, targetPort: passes}]
{{- range $kind := list "ClusterRole" "Role" }}
{{- $namespace := ternary $.Release.Namespace "" (eq $kind "Role") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: meitner-cli
  labels: {{- include "meitner.labels" $ | nindent 4 }}
{{- if $namespace }}
  namespace: {{ $namespace }}
rules: [{apiGroups: [""], resources: [services/proxy], resourceNames: [meitner-cli], verbs: [get, create, update, delete]}]
{{- else }}
  # It only lets itself be read, which tells where that Service is.
  annotations: {meitner.io/namespace: {{ quote $.Release.Namespace }}}
rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [meitner-cli], verbs: [get]}]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: meitner-cli
  {{- with $namespace }}
  namespace: {{ . }}
  {{- end }}
  labels: {{- include "meitner.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: meitner-cli}
subjects:
  {{- range $.Values.cli.groups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- end }}
