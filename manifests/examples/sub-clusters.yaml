# Gödel's sub-clusters as profiles. A pod chooses one with spec.schedulerName, and
# each keeps to the nodes with its label. Profiles inherit nothing and share one queue.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  resourceName: ebb-scheduler
# Gödel's unitInitialBackoffSeconds and unitMaxBackoffSeconds, for all profiles.
podInitialBackoffSeconds: 1
podMaxBackoffSeconds: 10
profiles:
# The default profile: any node.
- schedulerName: ebb-scheduler
  plugins: &plugins
    multiPoint:
      enabled:
      - name: PodLauncher
      - name: QoSAwareNodeResourcesFit
      - name: QoSAwareNodeResourcesBalancedAllocation
      - name: QoSAwarePreemption
      - name: Coscheduling # After QoSAwarePreemption.
      disabled:
      - name: DefaultPreemption
      - name: PrioritySort
    score:
      disabled:
      - name: NodeResourcesFit
      - name: NodeResourcesBalancedAllocation

# subClusterKey: example.com/sub-cluster, subClusterName: training
- schedulerName: ebb-training
  plugins: *plugins
  pluginConfig:
  - name: NodeAffinity
    args:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - {key: example.com/sub-cluster, operator: In, values: [training]}
  - name: QoSAwarePreemption
    args:
      preemptMinIntervalSeconds: 300

# subClusterName: serving, with disablePreemption: true
- schedulerName: ebb-serving
  plugins: *plugins
  pluginConfig:
  - name: NodeAffinity
    args:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - {key: example.com/sub-cluster, operator: In, values: [serving]}
  - name: QoSAwarePreemption
    args:
      disablePreemption: true
