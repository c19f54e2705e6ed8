{{- /* The right to write RoleBindings anywhere is as good as admin, so these hold the platform to its tenants. */}}
{{- if and .Values.admissionPolicy.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $installation := include "meitner.installation" . }}
{{- $account := printf "system:serviceaccount:%s:meitner-" .Release.Namespace }}
{{- $listed := concat (include "meitner.listed" . | splitList ",") (list .Values.functionNamespace .Values.builderNamespace) | compact | toJson }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $installation }}-provisioning
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ["", rbac.authorization.k8s.io, networking.k8s.io]
        apiVersions: ["*"]
        resources: [serviceaccounts, resourcequotas, limitranges, roles, rolebindings, networkpolicies]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == '{{ $account }}controller'
  variables:
    - name: inTenant
      expression: >-
        request.namespace in {{ $listed }} || namespaceObject.metadata.?labels[?'fission.io/managed'].orValue('') == 'true'
  validations:
    - reason: Forbidden
      message: the controller writes only in tenants, and elsewhere deletes only what it made
      expression: >-
        variables.inTenant ||
        object == null && oldObject.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'meitner'
    - reason: Forbidden
      message: the controller writes only the objects that it provisions
      expression: >-
        request.name in ['fission-fetcher', 'fission-builder', 'meitner', 'meitner-controller', 'meitner-console',
        'meitner-ingress', 'meitner-egress', 'meitner-connectors', 'meitner-cells']
    - reason: Forbidden
      message: the controller binds a role only to the account that it is meant for
      expression: >-
        object == null || request.resource.resource != 'rolebindings' || object.?subjects.orValue([]).all(subject,
        subject.kind == 'ServiceAccount' && subject.name == request.name &&
        subject.namespace == (object.roleRef.kind == 'Role' ? request.namespace : '{{ .Release.Namespace }}'))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $installation }}-new-namespaces
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: ["*"], resources: [namespaces], operations: [CREATE]}]
  matchConditions:
    - name: by-the-console
      expression: request.userInfo.username == '{{ $account }}console'
  validations:
    - reason: Forbidden
      message: the console makes only its own tenants' namespaces
      expression: >-
        object.metadata.name.matches('^fission-[0-9a-f]{16}$') &&
        object.metadata.?labels[?'managed-by'].orValue('') == 'fission-console' &&
        object.metadata.?labels[?'pod-security.kubernetes.io/enforce'].orValue('') == 'restricted'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $installation }}-adoption
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: ["*"], resources: [namespaces], operations: [UPDATE]}]
  matchConditions:
    - name: by-the-console
      expression: request.userInfo.username == '{{ $account }}console'
  variables:
    {{- include "meitner.marks" . | nindent 4 }}
    - {name: marks, expression: "{'fission.io/managed': 'true', 'pod-security.kubernetes.io/enforce': 'restricted'}"}
    - {name: ownerNotes, expression: "['meitner.io/owner', 'meitner.io/subject', 'meitner.io/email']"}
    - name: operatorNotes
      expression: "['meitner.io/quotas', 'meitner.io/suspended-at', 'meitner.io/resumed-at', 'meitner.io/barred-at', 'meitner.io/tenant-id']"
    - name: teamNotes
      expression: "variables.old[?'managed-by'].orValue('') == 'fission-console' ? ['meitner.io/members', 'meitner.io/domains'] : []"
    # The console writes the operator's notes on tenants alone, and a team's only on its own.
    - name: onlyOperates
      expression: >-
        (request.name in {{ $listed }} || variables.old[?'fission.io/managed'].orValue('') == 'true' ||
        'meitner.io/barred-at' in variables.oldNotes) && variables.old == variables.new &&
        [variables.oldNotes, variables.newNotes].all(notes, notes.all(key, key in variables.operatorNotes ||
        key in variables.teamNotes || variables.oldNotes[?key] == variables.newNotes[?key]))
    - name: onlyVouches
      expression: >-
        variables.old == variables.new && [variables.oldNotes, variables.newNotes].all(notes, notes.all(key,
        key == 'meitner.io/has-fission-tenant' || variables.oldNotes[?key] == variables.newNotes[?key]))
  validations:
    - reason: Forbidden
      message: >-
        but for a tenant's quotas, suspension and bar, and its own tenants' members and domains, the console changes only the
        namespaces that an earlier console made, and that have no owner
      expression: >-
        variables.onlyOperates || variables.onlyVouches ||
        request.name.matches('^fission-[0-9a-f]{16}$') && variables.old[?'managed-by'].orValue('') == 'fission-console' &&
        !('meitner.io/owner' in variables.oldNotes)
    - reason: Forbidden
      message: the console only records such a namespace's owner, and makes it a confined tenant
      expression: >-
        variables.onlyOperates || variables.onlyVouches ||
        variables.marks.all(key, variables.new[?key].orValue('') == variables.marks[key]) &&
        [variables.old, variables.new].all(labels, labels.all(key, key in variables.marks || variables.old[?key] == variables.new[?key])) &&
        [variables.oldNotes, variables.newNotes].all(notes, notes.all(key, key in variables.ownerNotes ||
        variables.oldNotes[?key] == variables.newNotes[?key]))
    - reason: Forbidden
      message: the console changes no owner or finalizer of a namespace
      expression: >-
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $installation }}-namespace-marks
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: ["*"], resources: [namespaces], operations: [UPDATE]}]
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == '{{ $account }}controller'
  variables:
    {{- include "meitner.marks" . | nindent 4 }}
    - name: mayConfine
      expression: >-
        variables.old[?'managed-by'].orValue('') == 'fission-console' || 'meitner.io/pod-security-before' in variables.oldNotes
        {{- if .Values.tenants.confineAll }}
        || request.name in {{ $listed }} || variables.old[?'fission.io/managed'].orValue('') == 'true'
        {{- end }}
    # The controller can write neither of the two marks that let it make a tenant.
    - name: enrols
      expression: >-
        !('fission.io/managed' in variables.old) &&
        (variables.old[?'fission.io/enabled'].orValue('') == 'true' || 'meitner.io/has-fission-tenant' in variables.oldNotes)
    - name: unenrols
      expression: "'meitner.io/enrolled' in variables.oldNotes && !('fission.io/managed' in variables.new)"
  validations:
    - reason: Forbidden
      message: >-
        the controller changes no label but the Pod Security level of the tenants that it confines, and that of a tenant
        which was asked for in Fission's way
      expression: >-
        [variables.old, variables.new].all(labels, labels.all(key, variables.old[?key] == variables.new[?key] ||
        key == 'fission.io/managed' && (variables.enrols || variables.unenrols) ||
        variables.mayConfine && key == 'pod-security.kubernetes.io/enforce' &&
        variables.new[?key].orValue('') in ['restricted', variables.oldNotes[?'meitner.io/pod-security-before'].orValue('restricted')]))
    - reason: Forbidden
      message: the controller changes no annotation but its own
      expression: >-
        [variables.oldNotes, variables.newNotes].all(notes, notes.all(key, variables.oldNotes[?key] == variables.newNotes[?key] ||
        key in ['meitner.io/phase', 'meitner.io/last-error', 'meitner.io/parts', 'meitner.io/claims'] ||
        key == 'meitner.io/enrolled' && (variables.enrols || variables.unenrols) ||
        variables.mayConfine && key == 'meitner.io/pod-security-before' && (!(key in variables.newNotes) ||
        variables.newNotes[key] == variables.old[?'pod-security.kubernetes.io/enforce'].orValue(''))))
    - reason: Forbidden
      message: the controller changes no owner or finalizer of a namespace
      expression: >-
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $installation }}-webhook
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        operations: [UPDATE]
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == '{{ $account }}controller'
  variables:
    - {name: old, expression: "dyn(oldObject.webhooks[0])"}
    - {name: new, expression: "dyn(object.webhooks[0])"}
  validations:
    - reason: Forbidden
      message: the controller changes nothing of a webhook but its certificate
      expression: >-
        size(object.webhooks) == 1 && variables.old.clientConfig.?service == variables.new.clientConfig.?service &&
        [variables.old, variables.new].all(webhook, webhook.all(key, key == 'clientConfig' || variables.old[?key] == variables.new[?key]))
---
# Fission's `spec apply` names the upload of any namespace that has the same bytes, and the console then copies it. So such
# a Package is only for those who could read every archive anyway, as everyone can who uploads with that CLI.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $installation }}-specs
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [fission.io], apiVersions: ["*"], resources: [packages], operations: [CREATE, UPDATE]}]
  matchConditions:
    - name: from-specs
      expression: "'fission-uid' in object.metadata.?annotations.orValue({})"
  variables:
    - name: named
      expression: "[object.spec.?source.?url.orValue(''), object.spec.?deployment.?url.orValue('')]"
    - name: namedBefore
      expression: >-
        oldObject != null && 'fission-uid' in oldObject.metadata.?annotations.orValue({}) ?
        [oldObject.spec.?source.?url.orValue(''), oldObject.spec.?deployment.?url.orValue('')] : ['']
  validations:
    - reason: Forbidden
      message: >-
        a Package with the annotation fission-uid can name an upload only if its writer may forward ports in the
        namespace {{ .Release.Namespace }}; remove the annotation
      expression: >-
        variables.named.all(url, !url.startsWith('http://storagesvc') || url in variables.namedBefore) ||
        authorizer.group('').resource('pods').subresource('portforward').namespace('{{ .Release.Namespace }}').check('create').allowed()
{{- range list "specs" "provisioning" "new-namespaces" "adoption" "namespace-marks" "webhook" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $installation }}-{{ . }}
  labels: {{- include "meitner.labels" $ | nindent 4 }}
spec:
  policyName: {{ $installation }}-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
