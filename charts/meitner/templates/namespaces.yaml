{{- if .Values.createNamespace }}
{{- range list .Values.functionNamespace .Values.builderNamespace | compact | uniq }}
{{- if and (ne . $.Release.Namespace) (not (lookup "v1" "Namespace" "" .)) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ . }}
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
{{- end }}
{{- end }}
