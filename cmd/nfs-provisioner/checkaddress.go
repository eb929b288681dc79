package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
	"nfs-provisioner.io/nfs-provisioner/internal/nfsprobe"
)

const (
	nfsCallTimeout  = 5 * time.Second
	checkRetryPause = time.Second
)

const checkAddressUsage = `Usage: nfs-provisioner check-address [flags] NAME

Resolves NAME, a DNS name or an IP, as this host would, and then calls NFS there.
Run it on a node, or on a node's network. It exits 0 if NFS answers, and 1 if not.
`

func runCheckAddress(ctx context.Context, args []string, out io.Writer) error {
	var resolver address.Resolver
	flags := flag.NewFlagSet("check-address", flag.ContinueOnError)
	addResolverFlags(flags, &resolver)
	wait := flags.Duration("wait", 0, "keep trying for this long")
	operands, err := parseFlags(flags, args, checkAddressUsage, out)
	if err != nil {
		return err
	}
	if len(operands) != 1 {
		return usagef("check-address takes one name or IP, as in: nfs-provisioner check-address nfs.example.com")
	}
	host, err := address.ParseHost(operands[0])
	if err != nil {
		return usageError{err}
	}

	for deadline := time.Now().Add(*wait); ; time.Sleep(checkRetryPause) {
		var findings strings.Builder
		err := checkAddress(ctx, resolver, host, &findings)
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			fmt.Fprint(out, findings.String())
			return err
		}
	}
}

// checkAddress passes if any of the host's addresses answers, since mount.nfs tries them in turn.
func checkAddress(ctx context.Context, resolver address.Resolver, host address.Host, out io.Writer) error {
	ips := []netip.Addr{host.IP}
	if host.Name != "" {
		resolved, err := resolver.Resolve(ctx, host.Name)
		if err != nil {
			return fmt.Errorf("this host cannot resolve %s: %w. Add the name to its DNS or /etc/hosts, or use the Service's IP", host, err)
		}
		ips = resolved.IPs
		for _, ip := range ips {
			fmt.Fprintf(out, "%s resolves to %s (%s)\n", host, ip, resolved.Source)
		}
		for _, warning := range resolved.Warnings {
			fmt.Fprintln(out, "Warning:", warning)
		}
	}

	advice := "Check that the server's pod is ready, and that nothing blocks TCP port 2049 from this host"
	for _, ip := range ips {
		target := netip.AddrPortFrom(ip, nfsprobe.Port)
		err := callNFS(ctx, target)
		if err == nil {
			fmt.Fprintf(out, "NFS answers at %s\n", target)
			return nil
		}
		fmt.Fprintf(out, "NFS fails at %s: %v\n", target, err)
		if errors.Is(err, nfsprobe.StatusDenied) || errors.Is(err, nfsprobe.StatusNotFound) {
			advice = "Add this host's address, as the server sees it, to -export-subnet"
		}
	}
	return fmt.Errorf("this host cannot use NFS at %s. %s", host, advice)
}

func callNFS(ctx context.Context, target netip.AddrPort) error {
	ctx, cancel := context.WithTimeout(ctx, nfsCallTimeout)
	defer cancel()
	_, err := nfsprobe.Lookup(ctx, target, "/")
	return err
}
