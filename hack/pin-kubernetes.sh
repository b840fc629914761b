#!/usr/bin/env bash
# Moves go.mod and go.work to a Kubernetes release: hack/pin-kubernetes.sh v1.37.2
#
# k8s.io/kubernetes asks for its staging modules at v0.0.0, which does not exist.
# go.mod requires the ones in use at their real version and needs no replace, so
# `go install` works. go.work replaces the rest, for `go list -m all` and editors.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:?usage: hack/pin-kubernetes.sh v1.MINOR.PATCH}
staging_version=v0.${version#v1.}

upstream_mod=$(cd / && GOWORK=off go list -m -f '{{.GoMod}}' "k8s.io/kubernetes@$version")
staging=$(awk '$2 == "=>" && $3 ~ /^\.\/staging/ {print $1}' "$upstream_mod")

rm -f go.work go.work.sum
go work init .
go work edit -go "$(awk '$1 == "go" {print $2}' go.mod)"
go mod edit -require "k8s.io/kubernetes@$version"
for module in $staging; do
	go mod edit -require "$module@$staging_version"
	go work edit -replace "$module@v0.0.0=$module@$staging_version"
done
# A workspace sees the old genproto that katalyst-api asks for, which holds the
# same packages as the modules since split from it: an "ambiguous import".
go work edit -replace google.golang.org/genproto=google.golang.org/genproto@v0.0.0-20260825221802-da73d73af1c5
go mod tidy
