# An online pod is an ordinary pod: it requests the node's own CPU and memory.
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  schedulerName: ebb-scheduler
  containers:
  - name: web
    image: nginx:stable
    resources:
      requests: {cpu: "1", memory: 1Gi}
