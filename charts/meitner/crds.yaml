# Made from the Rust types by `meitner crds`. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: canaryconfigs.fission.io
spec:
  group: fission.io
  names:
    kind: CanaryConfig
    listKind: CanaryConfigList
    plural: canaryconfigs
    shortNames: []
    singular: canaryconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.trigger
      name: Trigger
      type: string
    - jsonPath: .spec.newfunction
      name: Function
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Moves a trigger's traffic from one function to another, step by step.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              duration:
                description: The time between steps, such as `2m`.
                nullable: true
                type: string
              failureType:
                nullable: true
                type: string
              failurethreshold:
                description: In percent.
                format: int64
                nullable: true
                type: integer
              newfunction:
                type: string
              oldfunction:
                type: string
              trigger:
                type: string
              weightincrement:
                format: int64
                nullable: true
                type: integer
            required:
            - trigger
            - newfunction
            - oldfunction
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
              status:
                default: ""
                description: "`pending`, `succeeded` or `failed`."
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: environments.fission.io
spec:
  group: fission.io
  names:
    kind: Environment
    listKind: EnvironmentList
    plural: environments
    shortNames: []
    singular: environment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.runtime.image
      name: Image
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A language runtime, and optionally its builder.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              allowAccessToExternalNetwork:
                nullable: true
                type: boolean
              allowedFunctionsPerContainer:
                description: "`single` or `infinite`."
                nullable: true
                type: string
              builder:
                nullable: true
                properties:
                  command:
                    nullable: true
                    type: string
                  container:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  image:
                    nullable: true
                    type: string
                  podspec:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              imagepullsecret:
                nullable: true
                type: string
              keeparchive:
                description: Hand the zip over without unpacking it.
                nullable: true
                type: boolean
              poolsize:
                description: >-
                  Warm pods, for as long as a function uses the environment. A built-in runtime
                  needs at most one.
                format: int64
                nullable: true
                type: integer
              resources:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              runtime:
                properties:
                  container:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  image:
                    description: "`meitner/<language>` names a built-in runtime."
                    type: string
                  podspec:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - image
                type: object
              terminationGracePeriod:
                description: In seconds.
                format: int64
                nullable: true
                type: integer
              version:
                description: "The version of the protocol that the image speaks: 1, 2 or 3."
                format: int64
                type: integer
            required:
            - version
            - runtime
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: fissiontenants.fission.io
spec:
  group: fission.io
  names:
    kind: FissionTenant
    listKind: FissionTenantList
    plural: fissiontenants
    shortNames:
    - ftenant
    singular: fissiontenant
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Makes a namespace a tenant, for as long as it exists. It is in no namespace
          itself.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              builderNamespace:
                description: Has no effect either.
                nullable: true
                type: string
              functionNamespace:
                description: "Has no effect: cells run in the tenant's own namespace."
                nullable: true
                type: string
              namespace:
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
            required:
            - namespace
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: functions.fission.io
spec:
  group: fission.io
  names:
    kind: Function
    listKind: FunctionList
    plural: functions
    shortNames:
    - fn
    singular: function
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.executor
      name: Executor
      type: string
    - jsonPath: .spec.environment.name
      name: Environment
      type: string
    - jsonPath: .status.url
      name: URL
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A package's entry point, and how to run it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              InvokeStrategy:
                properties:
                  ExecutionStrategy:
                    nullable: true
                    properties:
                      ExecutorType:
                        description: "`poolmgr`, `newdeploy` or `container`."
                        nullable: true
                        type: string
                      MaxScale:
                        format: int64
                        nullable: true
                        type: integer
                      MinScale:
                        format: int64
                        nullable: true
                        type: integer
                      SpecializationTimeout:
                        description: In seconds.
                        format: int64
                        nullable: true
                        type: integer
                      TargetCPUPercent:
                        format: int64
                        nullable: true
                        type: integer
                      hpaBehavior:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      hpaMetrics:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                    type: object
                  StrategyType:
                    description: "`execution`."
                    nullable: true
                    type: string
                type: object
              concurrency:
                description: The most instances. 0 means 500.
                format: int64
                nullable: true
                type: integer
              configmaps:
                items:
                  description: A Secret or a ConfigMap whose keys become files.
                  properties:
                    mountPath:
                      description: "Its folder below /secrets or /configs. Default: `<namespace>/<name>`."
                      nullable: true
                      type: string
                    name:
                      type: string
                    namespace:
                      default: ""
                      type: string
                  required:
                  - name
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              env:
                items:
                  properties:
                    name:
                      type: string
                    value:
                      nullable: true
                      type: string
                    valueFrom:
                      description: >-
                        It has one of its first two fields. The others are only here to be refused by
                        name.
                      nullable: true
                      properties:
                        configMapKeyRef:
                          nullable: true
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            optional:
                              nullable: true
                              type: boolean
                          required:
                          - name
                          - key
                          type: object
                        fieldRef:
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        fileKeyRef:
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        resourceFieldRef:
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        secretKeyRef:
                          nullable: true
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            optional:
                              nullable: true
                              type: boolean
                          required:
                          - name
                          - key
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              envFrom:
                description: A later one wins over an earlier one, and `env` over them all.
                items:
                  description: Each key of a Secret, or of a ConfigMap, becomes a variable.
                  properties:
                    configMapRef:
                      nullable: true
                      properties:
                        name:
                          type: string
                        optional:
                          nullable: true
                          type: boolean
                      required:
                      - name
                      type: object
                    prefix:
                      nullable: true
                      type: string
                    secretRef:
                      nullable: true
                      properties:
                        name:
                          type: string
                        optional:
                          nullable: true
                          type: boolean
                      required:
                      - name
                      type: object
                  type: object
                nullable: true
                type: array
              environment:
                description: Names another object. An empty namespace means the referrer's own.
                properties:
                  name:
                    default: ""
                    type: string
                  namespace:
                    default: ""
                    type: string
                type: object
              functionTimeout:
                description: In seconds. 0 means 60.
                format: int64
                nullable: true
                type: integer
              idletimeout:
                description: Seconds until an idle instance is stopped.
                format: int64
                nullable: true
                type: integer
              invocation:
                description: For asynchronous calls.
                nullable: true
                properties:
                  maxAge:
                    description: How long after it was accepted a call may still be tried. Default `6h`.
                    nullable: true
                    type: string
                  onFailure:
                    description: For a call that has become a dead letter.
                    nullable: true
                    properties:
                      function:
                        description: The function that a trigger calls, always in the trigger's own namespace.
                        nullable: true
                        properties:
                          alias:
                            description: A FunctionAlias of the function, instead of its latest code.
                            nullable: true
                            type: string
                          functionweights:
                            additionalProperties:
                              format: int64
                              type: integer
                            nullable: true
                            type: object
                          name:
                            type: string
                          type:
                            description: "`name` or `function-weights`."
                            type: string
                          version:
                            description: Or one of its FunctionVersions.
                            nullable: true
                            type: string
                        required:
                        - type
                        - name
                        type: object
                      topic:
                        nullable: true
                        properties:
                          messageQueueType:
                            description: "`statestore`, the default."
                            nullable: true
                            type: string
                          topic:
                            type: string
                        required:
                        - topic
                        type: object
                    type: object
                  onSuccess:
                    description: What is told how a call has ended. It has one of its two fields.
                    nullable: true
                    properties:
                      function:
                        description: The function that a trigger calls, always in the trigger's own namespace.
                        nullable: true
                        properties:
                          alias:
                            description: A FunctionAlias of the function, instead of its latest code.
                            nullable: true
                            type: string
                          functionweights:
                            additionalProperties:
                              format: int64
                              type: integer
                            nullable: true
                            type: object
                          name:
                            type: string
                          type:
                            description: "`name` or `function-weights`."
                            type: string
                          version:
                            description: Or one of its FunctionVersions.
                            nullable: true
                            type: string
                        required:
                        - type
                        - name
                        type: object
                      topic:
                        nullable: true
                        properties:
                          messageQueueType:
                            description: "`statestore`, the default."
                            nullable: true
                            type: string
                          topic:
                            type: string
                        required:
                        - topic
                        type: object
                    type: object
                  retry:
                    nullable: true
                    properties:
                      backoffBase:
                        description: The wait after the first failure, which each further one doubles. Default `1s`.
                        nullable: true
                        type: string
                      backoffCap:
                        description: The longest wait. Default `5m`.
                        nullable: true
                        type: string
                      jitter:
                        description: Has no effect.
                        nullable: true
                        type: boolean
                      maxAttempts:
                        description: With the first. Default 3.
                        format: int64
                        nullable: true
                        type: integer
                    type: object
                type: object
              onceOnly:
                description: Use a new instance, with new files, for each call.
                nullable: true
                type: boolean
              package:
                properties:
                  functionName:
                    description: The entry point.
                    nullable: true
                    type: string
                  packageref:
                    nullable: true
                    properties:
                      name:
                        nullable: true
                        type: string
                      namespace:
                        nullable: true
                        type: string
                      resourceversion:
                        description: "Only signals a change: the live Package is what runs."
                        nullable: true
                        type: string
                    type: object
                type: object
              podspec:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              provisionedConcurrency:
                nullable: true
                properties:
                  target:
                    description: How many instances stay loaded while no window is open.
                    format: int64
                    nullable: true
                    type: integer
                  windows:
                    description: An open one replaces `target`. Of several, the largest counts.
                    items:
                      properties:
                        duration:
                          description: How long it stays open, such as `90m`.
                          type: string
                        name:
                          type: string
                        start:
                          description: >-
                            When it opens, as a cron expression. That is in UTC, unless it starts with
                            `CRON_TZ=<zone>`.
                          type: string
                        target:
                          format: int64
                          nullable: true
                          type: integer
                      required:
                      - name
                      - start
                      - duration
                      type: object
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              requestsPerPod:
                description: The most calls that one instance runs at once. 0 means 1.
                format: int64
                nullable: true
                type: integer
              resources:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              retainPods:
                format: int64
                nullable: true
                type: integer
              secrets:
                items:
                  description: A Secret or a ConfigMap whose keys become files.
                  properties:
                    mountPath:
                      description: "Its folder below /secrets or /configs. Default: `<namespace>/<name>`."
                      nullable: true
                      type: string
                    name:
                      type: string
                    namespace:
                      default: ""
                      type: string
                  required:
                  - name
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              state:
                nullable: true
                properties:
                  backend:
                    description: Has no effect.
                    nullable: true
                    type: string
                  defaultTTL:
                    description: "For writes that give none. Default: keys stay."
                    nullable: true
                    type: string
                  keyspace:
                    description: "Functions that give the same name share their keys. Default: the function's name."
                    nullable: true
                    type: string
                  maxKeys:
                    description: 0 leaves only the tenant's quota.
                    format: int64
                    nullable: true
                    type: integer
                  maxValueBytes:
                    description: 0 means 262,144.
                    format: int64
                    nullable: true
                    type: integer
                  sticky:
                    description: "Has no effect: every instance sees the same keys."
                    nullable: true
                    properties:
                      name:
                        nullable: true
                        type: string
                      source:
                        nullable: true
                        type: string
                    type: object
                type: object
              streaming:
                description: Replaces `functionTimeout` with limits for long responses.
                nullable: true
                properties:
                  idleTimeoutSeconds:
                    description: How long a call may send nothing. 0 means 60.
                    format: int64
                    nullable: true
                    type: integer
                  maxDurationSeconds:
                    description: How long a call may take in all. 0 means a day, which is the most.
                    format: int64
                    nullable: true
                    type: integer
                  protocol:
                    description: "`auto`, `sse`, `chunked` or `websocket`. Each works whichever is named."
                    nullable: true
                    type: string
                type: object
              tool:
                description: Makes it a tool for agents.
                nullable: true
                properties:
                  alias:
                    description: An alias whose version is called.
                    nullable: true
                    type: string
                  description:
                    default: ""
                    description: What the tool does, for the model that chooses it.
                    type: string
                  inputSchema:
                    description: "A JSON Schema of its arguments. Default: any object."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  toolName:
                    description: "Default: the function's name."
                    nullable: true
                    type: string
                type: object
              versioning:
                description: "Has no effect: every deploy that loads becomes a version."
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - environment
            - package
            - InvokeStrategy
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              executor:
                description: The one that runs it, also where its spec names none.
                nullable: true
                type: string
              lastLoad:
                description: How loading a function's code went.
                nullable: true
                properties:
                  error:
                    nullable: true
                    type: string
                  revision:
                    description: A fingerprint of the code and the settings.
                    type: string
                required:
                - revision
                type: object
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
              provisionedReady:
                description: How many instances are loaded, of those that `provisionedConcurrency` asks for.
                format: uint32
                minimum: 0
                nullable: true
                type: integer
              provisionedSpecTarget:
                description: The same, before it was cut to the limits.
                format: uint32
                minimum: 0
                nullable: true
                type: integer
              provisionedTarget:
                description: How many are to be loaded now.
                format: uint32
                minimum: 0
                nullable: true
                type: integer
              url:
                description: Of its first route.
                nullable: true
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: functionaliases.fission.io
spec:
  group: fission.io
  names:
    kind: FunctionAlias
    listKind: FunctionAliasList
    plural: functionaliases
    shortNames:
    - fnalias
    singular: functionalias
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.functionName
      name: Function
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Names a version of a function, or splits calls between two.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              functionName:
                type: string
              packageDigest:
                description: "Is refused: an alias names its version."
                nullable: true
                type: string
              secondaryVersion:
                description: It gets the rest of the calls.
                nullable: true
                type: string
              version:
                default: ""
                description: The name of a FunctionVersion.
                type: string
              weight:
                description: The percentage of calls that `version` gets. Default 100.
                format: int64
                nullable: true
                type: integer
            required:
            - functionName
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
              resolvedVersion:
                nullable: true
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: functionversions.fission.io
spec:
  group: fission.io
  names:
    kind: FunctionVersion
    listKind: FunctionVersionList
    plural: functionversions
    shortNames:
    - fnver
    singular: functionversion
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.functionName
      name: Function
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A function's code and settings as they were deployed. It never changes.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              annotations:
                additionalProperties:
                  type: string
                description: The settings that the Function and its Package kept in annotations.
                nullable: true
                type: object
              envObservedGeneration:
                format: int64
                nullable: true
                type: integer
              envRuntimeImage:
                nullable: true
                type: string
              functionGeneration:
                description: These three are in the versions that Fission made, and are only kept.
                format: int64
                nullable: true
                type: integer
              functionName:
                type: string
              functionUID:
                nullable: true
                type: string
              package:
                description: The code. It needs no Package.
                nullable: true
                properties:
                  buildcmd:
                    description: Overrides the environment's build command.
                    nullable: true
                    type: string
                  deployment:
                    description: What runs. A successful build overwrites it.
                    nullable: true
                    properties:
                      checksum:
                        nullable: true
                        properties:
                          sum:
                            description: In lower-case hex.
                            nullable: true
                            type: string
                          type:
                            description: "`sha256`."
                            nullable: true
                            type: string
                        type: object
                      literal:
                        nullable: true
                        type: string
                      oci:
                        description: >-
                          Only for a deployment. The platform copies the image's files, and names the
                          copy in `url`.
                        nullable: true
                        properties:
                          digest:
                            description: "`sha256:…`. It wins over the tag."
                            nullable: true
                            type: string
                          image:
                            description: Such as `registry.example.com/team/code:1`.
                            type: string
                          imagePullSecrets:
                            items:
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                              type: object
                            nullable: true
                            type: array
                          subPath:
                            description: "The folder of the image that holds the code. Default: all of it."
                            nullable: true
                            type: string
                        required:
                        - image
                        type: object
                      type:
                        description: "`literal`, `url` or `oci`."
                        nullable: true
                        type: string
                      url:
                        nullable: true
                        type: string
                    type: object
                  environment:
                    description: Names another object. An empty namespace means the referrer's own.
                    properties:
                      name:
                        default: ""
                        type: string
                      namespace:
                        default: ""
                        type: string
                    type: object
                  source:
                    nullable: true
                    properties:
                      checksum:
                        nullable: true
                        properties:
                          sum:
                            description: In lower-case hex.
                            nullable: true
                            type: string
                          type:
                            description: "`sha256`."
                            nullable: true
                            type: string
                        type: object
                      literal:
                        nullable: true
                        type: string
                      oci:
                        description: >-
                          Only for a deployment. The platform copies the image's files, and names the
                          copy in `url`.
                        nullable: true
                        properties:
                          digest:
                            description: "`sha256:…`. It wins over the tag."
                            nullable: true
                            type: string
                          image:
                            description: Such as `registry.example.com/team/code:1`.
                            type: string
                          imagePullSecrets:
                            items:
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                              type: object
                            nullable: true
                            type: array
                          subPath:
                            description: "The folder of the image that holds the code. Default: all of it."
                            nullable: true
                            type: string
                        required:
                        - image
                        type: object
                      type:
                        description: "`literal`, `url` or `oci`."
                        nullable: true
                        type: string
                      url:
                        nullable: true
                        type: string
                    type: object
                required:
                - environment
                type: object
              packageDigest:
                description: "`sha256:` and the digest of what runs."
                nullable: true
                type: string
              publishedAt:
                format: date-time
                nullable: true
                type: string
              sequence:
                description: Counts the function's versions from 1.
                format: int64
                type: integer
              snapshot:
                properties:
                  InvokeStrategy:
                    properties:
                      ExecutionStrategy:
                        nullable: true
                        properties:
                          ExecutorType:
                            description: "`poolmgr`, `newdeploy` or `container`."
                            nullable: true
                            type: string
                          MaxScale:
                            format: int64
                            nullable: true
                            type: integer
                          MinScale:
                            format: int64
                            nullable: true
                            type: integer
                          SpecializationTimeout:
                            description: In seconds.
                            format: int64
                            nullable: true
                            type: integer
                          TargetCPUPercent:
                            format: int64
                            nullable: true
                            type: integer
                          hpaBehavior:
                            nullable: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          hpaMetrics:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                            type: array
                        type: object
                      StrategyType:
                        description: "`execution`."
                        nullable: true
                        type: string
                    type: object
                  concurrency:
                    description: The most instances. 0 means 500.
                    format: int64
                    nullable: true
                    type: integer
                  configmaps:
                    items:
                      description: A Secret or a ConfigMap whose keys become files.
                      properties:
                        mountPath:
                          description: "Its folder below /secrets or /configs. Default: `<namespace>/<name>`."
                          nullable: true
                          type: string
                        name:
                          type: string
                        namespace:
                          default: ""
                          type: string
                      required:
                      - name
                      type: object
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  env:
                    items:
                      properties:
                        name:
                          type: string
                        value:
                          nullable: true
                          type: string
                        valueFrom:
                          description: >-
                            It has one of its first two fields. The others are only here to be refused by
                            name.
                          nullable: true
                          properties:
                            configMapKeyRef:
                              nullable: true
                              properties:
                                key:
                                  type: string
                                name:
                                  type: string
                                optional:
                                  nullable: true
                                  type: boolean
                              required:
                              - name
                              - key
                              type: object
                            fieldRef:
                              nullable: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            fileKeyRef:
                              nullable: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            resourceFieldRef:
                              nullable: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            secretKeyRef:
                              nullable: true
                              properties:
                                key:
                                  type: string
                                name:
                                  type: string
                                optional:
                                  nullable: true
                                  type: boolean
                              required:
                              - name
                              - key
                              type: object
                          type: object
                      required:
                      - name
                      type: object
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  envFrom:
                    description: A later one wins over an earlier one, and `env` over them all.
                    items:
                      description: Each key of a Secret, or of a ConfigMap, becomes a variable.
                      properties:
                        configMapRef:
                          nullable: true
                          properties:
                            name:
                              type: string
                            optional:
                              nullable: true
                              type: boolean
                          required:
                          - name
                          type: object
                        prefix:
                          nullable: true
                          type: string
                        secretRef:
                          nullable: true
                          properties:
                            name:
                              type: string
                            optional:
                              nullable: true
                              type: boolean
                          required:
                          - name
                          type: object
                      type: object
                    nullable: true
                    type: array
                  environment:
                    description: Names another object. An empty namespace means the referrer's own.
                    properties:
                      name:
                        default: ""
                        type: string
                      namespace:
                        default: ""
                        type: string
                    type: object
                  functionTimeout:
                    description: In seconds. 0 means 60.
                    format: int64
                    nullable: true
                    type: integer
                  idletimeout:
                    description: Seconds until an idle instance is stopped.
                    format: int64
                    nullable: true
                    type: integer
                  invocation:
                    description: For asynchronous calls.
                    nullable: true
                    properties:
                      maxAge:
                        description: How long after it was accepted a call may still be tried. Default `6h`.
                        nullable: true
                        type: string
                      onFailure:
                        description: For a call that has become a dead letter.
                        nullable: true
                        properties:
                          function:
                            description: The function that a trigger calls, always in the trigger's own namespace.
                            nullable: true
                            properties:
                              alias:
                                description: A FunctionAlias of the function, instead of its latest code.
                                nullable: true
                                type: string
                              functionweights:
                                additionalProperties:
                                  format: int64
                                  type: integer
                                nullable: true
                                type: object
                              name:
                                type: string
                              type:
                                description: "`name` or `function-weights`."
                                type: string
                              version:
                                description: Or one of its FunctionVersions.
                                nullable: true
                                type: string
                            required:
                            - type
                            - name
                            type: object
                          topic:
                            nullable: true
                            properties:
                              messageQueueType:
                                description: "`statestore`, the default."
                                nullable: true
                                type: string
                              topic:
                                type: string
                            required:
                            - topic
                            type: object
                        type: object
                      onSuccess:
                        description: What is told how a call has ended. It has one of its two fields.
                        nullable: true
                        properties:
                          function:
                            description: The function that a trigger calls, always in the trigger's own namespace.
                            nullable: true
                            properties:
                              alias:
                                description: A FunctionAlias of the function, instead of its latest code.
                                nullable: true
                                type: string
                              functionweights:
                                additionalProperties:
                                  format: int64
                                  type: integer
                                nullable: true
                                type: object
                              name:
                                type: string
                              type:
                                description: "`name` or `function-weights`."
                                type: string
                              version:
                                description: Or one of its FunctionVersions.
                                nullable: true
                                type: string
                            required:
                            - type
                            - name
                            type: object
                          topic:
                            nullable: true
                            properties:
                              messageQueueType:
                                description: "`statestore`, the default."
                                nullable: true
                                type: string
                              topic:
                                type: string
                            required:
                            - topic
                            type: object
                        type: object
                      retry:
                        nullable: true
                        properties:
                          backoffBase:
                            description: The wait after the first failure, which each further one doubles. Default `1s`.
                            nullable: true
                            type: string
                          backoffCap:
                            description: The longest wait. Default `5m`.
                            nullable: true
                            type: string
                          jitter:
                            description: Has no effect.
                            nullable: true
                            type: boolean
                          maxAttempts:
                            description: With the first. Default 3.
                            format: int64
                            nullable: true
                            type: integer
                        type: object
                    type: object
                  onceOnly:
                    description: Use a new instance, with new files, for each call.
                    nullable: true
                    type: boolean
                  package:
                    properties:
                      functionName:
                        description: The entry point.
                        nullable: true
                        type: string
                      packageref:
                        nullable: true
                        properties:
                          name:
                            nullable: true
                            type: string
                          namespace:
                            nullable: true
                            type: string
                          resourceversion:
                            description: "Only signals a change: the live Package is what runs."
                            nullable: true
                            type: string
                        type: object
                    type: object
                  podspec:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  provisionedConcurrency:
                    nullable: true
                    properties:
                      target:
                        description: How many instances stay loaded while no window is open.
                        format: int64
                        nullable: true
                        type: integer
                      windows:
                        description: An open one replaces `target`. Of several, the largest counts.
                        items:
                          properties:
                            duration:
                              description: How long it stays open, such as `90m`.
                              type: string
                            name:
                              type: string
                            start:
                              description: >-
                                When it opens, as a cron expression. That is in UTC, unless it starts with
                                `CRON_TZ=<zone>`.
                              type: string
                            target:
                              format: int64
                              nullable: true
                              type: integer
                          required:
                          - name
                          - start
                          - duration
                          type: object
                        nullable: true
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                    type: object
                  requestsPerPod:
                    description: The most calls that one instance runs at once. 0 means 1.
                    format: int64
                    nullable: true
                    type: integer
                  resources:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  retainPods:
                    format: int64
                    nullable: true
                    type: integer
                  secrets:
                    items:
                      description: A Secret or a ConfigMap whose keys become files.
                      properties:
                        mountPath:
                          description: "Its folder below /secrets or /configs. Default: `<namespace>/<name>`."
                          nullable: true
                          type: string
                        name:
                          type: string
                        namespace:
                          default: ""
                          type: string
                      required:
                      - name
                      type: object
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  state:
                    nullable: true
                    properties:
                      backend:
                        description: Has no effect.
                        nullable: true
                        type: string
                      defaultTTL:
                        description: "For writes that give none. Default: keys stay."
                        nullable: true
                        type: string
                      keyspace:
                        description: "Functions that give the same name share their keys. Default: the function's name."
                        nullable: true
                        type: string
                      maxKeys:
                        description: 0 leaves only the tenant's quota.
                        format: int64
                        nullable: true
                        type: integer
                      maxValueBytes:
                        description: 0 means 262,144.
                        format: int64
                        nullable: true
                        type: integer
                      sticky:
                        description: "Has no effect: every instance sees the same keys."
                        nullable: true
                        properties:
                          name:
                            nullable: true
                            type: string
                          source:
                            nullable: true
                            type: string
                        type: object
                    type: object
                  streaming:
                    description: Replaces `functionTimeout` with limits for long responses.
                    nullable: true
                    properties:
                      idleTimeoutSeconds:
                        description: How long a call may send nothing. 0 means 60.
                        format: int64
                        nullable: true
                        type: integer
                      maxDurationSeconds:
                        description: How long a call may take in all. 0 means a day, which is the most.
                        format: int64
                        nullable: true
                        type: integer
                      protocol:
                        description: "`auto`, `sse`, `chunked` or `websocket`. Each works whichever is named."
                        nullable: true
                        type: string
                    type: object
                  tool:
                    description: Makes it a tool for agents.
                    nullable: true
                    properties:
                      alias:
                        description: An alias whose version is called.
                        nullable: true
                        type: string
                      description:
                        default: ""
                        description: What the tool does, for the model that chooses it.
                        type: string
                      inputSchema:
                        description: "A JSON Schema of its arguments. Default: any object."
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      toolName:
                        description: "Default: the function's name."
                        nullable: true
                        type: string
                    type: object
                  versioning:
                    description: "Has no effect: every deploy that loads becomes a version."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - environment
                - package
                - InvokeStrategy
                type: object
            required:
            - functionName
            - sequence
            - snapshot
            type: object
            x-kubernetes-validations:
            - message: a version never changes
              rule: self == oldSelf
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: httptriggers.fission.io
spec:
  group: fission.io
  names:
    kind: HTTPTrigger
    listKind: HTTPTriggerList
    plural: httptriggers
    shortNames: []
    singular: httptrigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.functionref.name
      name: Function
      type: string
    - jsonPath: .status.url
      name: URL
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Calls a function when a request matches.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              corsConfig:
                nullable: true
                properties:
                  allowCredentials:
                    nullable: true
                    type: boolean
                  allowHeaders:
                    description: "`*` allows those that are asked for."
                    items:
                      type: string
                    nullable: true
                    type: array
                  allowMethods:
                    description: "Default: the trigger's."
                    items:
                      type: string
                    nullable: true
                    type: array
                  allowOrigins:
                    description: Each is a scheme, a host and perhaps a port, or `*`. None allows no origin.
                    items:
                      type: string
                    nullable: true
                    type: array
                  exposeHeaders:
                    items:
                      type: string
                    nullable: true
                    type: array
                  maxAge:
                    description: How long a browser may keep the answer to a preflight, such as `10m`.
                    nullable: true
                    type: string
                type: object
              createingress:
                nullable: true
                type: boolean
              functionref:
                description: The function that a trigger calls, always in the trigger's own namespace.
                properties:
                  alias:
                    description: A FunctionAlias of the function, instead of its latest code.
                    nullable: true
                    type: string
                  functionweights:
                    additionalProperties:
                      format: int64
                      type: integer
                    nullable: true
                    type: object
                  name:
                    type: string
                  type:
                    description: "`name` or `function-weights`."
                    type: string
                  version:
                    description: Or one of its FunctionVersions.
                    nullable: true
                    type: string
                required:
                - type
                - name
                type: object
              host:
                nullable: true
                type: string
              ingressconfig:
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                  host:
                    nullable: true
                    type: string
                  path:
                    nullable: true
                    type: string
                  tls:
                    description: The name of a Secret.
                    nullable: true
                    type: string
                type: object
              invocationMode:
                description: "`async` queues every call."
                nullable: true
                type: string
              keepPrefix:
                description: Let the function see the prefix in its path.
                nullable: true
                type: boolean
              method:
                description: Added to `methods`.
                nullable: true
                type: string
              methods:
                items:
                  type: string
                nullable: true
                type: array
              prefix:
                description: Wins over `relativeurl`.
                nullable: true
                type: string
              relativeurl:
                nullable: true
                type: string
              routeConfig:
                description: Wins over `createingress` and `ingressconfig`.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                  gateway:
                    nullable: true
                    properties:
                      parentRefs:
                        items:
                          description: A Gateway.
                          properties:
                            name:
                              type: string
                            namespace:
                              description: "Default: the platform's."
                              nullable: true
                              type: string
                            port:
                              format: int64
                              nullable: true
                              type: integer
                            sectionName:
                              nullable: true
                              type: string
                          required:
                          - name
                          type: object
                        nullable: true
                        type: array
                    type: object
                  hostnames:
                    description: "An Ingress has only the first. Default: the trigger's host, or any."
                    items:
                      type: string
                    nullable: true
                    type: array
                  path:
                    description: "Default: the trigger's own."
                    nullable: true
                    type: string
                  provider:
                    description: "`ingress` makes an Ingress, and `gateway` an HTTPRoute."
                    type: string
                  tls:
                    description: The name of a Secret, for an Ingress.
                    nullable: true
                    type: string
                required:
                - provider
                type: object
            required:
            - functionref
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
              url:
                description: With no host, a path on the router.
                nullable: true
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: kuberneteswatchtriggers.fission.io
spec:
  group: fission.io
  names:
    kind: KubernetesWatchTrigger
    listKind: KubernetesWatchTriggerList
    plural: kuberneteswatchtriggers
    shortNames: []
    singular: kuberneteswatchtrigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.functionref.name
      name: Function
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Calls a function when Kubernetes objects change.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              functionref:
                description: The function that a trigger calls, always in the trigger's own namespace.
                properties:
                  alias:
                    description: A FunctionAlias of the function, instead of its latest code.
                    nullable: true
                    type: string
                  functionweights:
                    additionalProperties:
                      format: int64
                      type: integer
                    nullable: true
                    type: object
                  name:
                    type: string
                  type:
                    description: "`name` or `function-weights`."
                    type: string
                  version:
                    description: Or one of its FunctionVersions.
                    nullable: true
                    type: string
                required:
                - type
                - name
                type: object
              labelselector:
                additionalProperties:
                  type: string
                nullable: true
                type: object
              namespace:
                type: string
              type:
                description: "`pod`, `service`, `replicationcontroller` or `job`."
                type: string
            required:
            - namespace
            - type
            - functionref
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: messagequeuetriggers.fission.io
spec:
  group: fission.io
  names:
    kind: MessageQueueTrigger
    listKind: MessageQueueTriggerList
    plural: messagequeuetriggers
    shortNames: []
    singular: messagequeuetrigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.functionref.name
      name: Function
      type: string
    - jsonPath: .spec.topic
      name: Topic
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Calls a function for each message on a topic.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              contentType:
                nullable: true
                type: string
              cooldownPeriod:
                format: int32
                nullable: true
                type: integer
              errorTopic:
                nullable: true
                type: string
              functionref:
                description: The function that a trigger calls, always in the trigger's own namespace.
                nullable: true
                properties:
                  alias:
                    description: A FunctionAlias of the function, instead of its latest code.
                    nullable: true
                    type: string
                  functionweights:
                    additionalProperties:
                      format: int64
                      type: integer
                    nullable: true
                    type: object
                  name:
                    type: string
                  type:
                    description: "`name` or `function-weights`."
                    type: string
                  version:
                    description: Or one of its FunctionVersions.
                    nullable: true
                    type: string
                required:
                - type
                - name
                type: object
              maxReplicaCount:
                format: int32
                nullable: true
                type: integer
              maxRetries:
                format: int64
                nullable: true
                type: integer
              messageQueueType:
                nullable: true
                type: string
              metadata:
                additionalProperties:
                  type: string
                nullable: true
                type: object
              minReplicaCount:
                format: int32
                nullable: true
                type: integer
              mqtkind:
                description: "`keda` or `fission`."
                nullable: true
                type: string
              podspec:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              pollingInterval:
                format: int32
                nullable: true
                type: integer
              respTopic:
                nullable: true
                type: string
              secret:
                nullable: true
                type: string
              topic:
                type: string
            required:
            - topic
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: packages.fission.io
spec:
  group: fission.io
  names:
    kind: Package
    listKind: PackageList
    plural: packages
    shortNames:
    - pkg
    singular: package
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.buildstatus
      name: Build
      type: string
    - jsonPath: .spec.environment.name
      name: Environment
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: "A function's code: its source, what was built from it, or both."
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              buildcmd:
                description: Overrides the environment's build command.
                nullable: true
                type: string
              deployment:
                description: What runs. A successful build overwrites it.
                nullable: true
                properties:
                  checksum:
                    nullable: true
                    properties:
                      sum:
                        description: In lower-case hex.
                        nullable: true
                        type: string
                      type:
                        description: "`sha256`."
                        nullable: true
                        type: string
                    type: object
                  literal:
                    format: byte
                    nullable: true
                    type: string
                  oci:
                    description: >-
                      Only for a deployment. The platform copies the image's files, and names the
                      copy in `url`.
                    nullable: true
                    properties:
                      digest:
                        description: "`sha256:…`. It wins over the tag."
                        nullable: true
                        type: string
                      image:
                        description: Such as `registry.example.com/team/code:1`.
                        type: string
                      imagePullSecrets:
                        items:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        nullable: true
                        type: array
                      subPath:
                        description: "The folder of the image that holds the code. Default: all of it."
                        nullable: true
                        type: string
                    required:
                    - image
                    type: object
                  type:
                    description: "`literal`, `url` or `oci`."
                    nullable: true
                    type: string
                  url:
                    nullable: true
                    type: string
                type: object
              environment:
                description: Names another object. An empty namespace means the referrer's own.
                properties:
                  name:
                    default: ""
                    type: string
                  namespace:
                    default: ""
                    type: string
                type: object
              source:
                nullable: true
                properties:
                  checksum:
                    nullable: true
                    properties:
                      sum:
                        description: In lower-case hex.
                        nullable: true
                        type: string
                      type:
                        description: "`sha256`."
                        nullable: true
                        type: string
                    type: object
                  literal:
                    format: byte
                    nullable: true
                    type: string
                  oci:
                    description: >-
                      Only for a deployment. The platform copies the image's files, and names the
                      copy in `url`.
                    nullable: true
                    properties:
                      digest:
                        description: "`sha256:…`. It wins over the tag."
                        nullable: true
                        type: string
                      image:
                        description: Such as `registry.example.com/team/code:1`.
                        type: string
                      imagePullSecrets:
                        items:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        nullable: true
                        type: array
                      subPath:
                        description: "The folder of the image that holds the code. Default: all of it."
                        nullable: true
                        type: string
                    required:
                    - image
                    type: object
                  type:
                    description: "`literal`, `url` or `oci`."
                    nullable: true
                    type: string
                  url:
                    nullable: true
                    type: string
                type: object
            required:
            - environment
            type: object
          status:
            default:
              buildstatus: pending
              observedGeneration: -1
            nullable: true
            properties:
              buildlog:
                nullable: true
                type: string
              buildstatus:
                description: "`pending`, `running`, `succeeded`, `failed` or `none`."
                nullable: true
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              contentHash:
                description: A fingerprint of the source and of the deployment that `buildstatus` is about.
                nullable: true
                type: string
              lastUpdateTimestamp:
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: timetriggers.fission.io
spec:
  group: fission.io
  names:
    kind: TimeTrigger
    listKind: TimeTriggerList
    plural: timetriggers
    shortNames: []
    singular: timetrigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.functionref.name
      name: Function
      type: string
    - jsonPath: .spec.cron
      name: Schedule
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Calls a function on a schedule.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              cron:
                type: string
              functionref:
                description: The function that a trigger calls, always in the trigger's own namespace.
                properties:
                  alias:
                    description: A FunctionAlias of the function, instead of its latest code.
                    nullable: true
                    type: string
                  functionweights:
                    additionalProperties:
                      format: int64
                      type: integer
                    nullable: true
                    type: object
                  name:
                    type: string
                  type:
                    description: "`name` or `function-weights`."
                    type: string
                  version:
                    description: Or one of its FunctionVersions.
                    nullable: true
                    type: string
                required:
                - type
                - name
                type: object
              method:
                default: POST
                nullable: true
                type: string
              subpath:
                default: /
                nullable: true
                type: string
            required:
            - cron
            - functionref
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that the conditions are about.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
