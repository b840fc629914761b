# A second scheduler, named ebb-scheduler, that places batch pods in lent capacity.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  # The default lease belongs to the cluster's own scheduler.
  resourceName: ebb-scheduler
profiles:
- schedulerName: ebb-scheduler
  plugins:
    multiPoint:
      enabled:
      - name: QoSAwareNodeResourcesFit
      - name: QoSAwareNodeResourcesBalancedAllocation
    score:
      # The two plugins above score in their place.
      disabled:
      - name: NodeResourcesFit
      - name: NodeResourcesBalancedAllocation
  pluginConfig:
  - name: QoSAwareNodeResourcesFit
    args:
      scoringStrategy:
        type: LeastAllocated # MostAllocated packs nodes instead of spreading over them.
