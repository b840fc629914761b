# A reclaimed pod runs in capacity that online pods request and do not use.
apiVersion: v1
kind: Pod
metadata:
  name: batch
  annotations:
    katalyst.kubewharf.io/qos_level: reclaimed_cores
spec:
  schedulerName: ebb-scheduler
  restartPolicy: Never
  containers:
  - name: batch
    image: busybox:stable
    command: [sleep, "600"]
    resources:
      # Requests default to these limits, and may not differ from them.
      limits:
        resource.katalyst.kubewharf.io/reclaimed_millicpu: 2k # two cores
        resource.katalyst.kubewharf.io/reclaimed_memory: 1Gi
