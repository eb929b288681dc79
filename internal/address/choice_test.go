package address

import (
	"strings"
	"testing"
)

func TestChoose(t *testing.T) {
	service, none := Service{"nfs", "store", "Corp.Test."}, Service{ClusterDomain: "cluster.local"}
	for _, c := range []struct {
		settings            Settings
		host, err           string
		isService, unstable bool
	}{
		{settings: Settings{Mode: ModeServiceIP, Service: service, NodeName: "node"}, isService: true},
		{settings: Settings{Mode: ModeServiceDNS, Service: service}, host: "nfs.store", isService: true},
		{settings: Settings{Mode: ModeServiceFQDN, Service: service}, host: "nfs.store.svc.corp.test", isService: true},
		{settings: Settings{Mode: ModeServiceDNS, Service: service, Hostname: "files"}, host: "files"},
		{settings: Settings{Mode: ModeServiceIP, Service: service, Hostname: "nfs.store.svc.corp.test."}, host: "nfs.store.svc.corp.test.", isService: true},
		{settings: Settings{Mode: ModeServiceIP, Service: none, NodeName: "node", PodIP: "10.0.0.1"}, host: "node", unstable: true},
		{settings: Settings{Mode: ModeServiceIP, Service: none, PodIP: "fd00::1"}, host: "[fd00::1]", unstable: true},
		{settings: Settings{Mode: ModeServiceIP, Service: none}, err: "no address"},
		{settings: Settings{Mode: ModeServiceDNS, Service: none, PodIP: "10.0.0.1"}, err: "needs a Service"},
		{settings: Settings{Mode: ModeServiceIP, Service: Service{"nfs", "", "a"}}, err: "POD_NAMESPACE"},
		{settings: Settings{Mode: ModeServiceIP, Service: Service{"nfs.store", "store", "a"}}, err: "SERVICE_NAME"},
		{settings: Settings{Mode: ModeServiceIP, Service: Service{"nfs", "store", "a b"}}, err: "-cluster-domain"},
	} {
		choice, err := Choose(c.settings)
		if c.err != "" {
			if err == nil || !strings.Contains(err.Error(), c.err) {
				t.Errorf("%+v gave the error %v, want one with %q", c.settings, err, c.err)
			}
		} else if err != nil || choice.Host.String() != c.host || choice.IsService() != c.isService || choice.Unstable != c.unstable {
			t.Errorf("%+v gave %+v, %v", c.settings, choice, err)
		}
	}
}
