# What ebb's plugins need beyond the stock scheduler's roles.
- apiGroups: [node.katalyst.kubewharf.io]
  resources: [customnoderesources]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# For the nominated-node annotation.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
