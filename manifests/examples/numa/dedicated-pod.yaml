# Katalyst's resource plugins give this pod a zone to itself.
apiVersion: v1
kind: Pod
metadata:
  name: dedicated-cache
  annotations:
    katalyst.kubewharf.io/qos_level: dedicated_cores
    katalyst.kubewharf.io/memory_enhancement: '{"numa_binding": "true", "numa_exclusive": "true"}'
spec:
  schedulerName: ebb-scheduler
  containers:
  - name: cache
    image: memcached:1.6
    resources:
      limits: {cpu: "4", memory: 8Gi}
