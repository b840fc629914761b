# Makes ebb the cluster's scheduler. kubeadm's own command line stays as it is.
spec:
  containers:
  - name: kube-scheduler
    image: localhost/ebb:dev # Change this to the image that you pushed or loaded.
    args:
    - --config=/etc/kubernetes/ebb/config.yaml
    securityContext:
      # Only root can read scheduler.conf, and it needs no capability for that.
      runAsUser: 0
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts:
    - {name: ebb-config, mountPath: /etc/kubernetes/ebb/config.yaml, readOnly: true}
  volumes:
  - name: ebb-config
    hostPath: {path: /etc/kubernetes/ebb/config.yaml, type: File}
