# What QoSAwarePreemption needs beyond system:kube-scheduler. Bind it to the scheduler's identity.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebb-preemption
rules:
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# For the nominated-node annotation only. Without it preemption works, and logs an error each time.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
