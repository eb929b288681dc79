#!/usr/bin/env bash
# Prints the plain manifests: the chart with its default values.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "# Rendered from deploy/helm by 'make manifests'. Do not edit."
"$(hack/tools.sh helm)/bin/helm" template nfs-server-provisioner deploy/helm --namespace nfs-provisioner --skip-tests
