# Three workers that start together or not at all.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: train
spec:
  minMember: 3
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: train
    spec:
      schedulerName: ebb-scheduler
      restartPolicy: Never
      containers:
      - name: worker
        image: busybox:stable
        command: [sleep, "60"]
        resources:
          requests: {cpu: "1", memory: 128Mi}
