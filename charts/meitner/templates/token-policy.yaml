{{- /*
A pod's Secrets are checked when it is made, but the kubelet hands over whatever has their names later. So while a cell or
its Deployment names a Secret, no service account's token can take that name.
*/}}
{{- if and .Values.admissionPolicy.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- range list
  (dict "name" "cells" "apiVersion" "v1" "kind" "Pod" "label" "meitner.io/cell" "spec" "params.spec")
  (dict "name" "deployments" "apiVersion" "apps/v1" "kind" "Deployment" "label" "meitner.io/workload-of" "spec" "params.spec.template.spec")
}}
{{- $name := printf "%s-secrets-of-%s" (include "meitner.installation" $) .name }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "meitner.labels" $ | nindent 4 }}
spec:
  # Or nobody could create any Secret while an API server is still listing these.
  failurePolicy: Ignore
  paramKind: {apiVersion: {{ .apiVersion }}, kind: {{ .kind }}}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: ["*"], resources: [secrets], operations: [CREATE]}]
  matchConditions:
    - name: an-accounts-token
      expression: object.?type.orValue('') == 'kubernetes.io/service-account-token'
  variables:
    - {name: name, expression: object.metadata.name}
    - {name: pod, expression: "dyn({{ .spec }})"}
    - name: isMounted
      expression: >-
        variables.pod.?volumes.orValue([]).exists(volume, volume.?secret.?secretName.orValue('') == variables.name ||
        volume.?projected.?sources.orValue([]).exists(source, source.?secret.?name.orValue('') == variables.name))
    - name: isInVariables
      expression: >-
        [variables.pod.containers, variables.pod.?initContainers.orValue([])].exists(containers, containers.exists(container,
        container.?envFrom.orValue([]).exists(source, source.?secretRef.?name.orValue('') == variables.name) ||
        container.?env.orValue([]).exists(entry, entry.?valueFrom.?secretKeyRef.?name.orValue('') == variables.name)))
  validations:
    - reason: Forbidden
      message: a function is given the Secret of this name, so a service account's token must have another
      expression: "!variables.isMounted && !variables.isInVariables"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "meitner.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  # Each of them in the Secret's own namespace.
  paramRef:
    selector: {matchExpressions: [{key: {{ .label }}, operator: Exists}]}
    parameterNotFoundAction: Allow
{{- end }}
{{- end }}
