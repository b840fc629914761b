# As Katalyst's examples: v1beta3, the legacy resource names, and no native resource filter.
apiVersion: kubescheduler.config.k8s.io/v1beta3
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: true, resourceLock: leases, resourceNamespace: katalyst-system, resourceName: spread}
profiles:
- schedulerName: katalyst-scheduler
  plugins:
    preFilter: {enabled: [{name: QoSAwareNodeResourcesFit}]}
    filter: {enabled: [{name: QoSAwareNodeResourcesFit}], disabled: [{name: NodeResourcesFit}]}
    reserve: {enabled: [{name: QoSAwareNodeResourcesFit}]}
    score:
      disabled: [{name: NodeResourcesBalancedAllocation}, {name: NodeResourcesFit}]
      enabled: [{name: QoSAwareNodeResourcesBalancedAllocation, weight: 2}, {name: QoSAwareNodeResourcesFit, weight: 3}]
  pluginConfig:
  - {name: NodeResourcesFit, args: {ignoredResourceGroups: [katalyst.kubewharf.io]}}
  - name: QoSAwareNodeResourcesFit
    args:
      scoringStrategy:
        type: LeastAllocated
        resources: [{name: memory, weight: 1}, {name: cpu, weight: 2}]
        reclaimedResources: [{name: katalyst.kubewharf.io/reclaimed_memory, weight: 1}, {name: katalyst.kubewharf.io/reclaimed_millicpu, weight: 2}]
  - name: QoSAwareNodeResourcesBalancedAllocation
    args:
      reclaimedResources: [{name: katalyst.kubewharf.io/reclaimed_memory, weight: 1}, {name: katalyst.kubewharf.io/reclaimed_millicpu, weight: 1}]
