package integration

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// createService makes a Service like model, at an IP that the API server picks unless a change sets one.
func createService(t *testing.T, r *rig.Release, model *corev1.Service, changes ...func(*corev1.Service)) *corev1.Service {
	t.Helper()
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: model.Name, Namespace: model.Namespace, Labels: model.Labels, Annotations: model.Annotations},
		Spec:       *model.Spec.DeepCopy(),
	}
	service.Spec.ClusterIP, service.Spec.ClusterIPs = "", nil
	for _, change := range changes {
		change(service)
	}
	created, err := r.Client.CoreV1().Services(service.Namespace).Create(t.Context(), service, metav1.CreateOptions{})
	rig.Check(t, err)
	if created.Spec.ClusterIP == model.Spec.ClusterIP && service.Spec.ClusterIP == "" {
		deleteService(t, r, created)
		return createService(t, r, model, changes...)
	}
	return created
}

func deleteService(t *testing.T, r *rig.Release, service *corev1.Service) {
	t.Helper()
	rig.Check(t, r.Client.CoreV1().Services(service.Namespace).Delete(t.Context(), service.Name, metav1.DeleteOptions{}))
}

// recreateService returns the Service as it was.
func recreateService(t *testing.T, r *rig.Release) *corev1.Service {
	t.Helper()
	old := r.Service()
	deleteService(t, r, old)
	createService(t, r, old)
	return old
}

func at(ip string) func(*corev1.Service) { return func(s *corev1.Service) { s.Spec.ClusterIP = ip } }

// awaitHolds waits until exactly these IPs have a Service besides the main one, and returns those Services.
func awaitHolds(t *testing.T, r *rig.Release, ips ...string) (holds []corev1.Service) {
	t.Helper()
	slices.Sort(ips)
	rig.Eventually(t, fmt.Sprint("holds on ", ips), func() error {
		holds = slices.DeleteFunc(r.Services(), func(s corev1.Service) bool { return s.Name == r.Name })
		var held []string
		for _, hold := range holds {
			held = append(held, hold.Spec.ClusterIP)
		}
		if slices.Sort(held); !slices.Equal(held, ips) {
			return fmt.Errorf("they are on %v", held)
		}
		return nil
	})
	return holds
}

func TestUnfitServiceStopsAnEmptyServer(t *testing.T) {
	r := install(t, "address.timeout=0s")
	model := r.Service()
	deleteService(t, r, model)
	assertExits(t, r.Start(), 1, "the Service "+r.Namespace+"/"+r.Name+" does not exist")

	for _, c := range []struct {
		change func(*corev1.Service)
		want   string
	}{
		{at("None"), "headless"},
		{func(s *corev1.Service) { s.Spec.Ports = s.Spec.Ports[1:] }, "does not route NFS"}, // leaves 2049/udp
		{func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromInt32(8080) }, "does not route NFS"},
		{func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromString("http") }, "does not route NFS"},
		{func(s *corev1.Service) { s.Spec.Selector["app"] = "other" }, "does not select pod"},
		{func(s *corev1.Service) { s.Spec.Selector = nil }, "does not select pod"},
	} {
		service := createService(t, r, model, c.change)
		assertExits(t, r.Start(), 1, c.want)
		deleteService(t, r, service)
	}
}

// The cluster has no endpoint controller, so this also shows that the server needs no endpoint.
func TestServiceWithOtherPortsAndNoEndpointWorks(t *testing.T) {
	r := install(t)
	model := r.Service()
	deleteService(t, r, model)
	service := createService(t, r, model, func(s *corev1.Service) {
		s.Spec.Ports = []corev1.ServicePort{{Name: "metrics", Port: 8080}, {Name: "files", Port: 2049}}
		s.Spec.PublishNotReadyAddresses = false
	})
	r.Serve()
	assertMountsFrom(t, r, "data", service.Spec.ClusterIP)
	assertEqual(t, "the endpoint slices", r.Kubectl("get", "endpointslices", "--output=name"), "")
}

func TestRecreatedServiceBreaksNothing(t *testing.T) {
	t.Parallel()
	for _, family := range []string{"IPv4", "IPv6"} {
		t.Run(family, func(t *testing.T) {
			r, server := serve(t, shortGrace, "service.ipFamilies={"+family+"}")
			first := seed(t, r.Node, r.Bind("first"))
			firstIP := recreateService(t, r).Spec.ClusterIP
			hold := awaitHolds(t, r, firstIP)[0]
			second := seed(t, r.Node, r.Bind("second"))
			assertContains(t, second.Spec.NFS.Server, r.Service().Spec.ClusterIP)
			assertServed(t, r.Node, first)

			assertEqual(t, "the hold's labels", hold.Labels, map[string]string{"nfs-provisioner.io/holds-for": r.Name})
			assertEqual(t, "the hold's annotations", hold.Annotations, nil)
			assertEqual(t, "the hold's ports", hold.Spec.Ports, r.Service().Spec.Ports)
			assertEqual(t, "the hold's publishNotReadyAddresses", hold.Spec.PublishNotReadyAddresses, true)
			assertEqual(t, "the hold's owner", hold.OwnerReferences[0].UID, metav1.GetControllerOf(r.ServerPod()).UID)

			// Once more, unseen, and with the first hold lost too.
			server.Stop()
			deleteService(t, r, &hold)
			secondIP := recreateService(t, r).Spec.ClusterIP
			r.Serve()
			awaitHolds(t, r, firstIP, secondIP)
			assertServed(t, r.Node, first, second)

			r.DeleteClaim("first")
			hold = awaitHolds(t, r, secondIP)[0]
			r.Kubectl("patch", "service", r.Name, "--type=json", "--patch", `[{"op":"add","path":"/spec/ports/0","value":{"name":"extra","port":80}}]`)
			r.Kubectl("wait", "service", hold.Name, "--for=jsonpath={.spec.ports[0].name}=extra", "--timeout=80s")
		})
	}
}

func TestIPThatANameResolvedToIsHeldForRunningMounts(t *testing.T) {
	r := install(t, "address.mode=service-dns")
	dns := useClusterDNS(t, r)
	r.Serve()
	pv := seed(t, r.Node, r.Bind("old"))

	oldIP := recreateService(t, r).Spec.ClusterIP
	awaitHolds(t, r, oldIP)
	assertServed(t, r.Node, pv) // the name still leads to the old IP, as for a running mount
	r.AwaitWarning(r.Claim("new"), "another host")

	dns.SetZone(clusterZone(r))
	assertServed(t, r.Node, pv, seed(t, r.Node, r.AwaitBound("new")))
}

func TestMissingServiceHoldsClaimsAndLeavesItsIPFree(t *testing.T) {
	r, server := serve(t)
	pv := seed(t, r.Node, r.Bind("old"))
	service := r.Service()
	deleteService(t, r, service)
	awaitMetric(t, server, "nfs_provisioner_address_ok 0")
	r.AwaitWarning(r.Claim("new"), "does not exist")

	createService(t, r, service, at(service.Spec.ClusterIP))
	assertEqual(t, "the PV's server", r.AwaitBound("new").Spec.NFS.Server, service.Spec.ClusterIP)
	assertServed(t, r.Node, pv)
	awaitHolds(t, r)
}

func TestTakenIPIsReportedOnTheClaimsAndTakenBack(t *testing.T) {
	r, _ := serve(t)
	claim := r.Claim("old")
	pv := seed(t, r.Node, r.AwaitBound("old"))
	old := r.Service()
	deleteService(t, r, old)
	squatter := createService(t, r, old, at(old.Spec.ClusterIP), func(s *corev1.Service) { s.Namespace = "default" })
	createService(t, r, old)

	assertContains(t, r.AwaitWarning(claim, "no longer has the IP "+old.Spec.ClusterIP), "another Service has taken", "kubectl get services -A")
	unaffected := r.Claim("new")
	r.AwaitBound("new")
	assertEqual(t, "the warnings on the new claim", r.Warnings(unaffected), nil)

	deleteService(t, r, squatter)
	awaitHolds(t, r, old.Spec.ClusterIP)
	assertServed(t, r.Node, pv)
}

func TestOldAddressIsNotHeldWhenTurnedOff(t *testing.T) {
	r, _ := serve(t, noTrash, "address.keepOld=false")
	claim := r.Claim("old")
	pv := seed(t, r.Node, r.AwaitBound("old"))
	recreateService(t, r)
	r.AwaitWarning(claim, "-keep-old-addresses is off")
	awaitHolds(t, r)

	// The recipe of docs/addresses.md, for giving a PV another address.
	recipe := docBlock(t, "docs/addresses.md", "kubectl replace")
	rig.Run(t, "env", "PV="+pv.Name, "ADDRESS="+r.Service().Spec.ClusterIP, "sh", "-ec", recipe)
	r.Kubectl("wait", "persistentvolumeclaim", "old", "--for=jsonpath={.status.phase}=Bound", "--timeout=80s")
	moved := r.AwaitBound("old")
	assertEqual(t, "the PV's server", moved.Spec.NFS.Server, r.Service().Spec.ClusterIP)
	assertServed(t, r.Node, moved)
	r.DeleteClaim("old")
	assertReclaimed(t, r, moved)
}
