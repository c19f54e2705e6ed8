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
  - name: v1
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
            nullable: true
            properties:
              status:
                description: "`pending`, `succeeded` or `failed`."
                type: string
            required:
            - status
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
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
  - name: v1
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
        required:
        - spec
        type: object
    served: true
    storage: true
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
  - name: v1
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
                  description: Names another object. An empty namespace means the referrer's own.
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - name
                  - namespace
                  type: object
                nullable: true
                type: array
              environment:
                description: Names another object. An empty namespace means the referrer's own.
                properties:
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - name
                - namespace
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
                  description: Names another object. An empty namespace means the referrer's own.
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - name
                  - namespace
                  type: object
                nullable: true
                type: array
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
            required:
            - environment
            - package
            - InvokeStrategy
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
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
  - name: v1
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
              secondaryVersion:
                description: It gets the rest of the calls.
                nullable: true
                type: string
              version:
                description: The name of a FunctionVersion.
                type: string
              weight:
                description: The percentage of calls that `version` gets. Default 100.
                format: int64
                nullable: true
                type: integer
            required:
            - functionName
            - version
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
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
  - name: v1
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
                        format: byte
                        nullable: true
                        type: string
                      type:
                        description: "`literal` or `url`."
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
                        type: string
                      namespace:
                        type: string
                    required:
                    - name
                    - namespace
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
                      type:
                        description: "`literal` or `url`."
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
                      description: Names another object. An empty namespace means the referrer's own.
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                    nullable: true
                    type: array
                  environment:
                    description: Names another object. An empty namespace means the referrer's own.
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                    - name
                    - namespace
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
                      description: Names another object. An empty namespace means the referrer's own.
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                    nullable: true
                    type: array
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
        required:
        - spec
        type: object
    served: true
    storage: true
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
  - name: v1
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
            required:
            - functionref
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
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
  - name: v1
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
        required:
        - spec
        type: object
    served: true
    storage: true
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
  - name: v1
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
        required:
        - spec
        type: object
    served: true
    storage: true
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
  - name: v1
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
                  type:
                    description: "`literal` or `url`."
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
                    type: string
                  namespace:
                    type: string
                required:
                - name
                - namespace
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
                  type:
                    description: "`literal` or `url`."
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
            nullable: true
            properties:
              buildlog:
                nullable: true
                type: string
              buildstatus:
                default: pending
                description: "`pending`, `running`, `succeeded`, `failed` or `none`."
                nullable: true
                type: string
              lastUpdateTimestamp:
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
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
  - name: v1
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
        required:
        - spec
        type: object
    served: true
    storage: true
