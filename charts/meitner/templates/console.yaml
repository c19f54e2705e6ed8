{{- $storage := dict }}
{{- $credentials := dict }}
{{- $s3 := .Values.persistence.s3 | default dict }}
{{- $storageType := .Values.persistence.storageType | default "local" }}
{{- if eq $storageType "s3" }}
{{- $storage = dict
  "STORAGE_S3_BUCKET_NAME" (required "persistence.s3.bucketName is required" $s3.bucketName)
  "STORAGE_S3_SUB_DIR" $s3.subDir
  "STORAGE_S3_ENDPOINT" $s3.endPoint
  "STORAGE_S3_REGION" $s3.region
}}
{{- with $s3.accessKeyId }}
{{- $credentials = dict "STORAGE_S3_ACCESS_KEY_ID" . "STORAGE_S3_SECRET_ACCESS_KEY" $s3.secretAccessKey }}
{{- end }}
{{- else if ne $storageType "local" }}
{{- fail "persistence.storageType must be local or s3" }}
{{- end }}
{{- $ledger := .Values.ledger | default dict }}
{{- $envRefs := dict }}
{{- if $ledger.existingSecret }}
{{- $_ := set $envRefs "MEITNER_LEDGER_URL" (dict "name" $ledger.existingSecret "key" ($ledger.existingSecretKey | default "url")) }}
{{- else if $ledger.url }}
{{- $_ := set $credentials "MEITNER_LEDGER_URL" $ledger.url }}
{{- end }}
{{- $billing := dig "usage" "webhook" dict .Values.AsMap }}
{{- if $billing.url }}
{{- $secret := required "usage.webhook.url needs usage.webhook.existingSecret" $billing.existingSecret }}
{{- $_ := set $envRefs "MEITNER_USAGE_WEBHOOK_SECRET" (dict "name" $secret "key" ($billing.existingSecretKey | default "secret")) }}
{{- end }}
{{- $isStateless := include "meitner.consoleIsStateless" . }}
{{- $replicas := dig "console" "replicas" 1 .Values.AsMap | int }}
{{- if and (gt $replicas 1) (not $isStateless) }}
{{- fail "console.replicas above 1 needs PostgreSQL (ledger.existingSecret or ledger.url) and persistence.storageType=s3" }}
{{- end }}
{{- $hasVolume := and .Values.persistence.enabled (not $isStateless) }}
{{- $rolling := dict "type" "RollingUpdate" "rollingUpdate" (dict "maxUnavailable" 0 "maxSurge" 1) }}
{{- $providers := list }}
{{- $secretFolders := dict "ledger" $ledger.existingSecret }}
{{- range $index, $provider := .Values.console.providers }}
{{- $pairs := list }}
{{- range $key, $value := omit $provider "existingSecret" "existingSecretKey" }}{{ $pairs = append $pairs (printf "%s=%v" (kebabcase $key) $value) }}{{ end }}
{{- with $provider.existingSecret }}
{{- $folder := printf "provider-%d" $index }}
{{- $_ := set $secretFolders $folder . }}
{{- $pairs = append $pairs (printf "client-secret-file=/etc/%s/%s" $folder ($provider.existingSecretKey | default "clientSecret")) }}
{{- end }}
{{- $providers = append $providers (join "," $pairs) }}
{{- end }}
{{- $claim := .Values.persistence.existingClaim | default "meitner-console" }}
{{- $versions := dict }}
{{- range include "meitner.versions" . | fromYamlArray }}
{{- $_ := set $versions .language (append (get $versions .language | default list) .version) }}
{{- end }}
{{- $webhookPort := dig "webhook" "port" 10250 .Values.AsMap | int }}
{{- $env := merge $storage (include "meitner.codeEnv" . | fromYaml) (include "meitner.quotaEnv" . | fromYaml) (include "meitner.callsEnv" . | fromYaml) (dict
  "MEITNER_LANGUAGE_VERSIONS" $versions
  "MEITNER_VOLUME_CLASS" (dig "tenants" "volumeClass" "" .Values.AsMap)
  "MEITNER_WEBHOOK_PORT" $webhookPort
  "MEITNER_DATA_DIR" "/var/lib/meitner"
  "MEITNER_TEMPORARY_DATA" (not $hasVolume)
  "MEITNER_SPEC_POLICY" (and .Values.admissionPolicy.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version))
  "MEITNER_INSECURE_REGISTRIES" (join "," (dig "archives" "insecureRegistries" list .Values.AsMap))
  "MEITNER_ADOPT" (dig "console" "adopt" "" .Values.AsMap)
  "MEITNER_ALLOW_NETWORK" (join "," .Values.tenants.allowedNetworks)
  "MEITNER_DEMO_TOKENS" .Values.console.demoTokens
  "MEITNER_AUTH_PROVIDERS" (join ";" $providers)
  "MEITNER_SESSION_LIFETIME" .Values.console.sessionLifetime
  "MEITNER_DNS_RESOLVER" .Values.console.dnsResolver
  "MEITNER_CONSOLE_HOST" .Values.console.ingress.host
  "MEITNER_DOMAINS" .Values.domains
  "MEITNER_PRUNE_GRACE" (dig "archives" "pruneGrace" "" .Values.AsMap)
  "MEITNER_UPLOAD_WAIT" (dig "archives" "uploadWait" "" .Values.AsMap)
  "MEITNER_LOG_RETENTION" (dig "logs" "retention" "" .Values.AsMap)
  "MEITNER_USAGE_RETENTION" (dig "usage" "retention" "" .Values.AsMap)
  "MEITNER_USAGE_WEBHOOK" $billing.url
  "MEITNER_USAGE_WEBHOOK_INTERVAL" $billing.interval
  "MEITNER_DEMO_TOKENS_ADOPT" .Values.console.demoTokensAdopt
  "MEITNER_MAX_API_RATE" .Values.console.maxApiRate
  "MEITNER_MAX_QUEUED_CALLS" .Values.console.maxQueuedCalls
  "MEITNER_MAX_DEMO_TENANTS" .Values.console.maxDemoTenants
) }}
{{- include "meitner.deployment" (dict
  "root" . "role" "console" "replicas" $replicas "ports" (dict "http" 8080 "internal" 8081 "peers" 8082 "passes" 8083 "webhook" $webhookPort) "env" $env
  "strategy" (ternary (dict "type" "Recreate") $rolling (not $isStateless))
  "secretEnv" $credentials "envRefs" $envRefs "existingSecret" $s3.existingSecret "podLabels" (dict "application" "fission-storage" "meitner.io/ledger" (ternary "sqlite" "postgresql" (empty (or $ledger.url $ledger.existingSecret))))
  "secretFolders" $secretFolders "isDisposable" $isStateless
  "volume" (ternary (dict "persistentVolumeClaim" (dict "claimName" $claim)) (dict "emptyDir" dict) $hasVolume)
) }}
---
apiVersion: v1
kind: Service
metadata:
  name: console
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  type: {{ .Values.serviceType }}
  selector: {{- include "meitner.selector" "console" | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: http}]
---
# For cells and the controller. It is apart from the console's Service so that it is never exposed with it.
apiVersion: v1
kind: Service
metadata:
  name: meitner-internal
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  # So that a cell finds a lone console as soon as it listens.
  publishNotReadyAddresses: {{ not $isStateless }}
  selector: {{- include "meitner.selector" "console" | nindent 4 }}
  ports: [{name: internal, port: 8081, targetPort: internal}, {name: peers, port: 8082, targetPort: peers}]
---
# It selects no pod. Fission's CLI only reads its port, and forwards to that on the console's loopback.
apiVersion: v1
kind: Service
metadata:
  name: storagesvc
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "meitner.labels" . | nindent 4 }}
    application: fission-storage
spec:
  ports: [{name: http, port: 80, targetPort: 8000}]
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: console
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "meitner.selector" "console" | nindent 6 }}
{{- end }}
{{- if and $hasVolume (not .Values.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $claim }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "meitner.labels" . | nindent 4 }}
  annotations:
    # Tenants' objects outlive an uninstall, so the code that they name must too.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ ternary "" . (eq . "-") | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size }}
{{- end }}
{{- with .Values.console.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: console
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "meitner.labels" $ | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ .tlsSecretName }}}]
  {{- end }}
  rules:
    - host: {{ required "console.ingress.host is required" .host | quote }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: console, port: {name: http}}}}
{{- end }}
{{- end }}
