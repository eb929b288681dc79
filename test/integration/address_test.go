package integration

import (
	"strings"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/internal/dnstest"
	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

const shortTimeout = "address.timeout=3s"

func assertMountsFrom(t *testing.T, r *rig.Release, claim, server string) {
	t.Helper()
	pv := r.Bind(claim)
	assertEqual(t, "the PV's server", pv.Spec.NFS.Server, server)
	assertServed(t, r.Node, seed(t, r.Node, pv))
}

func TestEachAddressModeGivesAPVThatMounts(t *testing.T) {
	t.Parallel()
	for _, family := range []string{"IPv4", "IPv6"} {
		t.Run(family, func(t *testing.T) {
			common := shortGrace + ",service.ipFamilies={" + family + "}"
			r := install(t, common)
			useClusterDNS(t, r)
			ip := r.Service().Spec.ClusterIP
			r.Node.SetHosts(ip + " files.example.test\n")
			if family == "IPv6" {
				ip = "[" + ip + "]"
			}
			for _, c := range []struct{ claim, value, server string }{
				{"ip", "address.mode=service-ip", ip},
				{"short", "address.mode=service-dns", shortName(r)},
				{"full", "address.mode=service-fqdn", fullName(r)},
				{"custom", "address.hostname=Files.example.test,address.mode=service-dns", "files.example.test"},
				{"custom-ip", "address.hostname=" + r.Service().Spec.ClusterIP, ip},
			} {
				r.Upgrade(common, c.value)
				server := r.Serve()
				assertMountsFrom(t, r, c.claim, c.server)
				assertEqual(t, "the warnings on the pod", r.Warnings(r.ServerPod()), nil)
				assertContains(t, runChartTest(t, r, 0), "NFS answers at "+ip+":2049")
				server.Stop()
			}
		})
	}
}

func TestNameThatOnlyPodsResolveStopsAnEmptyServer(t *testing.T) {
	r := install(t, "address.mode=service-dns", shortTimeout)
	_, public := startDNS(t, nil)
	r.Node.SetResolvConf("nameserver " + public + "\nsearch lan\n")
	claim := r.Claim("data")

	server := r.Start()
	message := assertExits(t, server, 1,
		"nodes cannot resolve "+shortName(r),
		"it is not in /node/hosts",
		"asked "+public+" for "+shortName(r)+": no such name",
		"asked "+public+" for "+shortName(r)+".lan: no such name",
		"List cluster DNS first", "-address-mode=service-ip")
	r.AwaitWarning(r.ServerPod(), strings.TrimSpace(message))
	assertNoVolume(t, r, claim)

	r.Upgrade()
	r.Serve()
	assertEqual(t, "the PV's server", r.AwaitBound("data").Spec.NFS.Server, r.Service().Spec.ClusterIP)
}

func TestEmptyServerStartsWhenItsNameResolvesInTime(t *testing.T) {
	r := install(t, "address.mode=service-fqdn", "address.timeout=80s")
	dns := useClusterDNS(t, r)
	dns.SetZone(nil)
	server := r.Start()
	server.AwaitLog("No address for new volumes")

	dns.SetZone(clusterZone(r))
	server.AwaitReady()
	assertMountsFrom(t, r, "data", fullName(r))
}

func TestServerWithVolumesServesThemAndHoldsNewClaims(t *testing.T) {
	r, server := serve(t, shortGrace)
	old := seed(t, r.Node, r.Bind("old"))
	server.Stop()
	dns := useClusterDNS(t, r)
	dns.SetZone(nil)

	server = r.Serve(withFlags("-address-mode=service-dns", "-address-timeout=1s"))
	claim := r.Claim("new")
	r.AwaitWarning(claim, "asked "+dns.Address.Addr().String()+" for "+fullName(r)+": no such name")
	assertNoVolume(t, r, claim)
	awaitMetric(t, server, "nfs_provisioner_address_ok 0")
	assertServed(t, r.Node, old)

	dns.SetZone(clusterZone(r))
	assertEqual(t, "the PV's server", r.AwaitBound("new").Spec.NFS.Server, shortName(r))
	assertEqual(t, "the number of texts", len(r.Warnings(claim)), 1)
}

func TestNameIsCheckedAgainWhileServing(t *testing.T) {
	r := install(t, "address.mode=service-fqdn")
	dns := useClusterDNS(t, r)
	server := r.Serve()

	dns.SetZone(nil)
	awaitMetric(t, server, "nfs_provisioner_address_ok 0")
	r.AwaitWarning(r.Claim("data"), "nodes cannot resolve")
	server.AwaitReady()
}

func TestNameThatWouldMisleadNodesIsRefused(t *testing.T) {
	r := install(t, "address.mode=service-dns", shortTimeout)
	dns, ip := startDNS(t, nil)
	serviceIP := r.Service().Spec.ClusterIP
	foreign, own := dnstest.Entry{IPs: []string{"192.0.2.7"}}, dnstest.Entry{IPs: []string{serviceIP}}
	for _, c := range []struct {
		zone         dnstest.Zone
		search, flag string
		want         []string
	}{
		{
			zone: dnstest.Zone{shortName(r): foreign, fullName(r): own}, search: "svc.cluster.local",
			want: []string{"to 192.0.2.7", "has " + serviceIP, "another host", "-address-mode=service-fqdn"},
		},
		{
			zone: dnstest.Zone{fullName(r): {IPs: []string{serviceIP, "2001:db8::7"}}}, flag: "-server-hostname=" + fullName(r),
			want: []string{"2001:db8::7", "another host"},
		},
		{zone: dnstest.Zone{fullName(r): own}, want: []string{"The full name " + fullName(r) + " does resolve"}},
		{zone: dnstest.Zone{dnstest.Anything: {Silent: true}}, want: []string{"asked " + ip + " for " + shortName(r) + ": timed out"}},
		{flag: "-server-hostname=nowhere.test", want: []string{"asked " + ip + " for nowhere.test: no such name", "/etc/hosts"}},
	} {
		dns.SetZone(c.zone)
		r.Node.SetResolvConf("nameserver " + ip + "\nsearch " + c.search + "\n")
		assertExits(t, r.Start(withFlags(strings.Fields(c.flag)...)), 1, c.want...)
	}
}

func TestDoubtfulAddressPassesWithAWarning(t *testing.T) {
	r := install(t, "address.mode=service-fqdn")
	zone := clusterZone(r)
	zone["proxy.test"] = dnstest.Entry{IPs: []string{"192.0.2.7"}}
	_, clusterDNS := startDNS(t, zone)
	_, public := startDNS(t, nil)
	for _, c := range []struct{ claim, resolvConf, flag, want string }{
		{"second", "nameserver " + clusterDNS + "\nnameserver " + public, "", "but " + public + ", which nodes ask when it is down, does not agree (no such name)"},
		{"unknown", "nameserver " + clusterDNS, "-server-hostname=proxy.test", "leads to 192.0.2.7, which is none of this server's known addresses"},
		{"pod-resolver", "nameserver " + public + "\nsearch " + r.Namespace + ".svc.cluster.local", "", "is a pod's cluster resolver"},
		{"loopback", "nameserver 127.0.0.53", "", "names only a loopback server"},
		{"warn", "nameserver " + public, "-address-check=warn", "-address-check=warn, although nodes cannot resolve"},
		{"off", "nameserver " + public, "-address-check=off", ""},
	} {
		r.Node.SetResolvConf(c.resolvConf)
		server := r.Serve(withFlags(strings.Fields(c.flag)...))
		r.Bind(c.claim)
		if c.want != "" {
			assertContains(t, server.Log(), r.AwaitWarning(r.ServerPod(), c.want))
		} else if strings.Contains(server.Log(), "resolve") {
			t.Fatal("the name was checked")
		}
		server.Stop()
	}
}

func TestMalformedAddressExitsAtOnce(t *testing.T) {
	r := install(t)
	for _, host := range []string{"nfs://host", "host:2049", "10.0.0.300", "a b", "0.0.0.0", "[10.0.0.1]", "x\";}"} {
		assertExits(t, r.Start(withFlags("-server-hostname="+host)), 2, "-server-hostname")
	}
	assertEqual(t, "what is on the disk", rig.Run(t, "ls", "-A", r.Disk), "lost+found\n")
}

func TestServerRunsOutsideACluster(t *testing.T) {
	r := install(t, shortGrace)
	podIP := r.Pod.IPv4.String()
	r.Node.SetHosts(podIP + " node-1\n")
	for _, c := range []struct {
		claim        string
		env          []string
		server, want string
	}{
		{"service", []string{"SERVICE_NAME", r.Name, "POD_NAMESPACE", r.Namespace}, r.Service().Spec.ClusterIP, "not checked that the Service selects it"},
		{"node", []string{"NODE_NAME", "node-1", "POD_IP", podIP}, "node-1", "is not stable"},
		{"pod", []string{"POD_IP", podIP}, podIP, "is not stable"},
	} {
		server := r.Serve(r.MoveOutsideCluster, func(container *rig.Container) {
			container.Env, container.Mounts["/etc/hosts"] = toMap(c.env), rig.Mount{Source: r.Node.HostsFile}
		})
		assertMountsFrom(t, r, c.claim, c.server)
		assertContains(t, server.Log(), c.want)
		server.Stop()
	}
}
