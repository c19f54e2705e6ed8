# Where the images are: <repository>/<image>:<imageTag>. The defaults are the names that scripts/images gives them.
repository: localhost
image: meitner/meitner
runtimeImages:
  python: meitner/python
  nodejs: meitner/nodejs
  go: meitner/go
  php: meitner/php
  ruby: meitner/ruby
  binary: meitner/binary
builderImages:
  python: meitner/python-builder
  nodejs: meitner/nodejs-builder
  go: meitner/go-builder
  php: meitner/php-builder
  ruby: meitner/ruby-builder
  binary: meitner/binary-builder
# The versions in those images. A project's `.python-version`, `engines` and the like are held to them.
languageVersions:
  python: "3.13"
  nodejs: "24"
# Further versions for projects to choose, as [{language: python, version: "3.12", image: …, builderImage: …}]. The
# images are named in full.
otherLanguageVersions: []
# Default: the chart's appVersion.
imageTag: ""
pullPolicy: IfNotPresent
# As [{name: …}]. Cells name them too, and look for them in their tenant's namespace.
imagePullSecrets: []

# Namespaces that are tenants with no label.
defaultNamespace: default
additionalFissionNamespaces: []
# Where the cells and the builds of the namespace `default` run instead.
functionNamespace: ""
builderNamespace: ""
# Create those two if they do not exist.
createNamespace: true

routerServiceType: LoadBalancer
# With a NodePort only.
routerPort: 31314
# Of the console's Service.
serviceType: ClusterIP

# Each public function of the console's tenants gets a host one label below this, such as fn.example.com. Point *.<domain> at the
# router. If something else than the Ingress below ends TLS, write https://fn.example.com.
functionDomain: ""
# For those hosts.
functionIngress:
  enabled: true
  className: ""
  annotations: {}
  # The Secret with a certificate for *.<domain>.
  tlsSecretName: ""

# Each domain that a console's tenant has proven becomes an Ingress that leads to the router, or with a gateway an HTTPRoute.
domains:
  ingressClassName: ""
  # A Gateway, by default in the release's namespace. It must allow routes from there, and for certificates ListenerSets.
  gateway: {name: "", namespace: ""}
  # cert-manager's ClusterIssuer, or its Issuer in the release's namespace. With neither, domains have no certificates.
  clusterIssuer: ""
  issuer: ""
  annotations: {}

# For the platform's own pods.
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}

# Certificates that builds, downloads, sign-in and S3 trust besides the usual ones, as PEM.
caCertificates: ""

crds:
  # Install and upgrade the CRDs. Those that something else installed, such as Fission's, are left as they are.
  install: true

keys:
  # A Secret whose `key` has 32 random characters or more. Without one, the controller makes a key in the Secret `meitner-keys`.
  existingSecret: ""

# Makes every call to the router need a token from its login path. Triggers and /fn are not affected.
authentication:
  enabled: false
  authUriPath: /auth/login
  # The password is random. It is in the Secret `router`.
  authUsername: admin
  # Random if empty.
  jwtSigningKey: ""
  # In seconds.
  jwtExpiryTime: 120
  jwtIssuer: fission

router:
  replicas: 1
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 50m, memory: 64Mi}

controller:
  # One leads, and the others stand by.
  replicas: 1
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 50m, memory: 64Mi}

cli:
  # Who may reach the console through the API server, which `meitner` does for archives, data, calls and logs when it uses a
  # kubeconfig. They get those only of namespaces in which they can create Packages. Empty closes that way.
  groups: ["system:authenticated"]

console:
  # Set it once to the id that a console names when it refuses to start, to go on without a part that is lost.
  adopt: ""
  # More than 1 needs PostgreSQL in `ledger`, and S3 in `persistence`.
  replicas: 1
  # For example eks.amazonaws.com/role-arn, for S3 with no keys.
  serviceAccountAnnotations: {}
  # Who vouches for JWTs. One goes to the provider of its iss, or else to the first, so all others need an issuer:
  #   - {name: prod, issuer: "https://id.example.com", clientId: meitner, existingSecret: sign-in}
  #   - {name: test, issuer: "https://example.com", verify: "https://example.com/whoami", realm: prod}
  # With a clientId, people sign in with a browser. Its secret is the entry clientSecret, or existingSecretKey, of existingSecret.
  providers: []
  sessionLifetime: 12h
  # The DNS server to ask for the records that prove tenants' domains, if the cluster's own does not see the public ones.
  dnsResolver: ""
  # Take any text of 6 characters or more as a token; whoever knows the text is that tenant.
  demoTokens: false
  maxDemoTenants: 1000
  # Requests a second that each tenant may make to each console's API.
  maxApiRate: 200
  # Asynchronous calls of one tenant that may wait, or be dead letters.
  maxQueuedCalls: 20000
  # Let a demo token take over a namespace that an earlier console made.
  demoTokensAdopt: false
  # Default: RollingUpdate with PostgreSQL and S3, and otherwise Recreate, because two consoles must not share a volume.
  strategy: {}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  ingress:
    enabled: false
    className: ""
    host: ""
    annotations: {}
    # The Secret with the host's certificate.
    tlsSecretName: ""

# PostgreSQL for API tokens, runs, logs and usage, instead of SQLite on the console's volume. Nothing is moved from one to the other.
ledger:
  # A Secret with a URL such as postgres://meitner:password@db.example.com/meitner?sslmode=verify-full, and its key.
  # Its other entries are files in /etc/ledger, for the URL's sslrootcert, sslcert and sslkey.
  existingSecret: ""
  existingSecretKey: url
  # Instead of those: the URL, which the chart puts into a Secret.
  url: ""

logs:
  # How long functions' lines are kept.
  retention: 7d

usage:
  # How long usage is kept by the hour.
  retention: 400d
  # A billing system, to which usage is posted.
  webhook:
    url: ""
    # A Secret with what signs the posts, and its key.
    existingSecret: ""
    existingSecretKey: secret
    interval: 1m

# The console's volume, for API tokens, the runs of schedules, and code that is built or over 256 KiB. Without it, those are
# lost when the console's pod is replaced. With PostgreSQL and S3 there is none.
persistence:
  enabled: true
  # Fission's own will do, and its archives are then used where they are.
  existingClaim: ""
  storageClass: ""
  accessMode: ReadWriteOnce
  size: 8Gi
  # Where the code is kept: local (on the volume) or s3.
  storageType: local
  s3:
    bucketName: ""
    # Installations must not share one.
    subDir: ""
    # Unless it is Amazon's. With no scheme, it is HTTPS.
    endPoint: ""
    # Default: the one that the store names.
    region: ""
    accessKeyId: ""
    secretAccessKey: ""
    # Instead of those two: a Secret with STORAGE_S3_ACCESS_KEY_ID and STORAGE_S3_SECRET_ACCESS_KEY.
    existingSecret: ""

archives:
  maxSize: 50Mi
  maxUnpacked: 1Gi
  # How long an archive may be without a package, and the time between prunings.
  pruneGrace: 1m
  # How long an upload waits for its turn. One that sends nothing for half as long is dropped.
  uploadWait: 1m
  # Registries from which OCI packages are pulled without TLS, each as host or host:port.
  insecureRegistries: []

builds:
  timeout: 10m
  # Its files count towards its memory.
  memory: 2Gi
  cpu: "2"
  # How many tenants can be building at once.
  atOnce: 4
  # Variables for every build, such as PIP_INDEX_URL or https_proxy. Tenants can read them.
  env: {}

# Message queue triggers of the kind `keda`. KEDA itself is installed apart.
mqt_keda:
  enabled: true
  connector_images:
    kafka: {image: ghcr.io/fission/keda-kafka-http-connector, tag: v0.17}
    rabbitmq: {image: ghcr.io/fission/keda-rabbitmq-http-connector, tag: v0.15}
    aws_sqs: {image: ghcr.io/fission/keda-aws-sqs-http-connector, tag: v0.16}
    awskinesis: {image: ghcr.io/fission/keda-aws-kinesis-http-connector, tag: v0.15}
    gcp_pubsub: {image: ghcr.io/fission/keda-gcp-pubsub-http-connector, tag: v0.11}
    nats_steaming: {image: ghcr.io/fission/keda-nats-streaming-http-connector, tag: v0.18}
    nats_jetstream: {image: ghcr.io/fission/keda-nats-jetstream-http-connector, tag: v0.9}
    redis: {image: ghcr.io/fission/keda-redis-http-connector, tag: v0.8}

# The networks of the Ingress controller or load balancer in front of the router and the console, such as [10.1.0.0/16].
# Their X-Forwarded-* headers then reach functions. Whoever connects from there can claim any address.
trustedProxies: []

calls:
  # Until an idle instance is stopped, unless its function says otherwise.
  idleTimeout: 2m
  maxBody: 128Mi
  # How long a client's connection may be idle. Keep it above your load balancer's.
  keepAlive: 620s
  # For each tenant, in each router, console and controller.
  maxInFlight: 2048
  # How long running calls may take to finish when a router or the console stops.
  drainSeconds: 60

cells:
  # Until a cell with no instances is stopped.
  idleTimeout: 5m
  resources:
    requests: {cpu: 25m, memory: 64Mi}
    limits: {cpu: "2", memory: 768Mi}
  # For example gvisor or kata.
  runtimeClassName: ""
  # Default: one that the chart makes, with the value 0. Every pod of this class counts against its namespace's quota of cells.
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# For MessageQueueTriggers with `mqtkind: fission`.
kafka:
  enabled: false
  # Separated by commas.
  brokers: broker.kafka:9092
  # A tenant has the topics that start with its namespace and a dot. Others are granted here, by namespace or to "*":
  #   shop: [orders, "billing-*"]
  grants: {}
  authentication:
    tls:
      enabled: false
      insecureSkipVerify: false
      # Each is PEM, or the path of a file in the chart. Without caCert, the usual authorities are trusted.
      caCert: ""
      userCert: ""
      userKey: ""
    sasl:
      # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
      mechanism: ""
      username: ""
      password: ""
    # Instead of the values above: a Secret with those of caCert, userCert, userKey, username and password that are needed.
    existingSecret: ""

tenants:
  # What removing the label does: dispatch-remove or track-only.
  removal: dispatch-remove
  # Give every tenant the quota, Pod Security level and egress policy that the console's tenants get.
  confineAll: false
  # Close the other tenants' cells to link-local and private addresses, other tenants and the admin ports. Policies only
  # add to each other, so turn this off if your own are stricter.
  egressPolicy: true
  # Addresses of the cluster's DNS, besides those in pods' resolv.conf. This one is NodeLocal DNSCache's.
  resolvers: [169.254.20.10]
  # Private networks that the egress policy leaves open and packages may come from, such as 10.1.0.0/16.
  allowedNetworks: []
  # The StorageClass of the volumes that tenants make through the API. Empty takes the cluster's default one.
  volumeClass: ""
  quota:
    functions: 20
    packages: 40
    httpTriggers: 20
    timeTriggers: 20
    secrets: 50
    tokens: 50
    otherObjects: 50
    storage: 1Gi
    logs: 16Mi
    state: 256Mi
    volumes: 2Gi
    pods: 30
    requests: {cpu: "1", memory: 2Gi}
    limits: {cpu: "12", memory: 6Gi}

# Refuses objects that break the rules when they are written. The console serves it.
webhook:
  enabled: true
  # On the console's pods. A private GKE control plane reaches only this one; on EKS with Fargate it is taken.
  port: 10250
  # While the console is away: Ignore lets objects in, and those that are wrong get an Event; Fail refuses all.
  failurePolicy: Ignore
  # Default: every namespace.
  namespaceSelector: {}

# How many functions in shared cells get a small pod at once, for `fission fn log` and `fn pods`. 0 starts none.
logPods: 20

# On Kubernetes 1.30 and later, confine the platform's own writes to tenants.
admissionPolicy:
  enabled: true

# For the Prometheus Operator. Either is enough.
serviceMonitor:
  enabled: false
  labels: {}
podMonitor:
  enabled: false
  labels: {}
# The alerts of files/alerts.yaml, for the Prometheus Operator.
prometheusRule:
  enabled: false
  labels: {}
  # The names of alerts to leave out.
  disabled: []
# files/dashboard.json as a ConfigMap, where Grafana's sidecar looks for it.
grafanaDashboard:
  enabled: false
  # Default: the release's.
  namespace: ""
  labels: {grafana_dashboard: "1"}
metrics:
  # The most series that all functions together have in each pod's /metrics.
  maxFunctionSeries: 50000
  # The bearer token without which /metrics leaves out the series that name tenants and functions. With a monitor and neither
  # of these, the controller makes one, in the Secret `meitner-metrics`.
  token: ""
  # Instead: a Secret with it as `token`.
  existingSecret: ""

# Of the platform's own pods: text or json.
logFormat: text

openTelemetry:
  # A collector that takes OTLP over HTTP, usually on port 4318; gRPC is not spoken. Without one nothing is traced.
  otlpCollectorEndpoint: ""
  # For an endpoint with no scheme: http rather than https.
  otlpInsecure: true
  # As name=value,name=value.
  otlpHeaders: ""
  # A Secret with OTEL_EXPORTER_OTLP_HEADERS, or any other OTEL_* variables.
  existingSecret: ""
  # always_on, always_off or traceidratio. With parentbased_ before it, a caller's own decision is followed.
  tracesSampler: parentbased_traceidratio
  tracesSamplingRate: 0.1
