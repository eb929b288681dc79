#!/bin/sh
# The first process of the tests' virtual machine. The kernel's command line sets GUEST_ADDRESS.
set -eu
export PATH=/usr/sbin:/usr/bin LC_ALL=C

mount -t tmpfs tmpfs /tmp
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
modprobe -a virtio_net virtio_rng overlay quota_v2 nfsv4
ip link set lo up
ip addr add "${GUEST_ADDRESS:?}" dev eth0
ip link set eth0 up

# Each connection gets a shell. Only the sandbox's own network reaches it.
socat -t 3600 TCP-LISTEN:1023,fork,reuseaddr EXEC:bash,nofork,stderr &
wait
