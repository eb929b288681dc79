#!/usr/bin/env bash
# Makes two Debian trixie trees in CACHE, once, and prints the directory that holds them:
#   image  what the server's image holds, less our binary
#   node   etcd, an NFS client, and the tools that the tests set up disks and networks with
# It needs root. GANESHA_SUITE and DEBIAN_SNAPSHOT mean what they do for the image.
set -euo pipefail
lib=$(dirname "$0")/treelib.sh
# shellcheck source=hack/treelib.sh
. "$lib"

cache=${1:?usage: trees.sh CACHE BWRAP} bwrap=${2:?usage: trees.sh CACHE BWRAP}
installer=$(dirname "$0")/../deploy/image/install-ganesha.sh
node_packages=(btrfs-progs e2fsprogs etcd-server iproute2 libnfs-utils netbase xfsprogs)

# system_mirror prints the Debian mirror that this machine's apt uses, if any.
system_mirror() {
	# shellcheck disable=SC2016 # apt expands the format
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | head -n 1 || true
}

bootstrap() {
	if command -v apt-get >/dev/null && ! { command -v mmdebstrap >/dev/null && [[ -n $(system_mirror) ]]; }; then
		apt-get update
		DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends mmdebstrap debian-archive-keyring
	fi
	local mirror
	mirror=$(system_mirror)
	if command -v mmdebstrap >/dev/null; then
		mmdebstrap --variant=minbase trixie "$1" ${mirror:+"$mirror"} </dev/null
	elif command -v debootstrap >/dev/null; then
		debootstrap --variant=minbase trixie "$1" ${mirror:+"$mirror"}
	else
		echo "Install mmdebstrap or debootstrap, and Debian's archive keyring, with this system's package manager."
		return 1
	fi
}

build() {
	bootstrap "$trees/node"
	cp -a "$trees/node" "$trees/image"

	# A machine whose apt ignores the dates of indexes has a snapshot for its mirror.
	if [[ -z ${DEBIAN_SNAPSHOT:-} ]] && apt-config dump 2>/dev/null | grep -iE '^Acquire::Check-Valid-Until "(false|no|0)"' >/dev/null; then
		DEBIAN_SNAPSHOT=$(system_mirror)
		export DEBIAN_SNAPSHOT
	fi
	inside "$trees/image" --ro-bind "$installer" /tmp/install-ganesha.sh sh /tmp/install-ganesha.sh

	cp -a "$trees/image/usr/sbin/policy-rc.d" "$trees/node/usr/sbin/"
	install_into "$trees/node" "${node_packages[@]}"
	mkdir "$trees/node/rig"
}

trees=$cache/trees-$({ cat "$0" "$lib" "$installer"; echo "${GANESHA_SUITE:-sid} ${DEBIAN_SNAPSHOT:-}"; } | sha256sum | cut -c1-12)
build_once "$trees" "Debian trees with NFS-Ganesha"
