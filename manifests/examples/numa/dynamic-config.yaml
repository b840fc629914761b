# For nodes where Katalyst's resource plugins pin pods: see docs/numa.md.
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
      resourcePluginPolicy: dynamic
      alignedResources: [cpu, memory]
