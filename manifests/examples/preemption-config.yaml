# A second scheduler, named ebb-scheduler, whose preemption keeps within PodDisruptionBudgets.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  resourceName: ebb-scheduler
profiles:
- schedulerName: ebb-scheduler
  plugins:
    multiPoint:
      enabled:
      - name: QoSAwarePreemption
      disabled:
      - name: DefaultPreemption
  pluginConfig:
  - name: QoSAwarePreemption
    args:
      preemptMinIntervalSeconds: 60 # No pod is preempted in its first minute.
      maxProtectionSeconds: 3600 # A pod may ask for up to an hour.
