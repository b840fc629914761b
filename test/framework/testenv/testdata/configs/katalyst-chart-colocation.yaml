# As Katalyst's colocation chart: the current resource names, and a lease in its own namespace.
apiVersion: kubescheduler.config.k8s.io/v1beta3
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: true, resourceLock: leases, resourceNamespace: katalyst-system, resourceName: katalyst-colocation-katalyst-scheduler}
profiles:
- schedulerName: katalyst-scheduler
  plugins:
    preFilter: {enabled: [{name: QoSAwareNodeResourcesFit}]}
    filter: {enabled: [{name: QoSAwareNodeResourcesFit}]}
    reserve: {enabled: [{name: QoSAwareNodeResourcesFit}]}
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
