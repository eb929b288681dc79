package rig

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Node is a host that uses a release's volumes, with libnfs as its NFS client.
type Node struct {
	*Host
	// ResolvConf and HostsFile are the paths of its resolver's files. At first it knows no name.
	ResolvConf, HostsFile string
	// UID and GID are who it reads and writes as.
	UID, GID int

	release *Release
}

// NewNode makes a node with addresses of its own.
func (r *Release) NewNode() *Node {
	r.t.Helper()
	return &Node{Host: r.NewHost(r.t), release: r, ResolvConf: WriteTemp(r.t, ""), HostsFile: WriteTemp(r.t, "127.0.0.1 localhost\n")}
}

// As returns the node with another user.
func (n *Node) As(uid, gid int) *Node {
	other := *n
	other.UID, other.GID = uid, gid
	return &other
}

// SetResolvConf rewrites the node's resolv.conf in place, so that running pods see it.
func (n *Node) SetResolvConf(text string) {
	Check(n.release.t, os.WriteFile(n.ResolvConf, []byte(text), 0o644))
}

// SetHosts rewrites the node's hosts file in place.
func (n *Node) SetHosts(text string) {
	Check(n.release.t, os.WriteFile(n.HostsFile, []byte(text), 0o644))
}

// SyncRoutes does kube-proxy's part: the IP of each Service that selects the server's pod and
// has the NFS port leads there, and no other does.
func (n *Node) SyncRoutes() {
	r := n.release
	r.t.Helper()
	podLabels := labels.Set(r.ServerPod().Labels)
	n.flushRoutes(r.t)
	for _, service := range r.Services() {
		hasNFS := slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == 2049 && p.Protocol == corev1.ProtocolTCP })
		if !hasNFS || len(service.Spec.Selector) == 0 || !labels.SelectorFromSet(service.Spec.Selector).Matches(podLabels) {
			continue
		}
		for _, text := range service.Spec.ClusterIPs {
			if ip, err := netip.ParseAddr(text); err == nil {
				n.route(r.t, ip, r.Pod)
			}
		}
	}
}

// Try runs a program on the node's network and with its resolver's files.
func (n *Node) Try(argv ...string) (string, error) {
	// Not bwrap, which goes over every mount, and can fail when another test removes one meanwhile.
	const script = `mount --bind "$1" /etc/resolv.conf && mount --bind "$2" /etc/hosts && shift 2 && exec "$@"`
	return Try(n.Command(append([]string{"unshare", "--mount", "sh", "-c", script, "sh", n.ResolvConf, n.HostsFile}, argv...)...)...)
}

// libnfs runs one of libnfs's tools, with the URL of a file of the PV as its last argument.
func (n *Node) libnfs(pv *corev1.PersistentVolume, name string, argv ...string) (string, error) {
	n.SyncRoutes()
	node, server := *n, pv.Spec.NFS.Server
	// Its URLs cannot hold an IPv6 address, so that gets a name.
	if strings.HasPrefix(server, "[") {
		node.HostsFile, server = WriteTemp(n.release.t, strings.Trim(server, "[]")+" literal\n"), "literal"
	}
	return node.Try(append(argv, fmt.Sprintf("nfs://%s%s/%s?version=4&uid=%d&gid=%d", server, pv.Spec.NFS.Path, name, n.UID, n.GID))...)
}

// Write creates a file over NFS, at the server and the path that the PV gives.
func (n *Node) Write(pv *corev1.PersistentVolume, name, content string) error {
	_, err := n.libnfs(pv, name, "nfs-cp", WriteTemp(n.release.t, content))
	return err
}

// Read returns a file's content over NFS.
func (n *Node) Read(pv *corev1.PersistentVolume, name string) (string, error) {
	return n.libnfs(pv, name, "nfs-cat")
}

// List returns a long listing over NFS.
func (n *Node) List(pv *corev1.PersistentVolume) (string, error) { return n.libnfs(pv, "", "nfs-ls") }
