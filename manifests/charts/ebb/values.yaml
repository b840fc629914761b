# `make generate` makes docs/reference/chart-values.md of this file and its comments.

# One image holds every program. None is published: build it with `make image`.
image:
  repository: localhost/ebb # Without a tag.
  tag: "" # Defaults to the chart's appVersion.
  digest: "" # sha256:..., used in place of the tag.
  pullPolicy: IfNotPresent # When the kubelet pulls the image.
  pullSecrets: [] # Names of Secrets in the release's namespace.

# How every program reads a pod's QoS level.
qos:
  # Pod annotations, as key=value, that also mean a level.
  selectors:
    reclaimed: []
    shared: []
    dedicated: []
    system: []
  # standardKey=aliasKey: annotations read when a pod lacks that enhancement.
  enhancementAliases: []
  # Enhancement entries for pods that omit them, such as numa_exclusive: "true".
  enhancementDefaults: {}

crds:
  # A CRD that someone else installed is left alone, and none is ever deleted.
  install: true

# Before an uninstall or a dry run, a hook stops lending and evicts the pods on lent capacity.
# After an uninstall, another replaces the Pending pods that the label converted. See docs/install.md.
drain:
  enabled: true # The hooks have the controller's image and placement.
  timeout: 4m # The first then fails, and the agents stay. Keep Helm's --timeout longer.

# Moving workloads onto lent capacity. See docs/adoption.md.
adoption:
  mutatingPolicy:
    # Convert new pods that have the label ebb.sh/reclaimed: "true". It is left out where the API is not
    # served, as before Kubernetes 1.36.
    enabled: true
  validatingPolicy:
    # Warn of the usual slips, and deny a change of a pod's level. It is left out before Kubernetes 1.30.
    enabled: true
  priorityClass:
    # The class for converted pods that name none. An empty name sets no class.
    name: ebb-reclaimed
    # Create it, with the value -100. One that exists is left alone, and none is ever deleted.
    create: true
  helperContainer:
    # The CPU that a converted pod borrows for a container, other than its main one, that states no amounts.
    cpu: 100m
    # The memory that it borrows for such a container. This is the container's limit too.
    memory: 128Mi

# Reserves the annotations that protect a pod for those whom RBAC allows them. See SECURITY.md.
protectionPolicy:
  # It needs Kubernetes 1.30.
  enabled: false
  # More annotations that protect from preemption, such as those of your own checkers.
  extraAnnotations: []

criticalPodsQuota:
  # Outside kube-system, GKE admits the system-* priority classes only with this quota.
  enabled: true

# Scraping. See docs/monitoring.md.
serviceMonitor:
  enabled: false # It needs the Prometheus Operator's CRDs.
  labels: {} # Those by which your Prometheus selects ServiceMonitors.
  interval: 30s # Time between two scrapes.

# Alerts.
prometheusRule:
  enabled: false # It needs the Prometheus Operator's CRDs.
  labels: {} # Those by which your Prometheus selects PrometheusRules.
  alertLabels: {} # Added to every alert, for routing.
  disabledAlerts: [] # Names of alerts to leave out.

# A dashboard, in a ConfigMap.
grafanaDashboard:
  enabled: false # Grafana's sidecar loads it.
  namespace: "" # Where the sidecar looks. Defaults to the release's.
  labels: {} # Those that the sidecar looks for. With none, grafana_dashboard: "1".
  annotations: {} # Such as the one that names a folder.

# How the alerts and the dashboard find a program that the chart's ServiceMonitors do not scrape.
metricSelectors:
  scheduler: "" # PromQL label matchers for its targets, such as job="kube-scheduler".
  agent: "" # The same. Its targets need a label node.
  controller: "" # The same.

scheduler:
  # Turn it off where ebb is already the cluster's own scheduler, and set name to default-scheduler.
  enabled: true

  # The profile: pods choose it with spec.schedulerName.
  name: ebb-scheduler
  # spread prefers the emptiest node, binpack the fullest.
  strategy: spread
  numa:
    # none, native (the kubelet's Topology Manager) or dynamic (Katalyst's agent).
    # auto is native with ebb's agent, and none without.
    policy: auto
    # For native: a node without a CustomNodeResource takes any pod.
    allowUnreportedNodes: true
    # Refuse keeps a dedicated_cores pod off nodes that cannot pin it as it asks. Warn only sends an event.
    unenforcedPolicy: Refuse
  # Keep pinned CPUs from being oversold on overcommitted nodes.
  overcommitment: false
  # Arguments of QoSAwarePreemption, such as preemptMinIntervalSeconds: 60.
  preemption: {}

  # More profiles, such as {name: ebb-binpack, strategy: binpack}. Each takes from above whatever it omits.
  extraProfiles: []
  # Evict what is bound of a gang whose other members have found no node for this long. 0 never does.
  partialGangTimeoutSeconds: 600
  # After this wait, the oldest gang that could fit keeps other pods off the nodes that it needs. 0 never does.
  reserveAfterSeconds: 300
  sharing:
    # Namespaces share lent capacity equally, or by their ElasticQuotas. It installs that CRD. See docs/sharing.md.
    enabled: false
  loadAware:
    # Prefer the nodes that the agent measures as least busy. No node is refused for its load. See docs/load-aware.md.
    enabled: false

  # A whole KubeSchedulerConfiguration, in place of all the above. It may be a
  # map, or text: --set-file scheduler.config=FILE.
  config: null

  replicas: 2 # One leads, and the others stand by.

  # Every component has the keys from here on.

  image: {} # Overrides keys of the image at the top.
  logLevel: 0 # The flag --v.
  extraArgs: [] # More flags, each as --name=value. They come last.
  env: [] # More environment variables.
  resources: # Those of the container.
    requests: {cpu: 100m, memory: 256Mi}
  priorityClassName: system-cluster-critical # As in a pod's spec.
  nodeSelector: # As in a pod's spec.
    kubernetes.io/os: linux
  tolerations: [] # As in a pod's spec.
  affinity: {} # As in a pod's spec.
  topologySpreadConstraints: [] # As in a pod's spec. A Deployment with none spreads over nodes.
  podAnnotations: {} # Added to the pods.
  podLabels: {} # Added to the pods.

# Lends each node's idle capacity, and takes it back. Its namespace must allow hostPath volumes.
agent:
  # Turn it off where Katalyst's agent runs.
  enabled: true
  # Publish what each node would lend. Lend, limit and evict nothing.
  dryRun: false
  # What holds an agent's token to its own node: impersonation (from Kubernetes 1.36), policy (from 1.30) or none.
  # auto is the first that the cluster has. See SECURITY.md.
  confinement: auto

  lending:
    # No node lends, nor does one that joins later. Batch pods that run stay.
    paused: false
    # A label selector, as for kubectl -l: only the nodes that it matches lend. Control-plane nodes
    # and Karpenter's lend only with the label ebb.sh/lend=true, or if a selector here asks for them.
    selector: ""
    # A node lends CPU until this share of its allocatable is in use.
    cpuPercent: 80
    # The same for memory.
    memoryPercent: 85
    # Other percentages for some nodes, such as {selector: pool=web, cpuPercent: 60}. The first match applies.
    pools: []
    # A new or uncordoned node lends nothing for this long.
    warmUp: 10m
  # Write reclaimed pods' limits to their cgroups. The kubelet sets none.
  enforceLimits: true
  # Kill reclaimed pods on the node when memory runs out too fast for an eviction. It needs enforceLimits.
  memoryGuard: true
  nri:
    # Write the limits before a container starts. Whoever reaches this socket is root on the node.
    enabled: true
    # The folder of the runtime's nri.sock. Where it has none, the agent does without.
    dir: /var/run/nri

  eviction:
    # Built-in plugins: a name turns one on, -name off, and * all others on.
    plugins: ["*"]
    # Move reclaimed pods on when they get too little of the CPU they borrowed.
    cpuSuppression: true
    # Evict when reclaimed pods request this many times the memory that is idle.
    reclaimedMemoryThreshold: 1.5
    # The longest grace period of a reclaimed pod, by cause. 0 leaves it its own.
    graceSeconds: {capacity: 60, memory: 1, cpu: 0}
    # How pods are removed. deletion-api-killer ignores PodDisruptionBudgets.
    podKiller: eviction-api-killer
    outOfTreePlugins:
      # Without them, the agent needs neither their folder nor the right to patch Nodes.
      enabled: true
      # The folder of their sockets on the node.
      dir: /var/lib/katalyst/plugin-socks
      # Admit only the plugins whose token may register them.
      strictAuthentication: true

  # Where the node mounts its cgroups.
  cgroupRoot: /sys/fs/cgroup
  kubelet:
    # The folder of the kubelet's pod-resources socket, which NUMA zones need. It may be "".
    podResourcesDir: /var/lib/kubelet/pod-resources
    # Ask the kubelet for its settings, on its own port. It answers from Kubernetes 1.33.
    configz: true
    # The file that stands in where it does not answer. It may be "".
    configFile: /var/lib/kubelet/config.yaml
  # Where SELinux is enforcing, a type that may use those paths, such as spc_t.
  seLinuxOptions: {}

  image: {}
  logLevel: 0
  extraArgs: []
  env: []
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  priorityClassName: system-node-critical
  nodeSelector:
    kubernetes.io/os: linux
  # It is needed most on a node under pressure.
  tolerations:
  - operator: Exists
  affinity: {}
  topologySpreadConstraints: []
  podAnnotations: {}
  podLabels: {}

# Writes the status of PodGroups, and publishes the baselines of ServiceProfileDescriptors.
controller:
  # Without it, PodGroups have no status and no baseline is published.
  enabled: true
  # Write the status of PodGroups. Turn it off where scheduler-plugins' controller runs.
  podGroups: true
  # With scheduler.sharing, write the status of ElasticQuotas, and record their last valid min. Turn it off where scheduler-plugins' controller runs.
  elasticQuotas: true
  # Move Volcano's PodGroups from Pending to Inqueue, which its Jobs wait for. Only where Volcano's scheduler does not run.
  volcanoPodGroups: false
  # Publish baselines. Turn it off where Katalyst's SPD controller runs.
  baselines: true
  # What a ServiceProfileDescriptor may target, as resource.version.group. The controller may read these.
  workloadResources: [deployments.v1.apps, statefulsets.v1.apps, replicasets.v1.apps, daemonsets.v1.apps, jobs.v1.batch]

  replicas: 2 # One leads, and the others stand by.

  image: {}
  logLevel: 0
  extraArgs: []
  env: []
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  podAnnotations: {}
  podLabels: {}
