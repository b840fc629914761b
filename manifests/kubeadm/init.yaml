---
# Follows your ClusterConfiguration in one file, since kubeadm takes no --patches with --config.
apiVersion: kubeadm.k8s.io/v1beta4 # v1beta3 before kubeadm 1.31
kind: InitConfiguration
patches:
  directory: /etc/kubernetes/ebb/patches
