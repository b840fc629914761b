# The kubelet pins this pod: its limits equal its requests, and its CPUs are whole.
apiVersion: v1
kind: Pod
metadata:
  name: cache
spec:
  schedulerName: ebb-scheduler
  containers:
  - name: cache
    image: memcached:1.6
    resources:
      limits: {cpu: "4", memory: 8Gi}
