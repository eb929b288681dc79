#!/usr/bin/env bash
# Makes a virtual machine from the trees of trees.sh, once, and prints the directory that holds it:
#   node     that tree, with QEMU added
#   machine  Debian's kernel, its initrd, and a root disk whose init is the checkout's hack/guest-init.sh
# It needs root.
set -euo pipefail
# shellcheck source=hack/treelib.sh
. "$(dirname "$0")/treelib.sh"

trees=${1:?usage: guest.sh TREES BWRAP} bwrap=${2:?usage: guest.sh TREES BWRAP}
guest_packages=(bubblewrap initramfs-tools kmod linux-image-amd64 nfs-common quota socat)

if [[ $(uname -m) != x86_64 ]]; then
	echo "The guest is built only on x86-64 machines." >&2
	exit 1
fi

build() {
	local root=$guest/root machine=$guest/machine
	cp -a "$trees/node" "$guest/node"
	install_into "$guest/node" qemu-system-x86

	cp -a "$trees/node" "$root"
	mkdir -p "$root/etc/initramfs-tools/conf.d" "$root/usr/share/initramfs-tools/modules.d" "$machine"
	echo MODULES=list >"$root/etc/initramfs-tools/conf.d/guest"
	printf '%s\n' virtio_pci virtio_blk crc32c ext4 >"$root/usr/share/initramfs-tools/modules.d/guest"
	install_into "$root" "${guest_packages[@]}"
	cat >"$root/usr/sbin/init" <<-'END'
		#!/bin/sh -e
		modprobe -a 9pnet_virtio 9p
		mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 rig /rig
		exec /rig/repo/hack/guest-init.sh
	END
	chmod +x "$root/usr/sbin/init"

	mv "$root"/boot/vmlinuz-* "$machine/kernel"
	mv "$root"/boot/initrd.img-* "$machine/initrd"
	inside "$guest/node" --bind "$guest" /mnt mke2fs -q -t ext4 -d /mnt/root /mnt/machine/root.img 8G
	rm -rf --one-file-system "$root"
}

guest=$(dirname "$trees")/guest-$({ cat "$0"; basename "$trees"; } | sha256sum | cut -c1-12)
build_once "$guest" "a virtual machine with Debian's kernel"
