{{/*
One role. Takes a dict of `root`, `role`, `ports` (by name), `env` (by name), `secretEnv` (the same, kept in a Secret),
`existingSecret` (more of those), `envRefs` (a `secretKeyRef` by name), `podLabels`, a default `strategy`, for the console `volume` and whether that `isDisposable`, and
`secretFolders` (a Secret's name by its folder in /etc).
*/}}
{{- define "meitner.deployment" -}}
{{- $ := .root }}
{{- $role := .role }}
{{- $values := index $.Values $role }}
{{- $env := dict
  "MEITNER_KEY_SECRET" (include "meitner.keySecret" $)
  "MEITNER_METRICS_SECRET" (include "meitner.metricsSecret" $)
  "MEITNER_DRAIN_TIMEOUT" $.Values.calls.drainSeconds
  "MEITNER_TENANT_REMOVAL" $.Values.tenants.removal
  "MEITNER_LOG_FORMAT" $.Values.logFormat
  "MEITNER_MAX_FUNCTION_SERIES" (dig "metrics" "maxFunctionSeries" "" $.Values.AsMap)
  "FISSION_DEFAULT_NAMESPACE" $.Values.defaultNamespace
  "FISSION_RESOURCE_NAMESPACES" (include "meitner.listed" $)
  "FISSION_FUNCTION_NAMESPACE" $.Values.functionNamespace
  "FISSION_BUILDER_NAMESPACE" $.Values.builderNamespace
}}
{{- range $name, $value := .env }}{{ $_ := set $env $name $value }}{{ end }}
{{- $annotations := deepCopy ($.Values.podAnnotations | default dict) }}
{{- if .isDisposable }}{{ $_ := set $annotations "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "data" }}{{ end }}
{{- $secretEnv := .secretEnv | default dict }}
{{- $traces := $.Values.openTelemetry | default dict }}
{{- with $traces.otlpCollectorEndpoint }}
{{- $scheme := contains "://" . | ternary "" (eq (toString $traces.otlpInsecure) "false" | ternary "https://" "http://") }}
{{- $_ := set $env "OTEL_EXPORTER_OTLP_ENDPOINT" (print $scheme .) }}
{{- $_ := set $env "OTEL_TRACES_SAMPLER" $traces.tracesSampler }}
{{- $_ := set $env "OTEL_TRACES_SAMPLER_ARG" $traces.tracesSamplingRate }}
{{- with $traces.otlpHeaders }}{{ $_ := set $secretEnv "OTEL_EXPORTER_OTLP_HEADERS" . }}{{ end }}
{{- end }}
{{- $secrets := compact (list .existingSecret $traces.existingSecret) }}
{{- with $secretEnv }}
{{- $secrets = append $secrets (printf "meitner-%s-env" $role) }}
{{- $_ := set $annotations "checksum/env" (toJson . | sha256sum) -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ last $secrets }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "meitner.labels" $ | nindent 4 }}
stringData: {{ toJson . }}
---
{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $role }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "meitner.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  replicas: {{ .replicas }}
  strategy: {{ $values.strategy | default .strategy | default (dict "rollingUpdate" (dict "maxUnavailable" 0)) | toJson }}
  selector:
    matchLabels: {{- include "meitner.selector" $role | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "meitner.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
        svc: {{ $role }}
        {{- range $name, $value := .podLabels }}
        {{ $name }}: {{ $value }}
        {{- end }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: meitner-{{ $role }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $.Values.calls.drainSeconds 10 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- /* OpenShift admits only the ids that it gives each namespace, and fills those in. */}}
        {{- if not ($.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $role }}
          image: {{ include "meitner.image" (list $ $.Values.image) | quote }}
          imagePullPolicy: {{ $.Values.pullPolicy }}
          args: [{{ $role }}]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            # A CPU profile needs a small file, and an emptyDir would hold up the draining of a node.
            - {name: TMPDIR, value: /dev/shm}
            {{- range $name, $value := $env }}
            {{- if not (has $value (list nil "")) }}
            - {name: {{ $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
            {{- end }}
            {{- end }}
            {{- range $name, $key := .envRefs }}
            - {name: {{ $name }}, valueFrom: {secretKeyRef: {{ toJson $key }}}}
            {{- end }}
          {{- with $secrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ . }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: admin, containerPort: 9090}
            {{- range $name, $port := .ports }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 1
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          resources: {{ $values.resources | default dict | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- $mounts := list }}
          {{- $volumes := list }}
          {{- with .volume }}
          {{- $mounts = append $mounts (dict "name" "data" "mountPath" "/var/lib/meitner") }}
          {{- $volumes = append $volumes (merge (dict "name" "data") .) }}
          {{- end }}
          {{- range $folder, $secret := .secretFolders }}
          {{- if $secret }}
          {{- $mounts = append $mounts (dict "name" $folder "mountPath" (print "/etc/" $folder) "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" $folder "secret" (dict "secretName" $secret)) }}
          {{- end }}
          {{- end }}
          {{- with $mounts }}
          volumeMounts: {{ toJson . }}
      volumes: {{ toJson $volumes }}
          {{- end }}
{{- end }}
