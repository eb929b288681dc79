package address

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// Policy is what follows from a failed check.
type Policy string

// The values of -address-check.
const (
	PolicyEnforce Policy = "enforce"
	PolicyWarn    Policy = "warn"
	PolicyOff     Policy = "off"
)

// Own is what is known to lead to this server.
type Own struct {
	// ServiceIPs are the Service's cluster IPs.
	ServiceIPs []netip.Addr
	// Others are its external addresses, and those of the pod and its node.
	Others []Host
}

// Check says whether nodes would reach the server at the chosen host. The error gives the ways to fix it.
func (r Resolver) Check(ctx context.Context, choice Choice, own Own) (warnings []string, err error) {
	host := choice.Host
	if host.IsZero() {
		return nil, nil
	}
	if host.Name == "" {
		return warnIfUnknown(host, []netip.Addr{host.IP}, own), nil
	}

	resolved, err := r.Resolve(ctx, host.Name)
	var cannotTell *CannotTellError
	switch {
	case errors.As(err, &cannotTell):
		return []string{fmt.Sprintf("Cannot tell whether nodes resolve %s: %s. Check with `helm test`, or `nfs-provisioner check-address %[1]s` on a node.",
			host, cannotTell)}, nil
	case err != nil && choice.IsService():
		return nil, fmt.Errorf("nodes cannot resolve %s: %w. %s", host, err, r.serviceNameAdvice(ctx, choice, own))
	case err != nil:
		return nil, fmt.Errorf("nodes cannot resolve %s: %w. Add the name to the nodes' DNS or /etc/hosts, "+
			"or leave -server-hostname (chart: address.hostname) empty to use the Service's IP", host, err)
	case !choice.IsService():
		return append(resolved.Warnings, warnIfUnknown(host, resolved.IPs, own)...), nil
	case !isSubset(resolved.IPs, own.ServiceIPs):
		return nil, fmt.Errorf("nodes resolve %s to %s (%s), but Service %s has %s, so they would send data to another host. %s",
			host, joinIPs(resolved.IPs), resolved.Source, choice.Service, joinIPs(own.ServiceIPs), r.serviceNameAdvice(ctx, choice, own))
	}
	return resolved.Warnings, nil
}

func (r Resolver) serviceNameAdvice(ctx context.Context, choice Choice, own Own) string {
	const useIP = "set -address-mode=service-ip (chart: address.mode), which needs no DNS"
	service := choice.Service
	if choice.Host.Name == service.fullName() {
		return "List cluster DNS first in the nodes' resolv.conf, or " + useIP
	}
	if full, err := r.Resolve(ctx, service.fullName()); err == nil && isSubset(full.IPs, own.ServiceIPs) {
		return fmt.Sprintf("The full name %s does resolve: set -address-mode=service-fqdn (chart: address.mode), "+
			"or put svc.%s first in the search list of the nodes' resolv.conf", service.fullName(), service.ClusterDomain)
	}
	return fmt.Sprintf("List cluster DNS first in the nodes' resolv.conf, with svc.%s in its search list, or %s", service.ClusterDomain, useIP)
}

func warnIfUnknown(host Host, ips []netip.Addr, own Own) []string {
	known := func(ip netip.Addr) bool {
		return slices.Contains(own.ServiceIPs, ip) || slices.Contains(own.Others, Host{IP: ip})
	}
	if slices.ContainsFunc(ips, known) || slices.Contains(own.Others, host) {
		return nil
	}
	return []string{fmt.Sprintf("The address %s leads to %s, which is none of this server's known addresses. "+
		"Unless something forwards port 2049 from there, volumes will not mount. Check with `helm test`.", host, joinIPs(ips))}
}

func isSubset(some, all []netip.Addr) bool {
	return !slices.ContainsFunc(some, func(ip netip.Addr) bool { return !slices.Contains(all, ip) })
}
