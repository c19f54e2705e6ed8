{{/* The rights of each role, by the name of the ClusterRole or Role that holds them. The router can read no tenant's Secret, and the others only through a binding in that tenant. */}}

{{- define "meitner.rules.router" }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [fission.io]
  resources: [environments, packages, functions, functionversions, functionaliases, httptriggers, messagequeuetriggers]
  verbs: [list, watch]
{{- end }}

{{- define "meitner.rules.console" }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch, create, update]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
- apiGroups: [fission.io]
  resources: [environments, packages, functions, functionversions, functionaliases, httptriggers, timetriggers, messagequeuetriggers]
  verbs: [get, list, watch]
- apiGroups: [fission.io]
  resources: [fissiontenants]
  verbs: [list, watch]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end }}

{{- define "meitner.rules.controller" }}
{{- $installation := include "meitner.installation" . }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch]
- apiGroups: [fission.io]
  resources: [messagequeuetriggers]
  verbs: [list, watch]
# It can grant `get` on packages only because it holds that.
- apiGroups: [fission.io]
  resources: [environments, packages, functions, functionversions, functionaliases, httptriggers, timetriggers]
  verbs: [get, list, watch]
- apiGroups: [fission.io]
  resources: [kuberneteswatchtriggers, messagequeuetriggers, canaryconfigs]
  verbs: [get, list, watch]
- apiGroups: [fission.io]
  resources: [fissiontenants]
  verbs: [list, watch]
- apiGroups: [fission.io]
  resources: [fissiontenants/status]
  verbs: [patch]
# To put the webhook's certificate there; the admission policy allows nothing else.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [{{ $installation }}]
  verbs: {{ ternary "[get, list, watch, patch]" "[list, watch]" (dig "webhook" "enabled" false .Values.AsMap) }}
{{- $accounts := list "fission-fetcher" "fission-builder" }}
{{- range list
  (list "" "serviceaccounts" $accounts)
  (list "" "resourcequotas" (list "meitner" "meitner-cells"))
  (list "" "limitranges" (list "meitner"))
  (list "networking.k8s.io" "networkpolicies" (list "meitner-ingress" "meitner-egress" "meitner-connectors"))
  (list "rbac.authorization.k8s.io" "roles" $accounts)
  (list "rbac.authorization.k8s.io" "rolebindings" (concat $accounts (list "meitner-controller" "meitner-console")))
}}
# RBAC cannot hold `create` to names; the admission policy does.
- apiGroups: [{{ index . 0 | quote }}]
  resources: [{{ index . 1 }}]
  verbs: [create]
- apiGroups: [{{ index . 0 | quote }}]
  resources: [{{ index . 1 }}]
  resourceNames: {{ index . 2 | toJson }}
  verbs: [get, list, watch, update, delete]
{{- end }}
- apiGroups: [""]
  resources: [resourcequotas/status]
  resourceNames: [meitner]
  verbs: [patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles]
  resourceNames: {{ toJson $accounts }}
  verbs: [bind]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [{{ $installation }}-controller-in-tenant, {{ $installation }}-console-in-tenant, {{ $installation }}-console-mounts]
  verbs: [bind]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [{{ $installation }}]
  verbs: [get]
{{- end }}

{{/* Bound by the controller, in each tenant's namespace. */}}
{{- define "meitner.rules.controller-in-tenant" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [create, patch, delete]
# What tenants' own images print.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# Whoever can make a pod can read these anyway.
- apiGroups: [""]
  resources: [configmaps, persistentvolumeclaims]
  verbs: [get]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch]
{{- range $group, $kinds := dict "" "services" "apps" "deployments" "autoscaling" "horizontalpodautoscalers" "keda.sh" "scaledobjects, triggerauthentications" }}
- apiGroups: [{{ quote $group }}]
  resources: [{{ $kinds }}]
  verbs: [get, create, patch, delete]
{{- end }}
- apiGroups: [apps]
  resources: [deployments/scale]
  verbs: [get, patch]
- apiGroups: [fission.io]
  resources: [packages]
  verbs: [update]
- apiGroups: [fission.io]
  resources:
    {{- range list "environments" "packages" "functions" "functionversions" "functionaliases" "httptriggers" "timetriggers" "kuberneteswatchtriggers" "messagequeuetriggers" "canaryconfigs" }}
    - {{ . }}/status
    {{- end }}
  verbs: [patch]
# To split an Environment's cells where there is no Landlock.
- apiGroups: [fission.io]
  resources: [environments]
  verbs: [update]
# For canaries.
- apiGroups: [fission.io]
  resources: [httptriggers, canaryconfigs]
  verbs: [update]
# For watch triggers.
- apiGroups: [""]
  resources: [pods, services, replicationcontrollers]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
{{- end }}

{{/* Likewise, in the namespaces that the console made. */}}
{{- define "meitner.rules.console-in-tenant" }}
- apiGroups: [fission.io]
  resources: [environments, packages, functions, functionversions, functionaliases, httptriggers, timetriggers, kuberneteswatchtriggers, messagequeuetriggers, canaryconfigs]
  verbs: [get, list, create, update, delete]
- apiGroups: [fission.io]
  resources: [packages/status, canaryconfigs/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [secrets, configmaps, persistentvolumeclaims]
  verbs: [get, list, create, update, delete]
# For the operator to delete the tenant. A RoleBinding grants it for its own namespace alone.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [delete]
{{- end }}

{{/* Likewise, in all other tenants' namespaces. The console hands cells those that their functions name. */}}
{{- define "meitner.rules.console-mounts" }}
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get]
# Those with the platform's label are the tenant's volumes.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list]
# For the operator to delete the tenant.
- apiGroups: [fission.io]
  resources: [environments, packages, functions, functionversions, functionaliases, httptriggers, timetriggers, kuberneteswatchtriggers, messagequeuetriggers, canaryconfigs]
  verbs: [list, delete]
- apiGroups: [fission.io]
  resources: [functionversions]
  verbs: [create, update]
# To complete the deploys that users have staged on these.
- apiGroups: [fission.io]
  resources: [functions, httptriggers]
  verbs: [update]
{{- end }}

{{/* In the platform's own namespace. */}}
{{- define "meitner.rules.lease" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [meitner-controller]
  verbs: {{ ternary "[get, update]" "[get]" (eq . "controller") }}
{{- if eq . "console" }}
# The installation's id. The chart does not own it, so that it outlives an uninstall as the data does.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [meitner-installation]
  verbs: [get, update]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
{{- end }}
{{- if eq . "controller" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [gateway.networking.k8s.io]
  resources: [listenersets]
  verbs: [get, create, patch, delete]
{{- end }}
{{- end }}

{{/* Likewise, the platform's own Secrets. Takes the root and the role. */}}
{{- define "meitner.rules.secrets" }}
{{- $ := first . }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ list (include "meitner.keySecret" $) (include "meitner.metricsSecret" $) | compact | toJson }}
  verbs: [get, list, watch]
{{- $own := include "meitner.ownSecrets" $ | fromYaml | keys | sortAlpha }}
{{- if and $own (eq (last .) "controller") }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ toJson $own }}
  verbs: [list, watch, patch]
{{- end }}
{{- end }}
