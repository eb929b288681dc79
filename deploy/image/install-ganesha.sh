#!/bin/sh
# Turns a Debian trixie system into the server's: NFS-Ganesha, D-Bus and the files that they read.
# The image and the tests' container are both made with it.
#
#   GANESHA_SUITE    sid (the default), or trixie-backports for an older release
#   DEBIAN_SNAPSHOT  the URL of a snapshot mirror for that suite. Its index is allowed to be past
#                    its date; signatures are still checked.
set -eu
export DEBIAN_FRONTEND=noninteractive

suite=${GANESHA_SUITE:-sid}
case $suite in
sid) oldest=11 ;;
trixie-backports) oldest=9.13 ;;
*)
	echo "GANESHA_SUITE is '$suite'; use sid or trixie-backports" >&2
	exit 2
	;;
esac

# Packages must not start their daemons.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d

# These come first, so that they are trixie's and only what Ganesha needs comes from the suite.
apt-get update
apt-get install --yes --no-install-recommends ca-certificates dbus netbase nfs-common rpcbind

if [ -n "${DEBIAN_SNAPSHOT:-}" ]; then
	mirror=$DEBIAN_SNAPSHOT check_date=no
else
	# shellcheck disable=SC2016 # apt expands the format
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: trixie' | head -n 1) check_date=yes
fi
cat >/etc/apt/sources.list.d/ganesha.sources <<SOURCES
Types: deb
URIs: $mirror
Suites: $suite
Components: main
Check-Valid-Until: $check_date
Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg
SOURCES
printf 'Package: *\nPin: release n=%s\nPin-Priority: 100\n' "$suite" >/etc/apt/preferences.d/ganesha
apt-get update --error-on=any
apt-get install --yes --no-install-recommends --target-release "$suite" nfs-ganesha nfs-ganesha-vfs

version=$(dpkg-query --show --showformat '${Version}' nfs-ganesha)
if dpkg --compare-versions "$version" lt "$oldest"; then
	echo "$suite has NFS-Ganesha $version, and $oldest or newer is needed" >&2
	exit 1
fi

ln -sf /proc/self/mounts /etc/mtab
mkdir -p /export
apt-get clean
rm -rf /var/lib/apt/lists/*
