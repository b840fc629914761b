apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
percentageOfNodesToScore: 100
profiles:
- schedulerName: stock
- schedulerName: stock-listed-spreading
  plugins:
    multiPoint:
      enabled: [{name: ImageLocality, weight: 7}]
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: MostAllocated
        resources: [{name: cpu, weight: 2}, {name: memory, weight: 1}, {name: example.com/gpu, weight: 3}]
  - name: PodTopologySpread
    args:
      defaultingType: List
      defaultConstraints:
      - {topologyKey: rack, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, nodeTaintsPolicy: Honor}
      - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, nodeAffinityPolicy: Ignore}
      - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
      - {topologyKey: kubernetes.io/hostname, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}
  - name: InterPodAffinity
    args: {hardPodAffinityWeight: 20, ignorePreferredTermsOfExistingPods: true}
- schedulerName: stock-without-filters
  plugins:
    filter:
      disabled: [{name: PodTopologySpread}, {name: InterPodAffinity}]
- schedulerName: ebb-native
  plugins:
    multiPoint:
      enabled:
      - name: QoSAwareNodeResourcesFit
      - name: QoSAwareNodeResourcesBalancedAllocation
      - name: PodLauncher
      - name: NodeResourceTopology
      disabled: [{name: DefaultPreemption}]
    score:
      disabled: [{name: NodeResourcesFit}, {name: NodeResourcesBalancedAllocation}]
  pluginConfig:
  - name: NodeResourceTopology
    args: {resourcePluginPolicy: native, allowUnreportedNodes: true}
- schedulerName: ebb-dynamic
  plugins:
    multiPoint:
      enabled:
      - {name: QoSAwareNodeResourcesFit, weight: 4}
      - {name: NodeResourceTopology, weight: 2}
  pluginConfig:
  - name: QoSAwareNodeResourcesFit
    args:
      scoringStrategy: {type: MostAllocated}
  - name: NodeResourceTopology
    args: {resourcePluginPolicy: dynamic}
- schedulerName: ebb-strict
  plugins:
    multiPoint:
      enabled:
      - name: QoSAwareNodeResourcesFit
      - name: NodeResourceTopology
      - name: NodeOvercommitment
    score:
      disabled: [{name: NodeResourcesFit}, {name: NodeResourcesBalancedAllocation}]
  pluginConfig:
  - name: NodeResourceTopology
    args: {resourcePluginPolicy: native}
- schedulerName: ebb-point-by-point
  plugins:
    filter:
      enabled: [{name: NodeResourceTopology}]
    score:
      enabled: [{name: QoSAwareNodeResourcesFit, weight: 3}]
      disabled: [{name: NodeResourcesFit}, {name: NodeResourcesBalancedAllocation}]
- schedulerName: ebb-optional
  plugins:
    multiPoint:
      enabled:
      - name: QoSAwareNodeResourcesFit
      - name: CapacityScheduling
      - {name: NodeResourcesAllocatable, weight: 2}
      - {name: LoadAwareScheduling, weight: 3}
    score:
      disabled: [{name: NodeResourcesFit}, {name: NodeResourcesBalancedAllocation}]
- schedulerName: ebb-load
  plugins:
    multiPoint:
      enabled: [{name: LoadAwareScheduling, weight: 5}]
  pluginConfig:
  - name: LoadAwareScheduling
    args: {usageThresholds: {cpu: 90}, estimatedScalingFactors: {cpu: 20, memory: 30}}
- schedulerName: ebb-match
  plugins:
    multiPoint:
      enabled: [{name: NodeResourceTopologyMatch, weight: 2}]
- schedulerName: outsiders
  plugins:
    multiPoint:
      enabled: [{name: Fickle, weight: 3}]
      disabled: [{name: DefaultPreemption}]
- schedulerName: outsiders-score
  plugins:
    score: {enabled: [{name: Fickle}]}
- schedulerName: outsiders-filter
  plugins:
    preFilter: {enabled: [{name: Fickle}]}
    filter: {enabled: [{name: Fickle}]}
