# An ordinary Job, moved onto lent capacity by one label.
# Before Kubernetes 1.36: kubectl ebb convert -f reclaimed-job.yaml | kubectl create -f -
apiVersion: batch/v1
kind: Job
metadata:
  name: report
spec:
  completions: 4
  parallelism: 2
  # Being evicted or preempted is routine here, so it does not count against backoffLimit.
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - {type: DisruptionTarget, status: "True"}
  template:
    metadata:
      labels:
        ebb.sh/reclaimed: "true"
    spec:
      priorityClassName: ebb-reclaimed # The default for a converted pod.
      restartPolicy: Never # podFailurePolicy needs it.
      containers:
      - name: report
        image: busybox:stable
        command: [sleep, "60"]
        resources:
          requests: {cpu: 500m, memory: 1Gi}
          limits:
            ephemeral-storage: 1Gi # Disk is not lent: it is shared with online pods.
