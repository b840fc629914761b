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
      victimSearching:
        # A list replaces its default, so the built-in checkers are named too.
        pluginCollections:
        - plugins:
          - name: PodLauncherChecker
          - name: PreemptibilityChecker
          - name: NewlyStartedProtectionChecker
          - name: CheckpointChecker
        - plugins:
          - name: PriorityValueChecker
          rejectNotSure: true
        - plugins:
          - name: PDBChecker
      sorting:
        plugins:
        - name: MinHighestPriority
        - name: FewestOnlineVictims
        - name: LeastVictims
