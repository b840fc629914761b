#!/usr/bin/env bash
# Rewrites the manifests that are made from others.
set -euo pipefail
cd "$(dirname "$0")/.."

chart=manifests/charts/ebb
notice='# Written by `make generate`. Do not edit.'

rm -rf "$chart/files/crds"
cp -r manifests/crds "$chart/files/crds"

# The CRDs are left out, as `kubectl apply` would overwrite those of other projects.
mkdir -p manifests/plain
{
	cat <<-EOF
		$notice
		# The chart's defaults, without the CRDs: kubectl create -f manifests/crds
		apiVersion: v1
		kind: Namespace
		metadata:
		  name: ebb-system
		  labels:
		    pod-security.kubernetes.io/enforce: privileged # The agent mounts host paths.
	EOF
	bin/tools/helm template ebb "$chart" --namespace ebb-system --set crds.install=false |
		grep -v -e '^# Source: ' -e 'app.kubernetes.io/managed-by: Helm' -e '^$'
} >manifests/plain/ebb.yaml

{
	cat <<-EOF
		$notice
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRoleBinding
		metadata:
		  name: ebb-kube-scheduler
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ebb-kube-scheduler}
		subjects:
		- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-scheduler"}
		---
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRole
		metadata:
		  name: ebb-kube-scheduler
		rules:
	EOF
	cat "$chart/files/scheduler-rules.yaml"
} >manifests/kubeadm/rbac.yaml
