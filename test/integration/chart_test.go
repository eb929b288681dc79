package integration

import (
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// runChartTest runs the pod of `helm test`, once the API server has accepted it, and returns its log.
func runChartTest(t *testing.T, r *rig.Release, exitCode int, flags ...string) string {
	t.Helper()
	pod := &corev1.Pod{}
	rig.Check(t, yaml.Unmarshal([]byte(r.Helm("get", "hooks", r.Name)), pod))
	pod, err := r.Client.CoreV1().Pods(r.Namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	rig.Check(t, err)
	if labels.SelectorFromSet(r.Service().Spec.Selector).Matches(labels.Set(pod.Labels)) {
		t.Fatal("the Service selects the test's pod")
	}
	r.Node.SyncRoutes()
	container := r.ContainerFor(pod)
	withFlags(flags...)(container)
	p := container.Start(t)
	assertEqual(t, "the exit code of the chart's test", p.Wait(), exitCode)
	return p.Log()
}

func TestChartTestFailsWhenTheNodeCannotResolveTheName(t *testing.T) {
	r, _ := serve(t, "address.mode=service-fqdn", "address.check=off")
	assertContains(t, runChartTest(t, r, 1, "-wait=0"), "this host cannot resolve "+fullName(r))
}

func TestChartInstallsInEachAddressModeAndUpgradesToTheNext(t *testing.T) {
	t.Parallel()
	modes := []struct{ value, flag string }{
		{"address.mode=service-ip", "-address-mode=service-ip"},
		{"address.mode=service-dns", "-address-mode=service-dns"},
		{"address.mode=service-fqdn", "-address-mode=service-fqdn"},
		{"address.hostname=nfs.example.test", "-server-hostname=nfs.example.test"},
	}
	for i, mode := range modes {
		r := cluster.Install(t, mode.value)
		args := func() string { return strings.Join(r.ServerPod().Spec.Containers[0].Args, " ") }
		assertContains(t, args(), mode.flag)
		ip := r.Service().Spec.ClusterIP

		next := modes[(i+1)%len(modes)]
		r.Upgrade(next.value)
		assertContains(t, args(), next.flag)
		assertEqual(t, "the Service's IP", r.Service().Spec.ClusterIP, ip)
	}
}

func TestPodIsAdmittedOnceTheNamespaceIsLabelledAsTheREADMESays(t *testing.T) {
	t.Parallel()
	r := cluster.NewRelease(t, "baseline")
	r.Upgrade()
	set, err := r.Client.AppsV1().StatefulSets(r.Namespace).Get(t.Context(), r.Name, metav1.GetOptions{})
	rig.Check(t, err)
	assertContains(t, r.AwaitWarning(set, "PodSecurity"), "DAC_READ_SEARCH")

	label := regexp.MustCompile(`pod-security\S+`).FindString(docBlock(t, "README.md", "helm install"))
	assertContains(t, r.Helm("get", "notes", r.Name), "kubectl label namespace "+r.Namespace+" "+label)
	r.Kubectl("label", "namespace", r.Namespace, label, "--overwrite")
	r.ServerPod()
}

func TestUninstallKeepsTheDiskAndTheAddress(t *testing.T) {
	r := install(t, "priorityClass.create=true", "service.type=NodePort", "securityContext.privileged=true")
	r.ServerPod()
	identities := func() string {
		return r.Kubectl("get", "service/"+r.Name, "persistentvolumeclaim/data-"+r.Name+"-0",
			"--output=jsonpath={.items[*].metadata.uid} {.items[*].metadata.deletionTimestamp}")
	}
	before := identities()
	r.Helm("uninstall", r.Name)
	assertEqual(t, "what is kept", identities(), before)
	r.Upgrade()
	assertEqual(t, "what the new release uses", identities(), before)
}

func TestPlainManifestsServeTheExample(t *testing.T) {
	t.Parallel()
	r := cluster.NewCluster(t).NewRelease(t, "privileged") // the names are fixed
	r.Name, r.Namespace = "nfs-server-provisioner", "nfs-provisioner"
	r.Kubectl("apply", "--kustomize", rig.RepoDir+"/deploy/kubernetes")
	r.Disk = rig.NewDiskOfSize(t, "xfs", 2<<30).Dir
	r.Serve()
	r.Kubectl("apply", "--filename", rig.RepoDir+"/deploy/kubernetes/example")
	assertServed(t, r.Node, seed(t, r.Node, r.AwaitBound("shared")))
}
