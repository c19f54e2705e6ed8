# Where the images are: <repository>/<image>:<imageTag>. The defaults are the names that scripts/images gives them.
repository: localhost
image: meitner/meitner
runtimeImages:
  python: meitner/python
  nodejs: meitner/nodejs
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

# For the platform's own pods.
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}

crds:
  # Install and upgrade the CRDs. Those that something else installed, such as Fission's, are left as they are.
  install: true

keys:
  # A Secret whose `key` has 32 random characters or more. Without one the chart makes its own, and keeps it through
  # upgrades by reading it back; tools that only render charts, such as Argo CD, cannot, and need this.
  existingSecret: ""

router:
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 64Mi}

controller:
  # One leads, and the others stand by.
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 64Mi}

console:
  # Take any text of 6 characters or more as a token; whoever knows the text is that tenant.
  demoTokens: false
  maxDemoTenants: 1000
  # RollingUpdate needs a volume that two pods can mount at once.
  strategy:
    type: Recreate
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  ingress:
    enabled: false
    className: ""
    host: ""
    annotations: {}
    # The Secret with the host's certificate.
    tlsSecretName: ""

# The console's volume, for code of over 256 KiB. Without it, such code is lost when the console's pod is replaced.
persistence:
  enabled: true
  existingClaim: ""
  storageClass: ""
  accessMode: ReadWriteOnce
  size: 8Gi

calls:
  # Until an idle instance is stopped, unless its function says otherwise.
  idleTimeout: 2m
  maxBody: 128Mi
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
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

tenants:
  # What removing the label does: dispatch-remove or track-only.
  removal: dispatch-remove
  # Give every tenant the quota, Pod Security level and egress policy that the console's tenants get.
  confineAll: false
  # Private networks that the egress policy leaves open, such as 10.1.0.0/16.
  allowedNetworks: []
  quota:
    functions: 20
    packages: 40
    httpTriggers: 20
    pods: 30
    requests: {cpu: "1", memory: 2Gi}
    limits: {cpu: "12", memory: 6Gi}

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
