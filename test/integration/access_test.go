package integration

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func TestClientOutsideAllowedClientsIsRefused(t *testing.T) {
	r, server := serve(t, shortGrace)
	stranger := r.NewNode()
	private := seed(t, r.Node, r.Bind("private", newClass(t, r, "private", withParameters("allowedClients", "192.0.2.0/24, "+r.Node.IPv4.String()))))
	public := seed(t, stranger, r.Bind("public"))
	assertRefused(t, stranger, private)

	server.Stop()
	r.Serve()
	assertServed(t, r.Node, private, public)
	assertRefused(t, stranger, private)
}

func TestAllowedClientsAreExactInBothFamilies(t *testing.T) {
	r, _ := serve(t, "service.ipFamilyPolicy=RequireDualStack")
	stranger := r.NewNode()
	overIPv6 := func(pv *corev1.PersistentVolume) *corev1.PersistentVolume {
		pv = pv.DeepCopy()
		pv.Spec.NFS.Server = "[" + r.Service().Spec.ClusterIPs[1] + "]"
		return pv
	}
	bind := func(name, clients string) *corev1.PersistentVolume {
		return r.Bind(name, newClass(t, r, name, withParameters("allowedClients", clients)))
	}

	one := bind("one", r.Node.IPv6.String())
	seed(t, r.Node, overIPv6(one))
	assertRefused(t, stranger, overIPv6(one))
	assertRefused(t, r.Node, one)

	// The nodes are in fd00:244::1:0/112, which differs from the other network in its 112th bit.
	seed(t, stranger, overIPv6(bind("near", netip.PrefixFrom(r.Node.IPv6, 112).String())))
	assertRefused(t, stranger, overIPv6(bind("far", "fd00:244::/112")))

	allIPv4, allIPv6 := bind("all4", "0.0.0.0/0"), bind("all6", "::/0")
	seed(t, stranger, allIPv4)
	assertRefused(t, stranger, overIPv6(allIPv4))
	seed(t, stranger, overIPv6(allIPv6))
	assertRefused(t, stranger, allIPv6)
}

func TestExportSubnetAppliesToOldVolumesToo(t *testing.T) {
	r, server := serve(t, shortGrace)
	stranger := r.NewNode()
	old := seed(t, stranger, r.Bind("old"))
	theirs := seed(t, stranger, r.Bind("theirs", newClass(t, r, "theirs", withParameters("allowedClients", stranger.IPv4.String()))))

	server.Stop()
	r.Upgrade(shortGrace, "exportSubnet="+r.Node.IPv4.String())
	r.Serve()
	assertServed(t, r.Node, old)
	fresh := seed(t, r.Node, r.Bind("fresh"))
	for _, pv := range []*corev1.PersistentVolume{old, theirs, fresh} {
		assertRefused(t, stranger, pv)
	}
	assertRefused(t, r.Node, theirs) // an empty intersection admits nobody, not everybody
}

func TestOnlyVolumesAreVisible(t *testing.T) {
	r, _ := serve(t)
	pv := r.Bind("data")
	for path, want := range map[string]string{"/": "export", "/export": pv.Name} {
		above := pv.DeepCopy()
		above.Spec.NFS.Path = path
		listing, err := r.Node.List(above)
		rig.Check(t, err)
		assertEqual(t, "the listing of "+path, lastWords(listing), []string{want})
	}
	probe := pv.DeepCopy()
	probe.Spec.NFS.Path = "/.probe"
	assertRefused(t, r.Node, probe)
}
