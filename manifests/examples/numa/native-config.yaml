# For nodes whose kubelet pins Guaranteed pods: see docs/numa.md.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  resourceName: ebb-scheduler
profiles:
- schedulerName: ebb-scheduler
  plugins:
    multiPoint:
      enabled:
      - name: NodeResourceTopology
  pluginConfig:
  - name: NodeResourceTopology
    args:
      resourcePluginPolicy: native
      allowUnreportedNodes: false # true where some nodes run no agent.
