image:
  # No image is published. Build the Dockerfile, then push it or load it into the nodes.
  repository: gangsched
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The flags of `gangsched run`.

# The schedulerNames to serve. The first names the Lease and the record of evictions.
schedulerNames: [gangsched]
# pack or spread.
placement: pack
# How long a gang waits before room is reserved for it.
reserveAfter: 5m
# After how long past use counts half in the fair order. With 0, only present use counts.
usageHalfLife: 7d
# enabled, dry-run or disabled.
preemption: enabled
# The node label whose value is the node's flavor, such as its model of GPU.
flavorLabel: nvidia.com/gpu.product
# The class with which gangs ask Cluster Autoscaler for all their nodes at once, such as
# best-effort-atomic-scale-up.autoscaling.x-k8s.io. Empty: they do not.
provisioningClass: ""
# Lets the scheduler patch Deployments, StatefulSets, LeaderWorkerSets and Volcano Jobs, so that it can hold one that
# runs past its queue's maxRuntimeSeconds. Without it, such a workload is evicted and queues as new.
holdAnyWorkload: false
# Health and metrics. An empty host means every address, IPv4 and IPv6.
listen:
  host: ""
  port: 8080
# false allows one replica only.
leaderElect: true
# Where those two are kept. Empty means the release's namespace.
leaseNamespace: ""
# A kubeconfig in a Secret, to use in place of the service account. Its user needs permissions of its own.
kubeconfig:
  secret: ""
  key: kubeconfig
# A context of that kubeconfig.
context: ""

# The pods.

# One leads, and the others keep their caches warm.
replicas: 2
resources:
  # No CPU limit: a throttled leader binds slowly and may miss a renewal of its Lease.
  requests: {cpu: 500m, memory: 256Mi}
  limits: {memory: 2Gi}
priorityClass:
  # A class that PodGroups cannot name. Empty means none.
  name: system-cluster-critical
  # Create the class, for a cluster that keeps system-* classes to itself. It needs another name.
  create: false
  value: 1000000000
disruptionBudget:
  enabled: true
# No UID or GID: the image runs as 65532, and OpenShift assigns its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
# More variables for the container, such as HTTPS_PROXY.
env: []

# The rest of the cluster.

# Let the built-in view, edit and admin roles cover PodGroups, and view cover every kind of workload.
aggregateRoles: true
# Renew the Lease at the API server's leader-election priority, where binds cannot crowd it out.
flowSchema:
  enabled: true
# Keep users from editing the annotation that says which queue a bound pod is charged to.
queuePolicy:
  enabled: true
# Create the scheduling.x-k8s.io PodGroup CRD if the cluster has none. Helm never changes or deletes it.
coscheduling:
  createCRD: false
# Let a PodGroup, or a pod or template for gangsched, name a priority class only if its author may `use` it, by RBAC.
priorityPolicy:
  enabled: false
  # Classes that anyone may name. The cluster's default class is added if Helm can look it up.
  openClasses: []
# Let the annotation gangsched.io/user name only the user who writes it.
userPolicy:
  enabled: false
  # Operators that may copy it to what they create, as system:serviceaccount:NAMESPACE:NAME. Built-in controllers may.
  controllers: []

# A ClusterRole that reads GangQueues and GangBookings. It exists with aggregateRoles too, for you to bind.
viewerRole:
  # Groups to bind it to, such as system:authenticated. A booking's status names gangs of every namespace.
  groups: []

# `gangsched dashboard` for all users, behind an SSO proxy, and the server that the commands ask with --server.
# It takes the image, the security contexts, nodeSelector and tolerations from above.
sharedDashboard:
  enabled: false
  # Each has watches and a rate limit of its own.
  replicas: 1
  port: 8642
  # A Secret of the type kubernetes.io/tls. Without one, tokens cross the cluster's network in the clear.
  tlsSecret: ""
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 4Gi}
  serviceAnnotations: {}
  podLabels: {}
  podAnnotations: {}

# Monitoring. The first two need the Prometheus Operator's CRDs; the labels are what its Prometheus selects by.

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
# A ConfigMap with a Grafana dashboard. The label is the one that Grafana's sidecar looks for.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
