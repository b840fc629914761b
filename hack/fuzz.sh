#!/usr/bin/env bash
# Usage: hack/fuzz.sh TIME PATTERN [TEST FLAG...]
# Runs each fuzz target whose name matches PATTERN for TIME, and goes on after a failure.
set -euo pipefail
cd "$(dirname "$0")/.."
time=$1 pattern=$2
shift 2

failed=()
for dir in $(grep -rlE '^func Fuzz' --include='*_test.go' internal pkg test | xargs -n1 dirname | sort -u); do
  targets=$(sed -nE 's/^func (Fuzz[A-Za-z0-9_]*)\(.*/\1/p' "$dir"/*_test.go | grep -E "$pattern") || continue
  # `go test -fuzz` would compile all of Kubernetes again, to instrument it. This instruments ebb alone.
  program=$PWD/bin/fuzz/${dir//\//-}
  go test -c -vet=off -ldflags=-w -gcflags=work=-d=libfuzzer -o "$program" "./$dir"
  for target in $targets; do
    echo "=== $target in $dir"
    (cd "$dir" && "$program" -test.run='^$' -test.fuzz="^$target\$" -test.fuzztime="$time" -test.fuzzminimizetime=5s \
      -test.fuzzcachedir="$program.corpus" "$@") || failed+=("$target")
  done
done
if ((${#failed[@]})); then
  echo "failed: ${failed[*]}" >&2
  exit 1
fi
