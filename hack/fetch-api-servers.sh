#!/usr/bin/env bash
# Installs kube-apiserver releases from conda-forge under bin/, and prints their paths:
#   make test-skew API_SERVERS="$(hack/fetch-api-servers.sh 1.33.4 1.34.3)"
set -euo pipefail
cd "$(dirname "$0")/.."

for version in "$@"; do
	prefix=$PWD/bin/kubernetes/$version
	if [[ ! -x $prefix/bin/kube-apiserver ]]; then
		micromamba create --quiet --yes --no-deps --override-channels --channel conda-forge --prefix "$prefix" "kubernetes-server=$version" >&2
	fi
	printf '%s ' "$prefix/bin/kube-apiserver"
done
