package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
)

const (
	recheckPassing = 30 * time.Second
	recheckFailing = 2 * time.Second
	// checkTimeout outlasts a node's own patience with dead name servers.
	checkTimeout = 2 * time.Minute
)

var errAddressUnchecked = errors.New("the server's address is still being checked")

// verdict is the result of one check of the address.
type verdict struct {
	host     address.Host
	err      error
	warnings []string
	// serviceUID is that of the Service that was checked, if there was one.
	serviceUID types.UID
}

func (v *verdict) equals(other *verdict) bool {
	return other != nil && v.host == other.host && v.serviceUID == other.serviceUID &&
		fmt.Sprint(v.err) == fmt.Sprint(other.err) && slices.Equal(v.warnings, other.warnings)
}

// addressKeeper knows at all times which address a new PV may get, or why it may get none.
type addressKeeper struct {
	opts   AddressOptions
	front  *frontend
	events *reporter

	// changed starts a check. retryClaims follows a new or a passing verdict, and recorded each look at the Service's IPs.
	changed, retryClaims, recorded signal

	verdict atomic.Pointer[verdict]
	// Closed when the first check has ended, and when one has passed.
	checked, passed chan struct{}
}

func newAddressKeeper(opts AddressOptions, front *frontend, events *reporter, retryClaims, recorded signal) *addressKeeper {
	return &addressKeeper{
		opts: opts, front: front, events: events, changed: newSignal(), retryClaims: retryClaims, recorded: recorded,
		checked: make(chan struct{}), passed: make(chan struct{}),
	}
}

// current never returns the address of a Service that is known to be gone.
func (k *addressKeeper) current() (address.Host, error) {
	v := k.verdict.Load()
	if v == nil || v.serviceUID != serviceUID(k.front.service()) {
		return address.Host{}, errAddressUnchecked
	}
	return v.host, v.err
}

func (k *addressKeeper) await(ctx context.Context) error {
	if !k.front.awaitKnown(ctx) {
		return ctx.Err()
	}
	select {
	case <-k.passed:
		return nil
	case <-time.After(k.opts.Timeout):
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-k.checked:
		return k.verdict.Load().err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *addressKeeper) run(ctx context.Context) {
	if !k.front.awaitKnown(ctx) {
		return
	}
	markChecked := sync.OnceFunc(func() { close(k.checked) })
	markPassed := sync.OnceFunc(func() { close(k.passed) })
	// The first check ends with the start's timeout, so that there is an answer to report by then.
	for timeout := cmp.Or(k.opts.Timeout, checkTimeout); ; timeout = checkTimeout {
		v := k.check(ctx, timeout)
		changed := !v.equals(k.verdict.Swap(v)) && ctx.Err() == nil
		if changed {
			v.log()
		}
		// With the same verdict too: a Service that came and went between two checks may have held a claim.
		if changed || v.err == nil {
			k.retryClaims.raise()
		}
		k.report(v)
		markChecked()
		delay := recheckFailing
		if v.err == nil {
			markPassed()
			delay = recheckPassing
		}
		if !k.changed.wait(ctx, delay) {
			return
		}
		k.front.refreshPod(ctx)
	}
}

func (k *addressKeeper) check(ctx context.Context, timeout time.Duration) *verdict {
	choice, pod, service := k.opts.Choice, k.front.pod.Load(), k.front.service()
	v := &verdict{host: choice.Host, serviceUID: serviceUID(service)}
	if ips := clusterIPs(service); v.host.IsZero() && len(ips) > 0 {
		v.host.IP = ips[0]
	}
	if choice.Unstable {
		v.warn(fmt.Sprintf("The address %s is not stable: volumes stop working when the server moves. Set SERVICE_NAME or -server-hostname.", v.host))
	}

	var serviceErr error
	if k.front.wantsService() {
		serviceErr = checkService(choice.Service, service, pod)
	}
	// An IP is on record before any PV can depend on it, and holds need not wait for DNS.
	unenforced := k.opts.Policy != address.PolicyEnforce && choice.IsService()
	if ips := clusterIPs(service); len(ips) > 0 && (serviceErr == nil || unenforced) {
		v.err = k.opts.History.Record(ips, service.CreationTimestamp.Time)
		k.recorded.raise()
	}
	switch {
	case v.host.IsZero():
		v.err = serviceErr // whatever the policy, there is nothing to hand out
	case v.err == nil && k.opts.Policy != address.PolicyOff:
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		k.judge(ctx, v, service, pod, serviceErr)
	}
	return v
}

// judge fills in what the checks find, as an error or, if the policy says so, as a warning.
func (k *addressKeeper) judge(ctx context.Context, v *verdict, service *corev1.Service, pod *corev1.Pod, serviceErr error) {
	choice := k.opts.Choice
	if service != nil && pod == nil {
		v.warn("This process has no pod to be found by POD_NAME and POD_NAMESPACE, so it is not checked that the Service selects it.")
	}
	err := serviceErr
	if err == nil || !choice.IsService() {
		if serviceErr != nil {
			v.warn(serviceErr.Error())
		}
		var warnings []string
		warnings, err = k.opts.Resolver.Check(ctx, choice, address.Own{
			ServiceIPs: clusterIPs(service),
			Others:     append(otherHosts(service, pod), k.opts.LocalHosts...),
		})
		v.warn(warnings...)
	}
	if err != nil && k.opts.Policy == address.PolicyWarn {
		v.warn("Going on because of -address-check=warn, although " + err.Error())
	} else {
		v.err = err
	}
}

func (v *verdict) warn(warnings ...string) { v.warnings = append(v.warnings, warnings...) }

func (v *verdict) log() {
	for _, warning := range v.warnings {
		klog.Warning(warning)
	}
	if v.err != nil {
		klog.ErrorS(v.err, "No address for new volumes")
	} else {
		klog.InfoS("New volumes get this address", "server", v.host)
	}
}

func (k *addressKeeper) report(v *verdict) {
	for _, warning := range v.warnings {
		k.events.postWarning(subject{}, reasonAddressWarning, warning)
	}
	if v.err != nil {
		k.events.postWarning(subject{}, reasonAddressFailed, v.err.Error())
	}
}

func serviceUID(service *corev1.Service) types.UID {
	if service == nil {
		return ""
	}
	return service.UID
}
