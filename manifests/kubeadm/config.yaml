# ebb as the cluster's own scheduler. It keeps the stock profile's name and lease,
# so stock and ebb replicas can run side by side while you move over.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  # With a config file, the --kubeconfig that kubeadm passes is ignored.
  kubeconfig: /etc/kubernetes/scheduler.conf
profiles:
- schedulerName: default-scheduler
  plugins:
    multiPoint:
      enabled:
      - name: QoSAwareNodeResourcesFit
      - name: QoSAwareNodeResourcesBalancedAllocation
      - name: QoSAwarePreemption
      - name: Coscheduling
      - name: PodLauncher
      disabled:
      - name: DefaultPreemption
      - name: PrioritySort
    preScore:
      disabled:
      - name: NodeResourcesFit
      - name: NodeResourcesBalancedAllocation
    score:
      disabled:
      - name: NodeResourcesFit
      - name: NodeResourcesBalancedAllocation
