# One image holds every program. None is published: build it with `make image`.
image:
  repository: localhost/ebb
  tag: ""    # Defaults to the chart's appVersion.
  digest: "" # sha256:..., used in place of the tag.
  pullPolicy: IfNotPresent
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
  # `helm template` cannot see the cluster: there, turn this off if they exist.
  install: true

# Moving workloads onto lent capacity. See docs/adoption.md.
adoption:
  # Converts new pods that have the label ebb.sh/reclaimed: "true". It is left out where the API
  # is not served. `helm template` needs --api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy.
  mutatingPolicy:
    enabled: true
  # Warns of the usual slips, and denies a change of a pod's level.
  validatingPolicy:
    enabled: true
  # The class for converted pods that name none. An empty name sets no class.
  priorityClass:
    name: ebb-reclaimed
    create: true # With the value -100. One that exists is left alone, and none is ever deleted.

# Outside kube-system, GKE admits the system-* priority classes only with this quota.
criticalPodsQuota:
  enabled: true

# Needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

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
  # Keep pinned CPUs from being oversold on overcommitted nodes.
  overcommitment: false
  # Arguments of QoSAwarePreemption, such as preemptMinIntervalSeconds: 60.
  preemption: {}

  # More profiles. Each has a name, and takes from above whatever it omits:
  # - {name: ebb-binpack, strategy: binpack}
  extraProfiles: []
  # Evict what is bound of a gang whose other members have found no node for this long. 0 never does.
  partialGangTimeoutSeconds: 600

  # A whole KubeSchedulerConfiguration, in place of all the above. It may be a
  # map, or text: --set-file scheduler.config=FILE.
  config: null

  replicas: 2

  # Every component has enabled, and the keys from here on.
  image: {} # Overrides keys of the image at the top.
  logLevel: 0
  extraArgs: []
  env: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  topologySpreadConstraints: [] # A Deployment with none spreads over nodes.
  podAnnotations: {}
  podLabels: {}

# Lends each node's idle capacity, and takes it back. Its namespace must allow hostPath volumes.
agent:
  # Turn it off where Katalyst's agent runs.
  enabled: true
  # Publish what each node would lend. Lend, limit and evict nothing.
  dryRun: false

  lending:
    # A node lends until this share of its allocatable is in use.
    cpuPercent: 60
    memoryPercent: 65
    # A new or uncordoned node lends nothing for this long.
    warmUp: 10m
  # Write reclaimed pods' limits to their cgroups. The kubelet sets none.
  enforceLimits: true

  eviction:
    # Built-in plugins: a name turns one on, -name off, and * all others on.
    plugins: ["*"]
    # Move reclaimed pods on when they get too little of the CPU they borrowed.
    cpuSuppression: true
    # Evict when reclaimed pods request this many times the memory that is idle.
    reclaimedMemoryThreshold: 1.5
    # The longest grace period of a reclaimed pod, by cause. 0 leaves it its own.
    graceSeconds: {capacity: 60, memory: 1, cpu: 0}
    # deletion-api-killer ignores PodDisruptionBudgets.
    podKiller: eviction-api-killer
    outOfTreePlugins:
      # Without them, the agent needs neither their folder nor the right to patch Nodes.
      enabled: true
      dir: /var/lib/katalyst/plugin-socks
      strictAuthentication: false

  # Paths on the node. The kubelet's are needed for NUMA zones, and may be "".
  cgroupRoot: /sys/fs/cgroup
  kubelet:
    podResourcesDir: /var/lib/kubelet/pod-resources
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
  enabled: true
  # Turn it off where scheduler-plugins' controller runs.
  podGroups: true
  # Turn it off where Katalyst's SPD controller runs.
  baselines: true
  # What a ServiceProfileDescriptor may target, as resource.version.group. The controller may read these.
  workloadResources: [deployments.v1.apps, statefulsets.v1.apps, replicasets.v1.apps, daemonsets.v1.apps, jobs.v1.batch]

  replicas: 2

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
