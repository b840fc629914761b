# The oldest fifth of web's pods are a control group: their idle capacity is never lent.
apiVersion: workload.katalyst.kubewharf.io/v1alpha1
kind: ServiceProfileDescriptor
metadata:
  name: web
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  baselinePercent: 20
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 10
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: nginx:stable
        resources:
          requests: {cpu: 500m, memory: 256Mi}
