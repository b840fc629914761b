#!/usr/bin/env bash
# Fails if generating, or tidying go.mod, changes or adds any file.
set -euo pipefail
cd "$(dirname "$0")/.."

# A scratch index records the working tree, uncommitted changes included.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
snapshot() {
	GIT_INDEX_FILE=$scratch/index git add --all
	GIT_INDEX_FILE=$scratch/index git write-tree
}

before=$(snapshot)
hack/generate.sh
go mod tidy
if ! git --no-pager diff --stat --exit-code "$before" "$(snapshot)"; then
	echo "These files were out of date and have been rewritten. Commit them." >&2
	exit 1
fi
