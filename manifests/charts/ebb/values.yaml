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

# Outside kube-system, GKE admits the system-* priority classes only with this quota.
criticalPodsQuota:
  enabled: true

# Needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

scheduler:
  # Turn it off where ebb is already the cluster's own scheduler.
  enabled: true

  # The profile: pods choose it with spec.schedulerName.
  name: ebb-scheduler
  # spread prefers the emptiest node, binpack the fullest.
  strategy: spread
  numa:
    # none, native (the kubelet's Topology Manager) or dynamic (Katalyst's agent).
    policy: none
    # For native: a node without a CustomNodeResource takes any pod.
    allowUnreportedNodes: true
  # Keep pinned CPUs from being oversold on overcommitted nodes.
  overcommitment: false
  # Arguments of QoSAwarePreemption, such as preemptMinIntervalSeconds: 60.
  preemption: {}

  # More profiles. Each has a name, and takes from above whatever it omits:
  # - {name: ebb-binpack, strategy: binpack}
  extraProfiles: []

  # A whole KubeSchedulerConfiguration, in place of all the above. It may be a
  # map, or text: --set-file scheduler.config=FILE.
  config: ""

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
