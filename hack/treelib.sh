# shellcheck shell=bash
# What the scripts that build Debian trees share. They set bwrap.
PATH=$PATH:/usr/sbin:/sbin

# inside TREE [BWRAP OPTION...] COMMAND...
inside() {
	"${bwrap:?}" --bind "$1" / --dev /dev --proc /proc --unshare-pid --as-pid-1 --die-with-parent \
		--ro-bind /etc/resolv.conf /etc/resolv.conf --ro-bind /etc/hosts /etc/hosts --chdir / \
		--setenv PATH /usr/sbin:/usr/bin --setenv DEBIAN_FRONTEND noninteractive --setenv LC_ALL C --unsetenv TMPDIR "${@:2}"
}

# install_into TREE PACKAGE...
install_into() {
	inside "$1" apt-get update
	inside "$1" apt-get install --yes --no-install-recommends "${@:2}"
	inside "$1" apt-get clean
}

# build_once DIR WHAT calls build to fill DIR, unless that was done before, and prints DIR.
build_once() {
	built=$1
	exec 9>"$built.lock"
	flock 9
	if [[ ! -e $built/.complete ]]; then
		echo "Building $2 in $(dirname "$built"); this takes a few minutes, once" >&2
		exec 8>&2
		trap 'tail -n 20 "$built.log" >&8; echo "The full log is $built.log" >&8' EXIT
		rm -rf --one-file-system "$built"
		mkdir "$built"
		build >"$built.log" 2>&1
		touch "$built/.complete"
		trap - EXIT
	fi
	echo "$built"
}
