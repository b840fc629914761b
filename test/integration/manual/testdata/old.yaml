apiVersion: kubescheduler.config.k8s.io/v1beta3
kind: KubeSchedulerConfiguration
leaderElection: {resourceLock: endpointsleases}
profiles:
- schedulerName: ebb-scheduler
  plugins:
    multiPoint:
      enabled: [{name: QoSAwareNodeResourcesFit}, {name: CapacityScheduling}]
