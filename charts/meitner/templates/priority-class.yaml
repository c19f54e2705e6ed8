{{- if not .Values.cells.priorityClassName }}
# It ranks cells like pods with no class. It is there so that a ResourceQuota can count them and nothing else.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "meitner.installation" . }}-cells
  labels: {{- include "meitner.labels" . | nindent 4 }}
value: 0
description: The pods that Meitner runs for its tenants.
{{- end }}
