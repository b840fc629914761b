apiVersion: batch/v1
kind: Job
metadata: {name: urgent}
spec:
  parallelism: 4
  template:
    spec:
      schedulerName: ebb-scheduler
      priorityClassName: high
      restartPolicy: Never
      containers:
      - {name: main, image: example, resources: {requests: {cpu: "10"}}}
