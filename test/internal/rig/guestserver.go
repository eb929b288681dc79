package rig

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// GuestServer is a release's pod that runs in a guest.
type GuestServer struct {
	guest *Guest
	dir   string
}

// StartIn is Start in a guest, where r.Disk must be mounted. The Service's IP leads there.
func (r *Release) StartIn(g *Guest, changes ...func(*Container)) *GuestServer {
	r.t.Helper()
	c := r.ContainerFor(r.ServerPod())
	for _, change := range changes {
		change(c)
	}
	g.Run(`ip addr replace "$1/32" dev lo`, r.Service().Spec.ClusterIP)
	s := &GuestServer{g, g.Run(`cd "$(mktemp -d)"; pwd; touch log; { "$@" 3>info || echo $? >code; touch exited; } &>log &`, c.bwrapArgv()...)}
	r.t.Cleanup(func() {
		if log := s.Log(); r.t.Failed() {
			r.t.Logf("log of %s:\n%s", strings.Join(c.Command, " "), log[max(0, len(log)-maxLogShown):])
		}
	})
	return s
}

// ServeIn is StartIn, and waits until the server is ready.
func (r *Release) ServeIn(g *Guest, changes ...func(*Container)) *GuestServer {
	r.t.Helper()
	s := r.StartIn(g, changes...)
	Eventually(r.t, "the server to be ready", func() error {
		_, err := get(r.t, g.IP, "/readyz")
		return err
	})
	return s
}

// Log returns all that the container has printed since the guest's boot.
func (s *GuestServer) Log() string {
	log, _ := s.guest.Try(`cat "$1/log"`, s.dir) // gone after a reboot
	return log
}

// Wait returns the exit code.
func (s *GuestServer) Wait() string {
	s.guest.t.Helper()
	return s.guest.Run(`cd "$1"; until [[ -e exited ]]; do sleep 0.2; done; cat code 2>/dev/null || echo 0`, s.dir)
}

// Kill sends SIGKILL, and waits for the container's end.
func (s *GuestServer) Kill() {
	s.guest.t.Helper()
	s.guest.Run(`kill -KILL "$(sed -n 's/.*"child-pid": \([0-9]*\).*/\1/p' "$1/info")"`, s.dir)
	s.Wait()
}

// Mount mounts a PV with the kernel's client, as a kubelet would, and returns the place.
func (g *Guest) Mount(pv *corev1.PersistentVolume) string {
	g.t.Helper()
	dir := "/mnt/" + pv.Name
	g.Run(`mkdir -p "$3"; mount -t nfs -o "$1" "$2" "$3"`, strings.Join(pv.Spec.MountOptions, ","), pv.Spec.NFS.Server+":"+pv.Spec.NFS.Path, dir)
	return dir
}
