#!/usr/bin/env bash
# Regenerates the code for the plugins' arguments, the manifests and the reference.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=bin/tools
common=(--go-header-file /dev/null)

"$tools/deepcopy-gen" "${common[@]}" --output-file zz_generated.deepcopy.go ./apis/config ./apis/config/v1
"$tools/defaulter-gen" "${common[@]}" --output-file zz_generated.defaults.go ./apis/config/v1
"$tools/conversion-gen" "${common[@]}" --output-file zz_generated.conversion.go ./apis/config/v1

hack/generate-manifests.sh

# The reference asks the programs for their flags, and they need the code from above.
make --no-print-directory build bin/tools/reference
"$tools/reference"
