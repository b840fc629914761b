# What Spark has no setting for. It adds the rest of the executor's pod.
apiVersion: v1
kind: Pod
spec:
  priorityClassName: ebb-reclaimed # The default for a converted pod.
  containers:
  - name: spark-kubernetes-executor
    resources:
      limits:
        ephemeral-storage: 10Gi # Shuffle files go to the node's disk, which is not lent.
