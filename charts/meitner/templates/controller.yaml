{{- $builds := .Values.builds | default dict }}
{{- $buildEnv := list }}
{{- range $name, $value := $builds.env }}{{ $buildEnv = append $buildEnv (printf "%s=%v" $name $value) }}{{ end }}
{{- $podSpec := dict "containers" list }}
{{- range $field, $value := merge (omit .Values.cells "idleTimeout" "resources") (pick .Values "imagePullSecrets") }}
{{- if $value }}{{ $_ := set $podSpec $field $value }}{{ end }}
{{- end }}
{{- $keda := .Values.mqt_keda | default dict }}
{{- $connectors := dict }}
{{- $types := dict "awskinesis" "aws-kinesis-stream" "aws_sqs" "aws-sqs-queue" "nats_steaming" "stan" "nats_jetstream" "nats-jetstream" "gcp_pubsub" "gcp-pubsub" }}
{{- range $name, $image := ternary $keda.connector_images dict (not (empty $keda.enabled)) }}
{{- $_ := set $connectors (get $types $name | default $name) (printf "%s:%v" $image.image $image.tag) }}
{{- end }}
{{- $unfilled := list }}
{{- range $name, $entries := include "meitner.ownSecrets" . | fromYaml }}
{{- range $entry, $given := $entries }}{{ if not $given }}{{ $unfilled = append $unfilled (print $name "/" $entry) }}{{ end }}{{ end }}
{{- end }}
{{- $env := merge (include "meitner.codeEnv" . | fromYaml) (include "meitner.callsEnv" . | fromYaml) (include "meitner.quotaEnv" . | fromYaml) (dict
  "MEITNER_INSTALLATION" (include "meitner.installation" .)
  "MEITNER_FILL_SECRETS" (join "," $unfilled)
  "MEITNER_IMAGE" (include "meitner.image" (list . .Values.image))
  "MEITNER_CONNECTOR_IMAGES" $connectors
  "MEITNER_CONSOLE_HOST" .Values.console.ingress.host
  "MEITNER_DOMAINS" .Values.domains
  "MEITNER_RUNTIME_IMAGES" (include "meitner.images" (list . .Values.runtimeImages) | fromYaml)
  "MEITNER_VERSION_IMAGES" (include "meitner.versions" . | fromYamlArray)
  "MEITNER_BUILDER_IMAGES" (include "meitner.images" (list . .Values.builderImages) | fromYaml)
  "MEITNER_BUILD_TIMEOUT" $builds.timeout
  "MEITNER_BUILD_CPU" $builds.cpu
  "MEITNER_BUILD_MEMORY" $builds.memory
  "MEITNER_BUILDS_AT_ONCE" $builds.atOnce
  "MEITNER_LOG_PODS" (dig "logPods" 20 .Values.AsMap | toString)
  "MEITNER_PULL_POLICY" .Values.pullPolicy
  "MEITNER_CELL_POD_SPEC" $podSpec
  "MEITNER_CELL_IDLE_TIMEOUT" .Values.cells.idleTimeout
  "MEITNER_CELL_CPU" .Values.cells.resources.limits.cpu
  "MEITNER_CELL_MEMORY" .Values.cells.resources.limits.memory
  "MEITNER_CELL_CPU_REQUEST" .Values.cells.resources.requests.cpu
  "MEITNER_CELL_MEMORY_REQUEST" .Values.cells.resources.requests.memory
  "MEITNER_CONFINE_ALL_TENANTS" .Values.tenants.confineAll
  "MEITNER_EGRESS_POLICY" (dig "tenants" "egressPolicy" true .Values.AsMap)
  "MEITNER_RESOLVERS" (join "," (dig "tenants" "resolvers" list .Values.AsMap))
  "MEITNER_ALLOW_NETWORK" (join "," .Values.tenants.allowedNetworks)
) }}
{{- $kafka := include "meitner.kafka" . | fromYaml }}
{{- $env = merge $env $kafka.env }}
{{- include "meitner.deployment" (dict
  "secretFolders" (dict "kafka" $kafka.secret)
  "root" . "role" "controller" "replicas" .Values.controller.replicas "ports" (dict "peers" 8082) "env" $env
  "secretEnv" (ternary dict (dict "MEITNER_BUILD_ENV" (join "\n" $buildEnv)) (empty $buildEnv))
) }}
