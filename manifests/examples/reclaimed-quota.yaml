# Caps a namespace's share of lent capacity. A quota on cpu and memory does not
# count reclaimed pods, whose native requests are 0.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: lent-capacity
spec:
  hard:
    # Only the "requests." form counts these resources.
    requests.resource.katalyst.kubewharf.io/reclaimed_millicpu: 8k # eight cores
    requests.resource.katalyst.kubewharf.io/reclaimed_memory: 32Gi
    # ebb also reads these legacy names, which a quota would count apart.
    requests.katalyst.kubewharf.io/reclaimed_millicpu: "0"
    requests.katalyst.kubewharf.io/reclaimed_memory: "0"
    # Disk is not lent. This counts the limits of all the namespace's pods.
    limits.ephemeral-storage: 100Gi
