# A reclaimed pod runs in capacity that online pods request and do not use.
# This one is written out in full. reclaimed-job.yaml gets the same from one label.
apiVersion: v1
kind: Pod
metadata:
  name: batch
  annotations:
    katalyst.kubewharf.io/qos_level: reclaimed_cores
spec:
  schedulerName: ebb-scheduler
  priorityClassName: ebb-reclaimed # From the chart, or priority-class.yaml.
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
        # Unlike a missing key, "0" passes a ResourceQuota and a LimitRange leaves it.
        cpu: "0"
        memory: "0"
        ephemeral-storage: 1Gi # Disk is not lent: it is shared with online pods.
