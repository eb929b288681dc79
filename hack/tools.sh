#!/usr/bin/env bash
# Installs a set of pinned programs from conda-forge, once, and prints the directory that holds them.
set -euo pipefail

case ${1:-} in
helm) packages=(kubernetes-helm=4.2.0) ;;
lint) packages=(golangci-lint=2.12.2 shellcheck=0.11.0) ;;
cluster) packages=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 bubblewrap=0.11.1) ;;
*)
	echo "usage: $0 helm|lint|cluster" >&2
	exit 2
	;;
esac

cache=${NFS_PROVISIONER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/nfs-provisioner}
prefix=$cache/$1-$(sha256sum <<<"${packages[*]}" | cut -c1-12)
mkdir -p "$cache"
exec 9>"$prefix.lock"
flock 9

if [[ ! -e $prefix/.complete ]]; then
	if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
		echo "micromamba (or mamba, or conda) is not on PATH. Get it as https://mamba.readthedocs.io shows under Installation." >&2
		exit 1
	fi
	echo "Installing ${packages[*]} into $cache" >&2
	rm -rf "$prefix"
	"$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2
	touch "$prefix/.complete"
fi
echo "$prefix"
