package rig

import (
	"fmt"
	"net/netip"
	"strings"
)

const bridge = "br0"

func setUpBridge() error {
	// With the kernel's limit on ICMP errors, a closed port would at times look like a silent one.
	// The setting is this network namespace's own. bwrap's /proc/sys is read-only, hence the mount.
	if _, err := Try("unshare", "--mount-proc", "sh", "-c", "echo 0 >/proc/sys/net/ipv4/icmp_ratemask"); err != nil {
		return err
	}
	return runIP(nil,
		"link add "+bridge+" address 02:00:00:00:00:01 type bridge mcast_snooping 0",
		"addr add "+apiHost+"/16 dev "+bridge,
		"addr add fd00:244::1/64 nodad dev "+bridge,
		"link set "+bridge+" up")
}

func runIP(prefix []string, commands ...string) error {
	for _, command := range commands {
		if _, err := Try(append(prefix, strings.Fields("ip "+command)...)...); err != nil {
			return err
		}
	}
	return nil
}

// Host is a network namespace on the sandbox's bridge.
type Host struct {
	IPv4, IPv6 netip.Addr
	name       string
}

func (c *Cluster) nextAddresses() (serial int, v4, v6 netip.Addr) {
	serial = c.next()
	return serial, netip.AddrFrom4([4]byte{10, 244, byte(1 + serial/250), byte(1 + serial%250)}),
		netip.MustParseAddr(fmt.Sprintf("fd00:244::1:%x", serial))
}

// NewHost makes a host that lasts as long as t.
func (c *Cluster) NewHost(t T) *Host {
	t.Helper()
	serial, v4, v6 := c.nextAddresses()
	h := &Host{IPv4: v4, IPv6: v6, name: fmt.Sprintf("host%d", serial)}
	Check(t, runIP(nil,
		"netns add "+h.name,
		"link add "+h.name+" type veth peer name eth0 netns "+h.name,
		"link set "+h.name+" master "+bridge+" up"))
	t.Cleanup(func() { Check(t, runIP(nil, "link del "+h.name, "netns del "+h.name)) })
	h.IP(t, "link set lo up", "addr add "+v4.String()+"/16 dev eth0", "addr add "+v6.String()+"/64 nodad dev eth0", "link set eth0 up")
	return h
}

// NewLocalIP gives the calling process one more address on the bridge.
func (c *Cluster) NewLocalIP(t T) netip.Addr {
	t.Helper()
	_, ip, _ := c.nextAddresses()
	Check(t, runIP(nil, "addr add "+ip.String()+"/32 dev "+bridge))
	return ip
}

// Command returns argv so that it runs on the host's network.
func (h *Host) Command(argv ...string) []string {
	return append([]string{"nsenter", "--net=/run/netns/" + h.name}, argv...)
}

// IP runs commands of ip(8) on the host.
func (h *Host) IP(t T, commands ...string) {
	t.Helper()
	Check(t, runIP(h.Command(), commands...))
}

// route makes ip lead from h to the pod, as kube-proxy would.
func (h *Host) route(t T, ip netip.Addr, pod *Host) {
	t.Helper()
	if ip.Is4() {
		pod.IP(t, "addr replace "+ip.String()+"/32 dev lo")
		h.IP(t, "route replace "+ip.String()+" via "+pod.IPv4.String()+" proto static")
	} else {
		pod.IP(t, "addr replace "+ip.String()+"/128 nodad dev lo")
		h.IP(t, "route replace "+ip.String()+" via "+pod.IPv6.String()+" proto static")
	}
}

func (h *Host) flushRoutes(t T) {
	t.Helper()
	h.IP(t, "-4 route flush proto static", "-6 route flush proto static")
}
