package main

import (
	"flag"
	"io"
	"math"
	"net"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
	"nfs-provisioner.io/nfs-provisioner/internal/allowlist"
	"nfs-provisioner.io/nfs-provisioner/internal/controller"
	"nfs-provisioner.io/nfs-provisioner/internal/quota"
	"nfs-provisioner.io/nfs-provisioner/pkg/server"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

// maxRunDirBytes leaves room for a socket's name in the 108 bytes that its path may have.
const maxRunDirBytes = 56

// serveConfig is the flags and the environment of the serve command.
type serveConfig struct {
	provisioner     string
	exportDir       string
	runDir          string
	httpAddress     string
	maxExports      int
	gracePeriod     time.Duration
	leasePeriod     time.Duration
	trashRetention  time.Duration
	minFree         volume.MinFree
	quota           quota.Mode
	capacity        int64
	overcommitRatio float64
	acceptBlankDisk bool
	api             apiConfig
	address         controller.AddressOptions

	// As given; validate turns them into clients and address.Choice.
	exportSubnet    string
	addressSettings address.Settings
	clients         []netip.Prefix
}

func (c *serveConfig) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	flags.StringVar(&c.provisioner, "provisioner", "example.com/nfs", "the `name` that StorageClasses use")
	flags.StringVar(&c.exportDir, "export-dir", "/export", "the data disk's `directory`")
	flags.StringVar(&c.runDir, "run-dir", "/run/nfs-provisioner", "a `directory` off the data disk, for configs and sockets")
	flags.StringVar(&c.httpAddress, "http-address", ":8080", "the `address` of /healthz, /readyz and /metrics")
	flags.StringVar(&c.exportSubnet, "export-subnet", "*", "comma-separated `IPs or CIDRs` that may mount")
	flags.IntVar(&c.maxExports, "max-exports", -1, "most volumes on this server; -1 is as many as ids allow")
	c.gracePeriod, c.leasePeriod = 30*time.Second, 10*time.Second
	flags.Var(seconds{&c.gracePeriod, 0, server.MaxGracePeriod}, "grace-period", "most `seconds` that clients get to reclaim locks after a restart")
	flags.Var(seconds{&c.leasePeriod, time.Second, server.MaxLeasePeriod}, "lease-period", "the NFSv4 lease, in `seconds`")
	c.trashRetention, c.minFree = 24*time.Hour, volume.MinFree{Percent: 5}
	flags.Var(duration{&c.trashRetention}, "trash-retention", "the `time` for which a deleted volume can be restored; 0 purges at once")
	flags.Var(minFree{&c.minFree}, "min-free", "the free `space`, in percent or as a size, under which the trash is purged and new claims wait")
	flags.Var(newOneOf(&c.quota, quota.Auto, quota.Hard, quota.Soft, quota.None),
		"quota", "the `mode` of size limits: hard, soft, none, or auto, which is hard where possible and else soft")
	flags.Var(size{&c.capacity}, "capacity", "count the disk as no larger than this `size`, for a directory of a shared file system")
	flags.Float64Var(&c.overcommitRatio, "overcommit-ratio", 1, "the `multiple` of the disk that may be promised to volumes; 0 is no bound")
	flags.BoolVar(&c.acceptBlankDisk, "accept-blank-disk", false, "start on a blank disk although PVs name this server")

	flags.StringVar(&c.addressSettings.Hostname, "server-hostname", "", "a `name or IP` for new PVs; wins over -address-mode")
	flags.Var(newOneOf(&c.addressSettings.Mode, address.ModeServiceIP, address.ModeServiceDNS, address.ModeServiceFQDN),
		"address-mode", "the `mode` in which PVs name the Service: service-ip, service-dns or service-fqdn")
	flags.StringVar(&c.addressSettings.Service.ClusterDomain, "cluster-domain", "cluster.local", "the cluster's DNS `domain`")
	flags.Var(newOneOf(&c.address.Policy, address.PolicyEnforce, address.PolicyWarn, address.PolicyOff),
		"address-check", "the `policy` for an address that nodes could not use: enforce, warn or off")
	flags.DurationVar(&c.address.Timeout, "address-timeout", 30*time.Second, "how long a start on an empty disk waits for the address to pass")
	flags.BoolVar(&c.address.KeepOld, "keep-old-addresses", true, "hold past Service IPs with extra Services")
	addResolverFlags(flags, &c.address.Resolver)
	c.api.addFlags(flags)
	return flags
}

func parseServeConfig(args []string, getenv func(string) string, out io.Writer) (*serveConfig, error) {
	c := &serveConfig{}
	flags := c.flags()
	klog.InitFlags(flags)
	operands, err := parseFlags(flags, args, overview, out)
	if err != nil {
		return nil, err
	}
	if len(operands) > 0 {
		return nil, usagef("serve takes no argument, but got %q; put a command first, and write a switch as -flag=false", operands[0])
	}
	c.readEnvironment(getenv)
	return c, c.validate()
}

func (c *serveConfig) readEnvironment(getenv func(string) string) {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	namespace := get("POD_NAMESPACE")
	c.addressSettings.Service.Name, c.addressSettings.Service.Namespace = get("SERVICE_NAME"), namespace
	c.addressSettings.NodeName, c.addressSettings.PodIP = get("NODE_NAME"), get("POD_IP")
	c.address.PodNamespace, c.address.PodName = namespace, get("POD_NAME")
	c.address.Resolver.InPod, c.address.Resolver.Namespace = true, namespace
	c.address.LocalHosts = localHosts(get("POD_IP"))
}

func (c *serveConfig) validate() (err error) {
	if problems := validation.IsQualifiedName(strings.ToLower(c.provisioner)); len(problems) > 0 {
		return usagef("-provisioner: no StorageClass can name %.80q; use a name such as example.com/nfs", c.provisioner)
	}
	if c.maxExports < -1 {
		return usagef("-max-exports: give a number of volumes, or -1 for no limit")
	}
	if !(c.overcommitRatio >= 0) || math.IsInf(c.overcommitRatio, 0) {
		return usagef("-overcommit-ratio: give a number such as 1 or 2.5, or 0 for no bound")
	}
	if c.address.Timeout < 0 {
		return usagef("-address-timeout must not be negative")
	}
	if _, _, err := net.SplitHostPort(c.httpAddress); err != nil {
		return usagef("-http-address: %w; give one such as :8080", err)
	}
	if c.clients, err = allowlist.Parse(c.exportSubnet); err != nil {
		return usagef("-export-subnet: %w", err)
	}
	if c.address.Choice, err = address.Choose(c.addressSettings); err != nil {
		return usageError{err}
	}
	if err := c.validateDirs(); err != nil {
		return err
	}
	return c.api.validate()
}

func (c *serveConfig) validateDirs() (err error) {
	if c.exportDir, err = absoluteDir("-export-dir", c.exportDir); err != nil {
		return err
	}
	if c.runDir, err = absoluteDir("-run-dir", c.runDir); err != nil {
		return err
	}
	if len(c.runDir) > maxRunDirBytes {
		return usagef("-run-dir is too long to hold a socket; choose a path of at most %d bytes", maxRunDirBytes)
	}
	if strings.HasPrefix(c.runDir+"/", c.exportDir+"/") {
		return usagef("-run-dir is inside -export-dir, so a full disk would stop a start; choose another directory")
	}
	return nil
}

func absoluteDir(flagName, dir string) (string, error) {
	if dir == "" {
		return "", usagef("%s is empty; give a directory", flagName)
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = server.CheckPath(dir)
	}
	if err != nil {
		return "", usagef("%s: %w", flagName, err)
	}
	return dir, nil
}

// localHosts leaves out loopback, by which each node would reach only itself.
func localHosts(podIP string) []address.Host {
	texts := []string{podIP}
	interfaces, _ := net.InterfaceAddrs() // without them, there is at most a needless warning
	for _, network := range interfaces {
		ip, _, _ := strings.Cut(network.String(), "/")
		texts = append(texts, ip)
	}
	var hosts []address.Host
	for _, text := range texts {
		if host, err := address.ParseHost(text); err == nil && !host.IP.IsLoopback() {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
