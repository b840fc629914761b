#!/usr/bin/env bash
# Unpacks promtool from the distribution's package into bin/, and prints its path:
#   make test-alerts PROMTOOL="$(hack/fetch-promtool.sh)"
# Installing the package would need root, and would start a Prometheus.
set -euo pipefail
cd "$(dirname "$0")/.."

promtool=$PWD/bin/tools/promtool
if [[ ! -x $promtool ]]; then
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	cd "$scratch"
	mkdir lists
	apt=(apt-get -qq -o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch" -o APT::Sandbox::User="$(id -un)")
	"${apt[@]}" update >&2
	# Up to Debian 12 it is part of the package prometheus.
	"${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus >&2
	dpkg-deb --extract ./*.deb files
	install -D files/usr/bin/promtool "$promtool"
fi
echo "$promtool"
