{{- /*
Not in crds/, which Helm never upgrades and which Helm 4 fails to install over Fission's. A CRD that is not this release's
own is used as it is. None is ever deleted, because that would delete every tenant's objects.
*/}}
{{- if .Values.crds.install }}
{{- range .Files.Get "crds.yaml" | splitList "\n---\n" | rest }}
{{- $crd := fromYaml . }}
{{- $existing := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $marks := dig "metadata" "annotations" dict $existing }}
{{- $isOwn := and (eq (get $marks "meta.helm.sh/release-name") $.Release.Name) (eq (get $marks "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- if or $isOwn (not $existing) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
