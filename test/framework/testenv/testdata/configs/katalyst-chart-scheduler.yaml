# As Katalyst's scheduler chart, which adds NodeOvercommitment point by point.
apiVersion: kubescheduler.config.k8s.io/v1beta3
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: true, resourceLock: leases, resourceNamespace: katalyst-system, resourceName: overcommit}
profiles:
- schedulerName: katalyst-scheduler
  plugins:
    preFilter: {enabled: [{name: NodeOvercommitment}, {name: QoSAwareNodeResourcesFit}]}
    filter: {enabled: [{name: NodeOvercommitment}, {name: QoSAwareNodeResourcesFit}]}
    reserve: {enabled: [{name: NodeOvercommitment}, {name: QoSAwareNodeResourcesFit}]}
    score:
      disabled: [{name: NodeResourcesBalancedAllocation}, {name: NodeResourcesFit}]
      enabled: [{name: QoSAwareNodeResourcesBalancedAllocation, weight: 2}, {name: QoSAwareNodeResourcesFit, weight: 3}]
  pluginConfig:
  - {name: NodeResourcesFit, args: {ignoredResourceGroups: [resource.katalyst.kubewharf.io]}}
  - name: QoSAwareNodeResourcesFit
    args:
      scoringStrategy:
        type: LeastAllocated
        resources: [{name: memory, weight: 1}, {name: cpu, weight: 2}]
        reclaimedResources: [{name: resource.katalyst.kubewharf.io/reclaimed_memory, weight: 1}, {name: resource.katalyst.kubewharf.io/reclaimed_millicpu, weight: 2}]
  - name: QoSAwareNodeResourcesBalancedAllocation
    args:
      reclaimedResources: [{name: resource.katalyst.kubewharf.io/reclaimed_memory, weight: 1}, {name: resource.katalyst.kubewharf.io/reclaimed_millicpu, weight: 1}]
