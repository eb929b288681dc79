// Package chart tests what the chart renders. The integration tests install it.
package chart

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"
)

const chartDir = "../../deploy/helm"

var findHelm = sync.OnceValues(func() (string, error) {
	install := exec.Command("../../hack/tools.sh", "helm")
	install.Stderr = os.Stderr
	prefix, err := install.Output()
	return strings.TrimSpace(string(prefix)) + "/bin/helm", err
})

// tryRender renders the release "store" with values in YAML.
func tryRender(t *testing.T, values string, flags ...string) (string, error) {
	t.Helper()
	helm, err := findHelm()
	if err != nil {
		t.Fatal("cannot install helm:", err)
	}
	cmd := exec.CommandContext(t.Context(), helm, append([]string{"template", "store", chartDir, "--namespace=ns", "--values=-"}, flags...)...)
	cmd.Stdin = strings.NewReader(values)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// render returns the objects of one kind, which must have no field that T lacks.
func render[T any](t *testing.T, kind, values string) []T {
	t.Helper()
	output, err := tryRender(t, values)
	if err != nil {
		t.Fatal(output)
	}
	var objects []T
	for document := range strings.SplitSeq(output, "\n---\n") {
		if strings.Contains(document, "\nkind: "+kind+"\n") {
			var object T
			if err := yaml.UnmarshalStrict([]byte(document), &object); err != nil {
				t.Fatal(err)
			}
			objects = append(objects, object)
		}
	}
	return objects
}

func renderPod(t *testing.T, values string) corev1.PodSpec {
	t.Helper()
	return render[appsv1.StatefulSet](t, "StatefulSet", values)[0].Spec.Template.Spec
}

func assertPrints[T any](t *testing.T, got T, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestWhatCanNeverChange(t *testing.T) {
	set := render[appsv1.StatefulSet](t, "StatefulSet", "")[0]
	assertPrints(t, set.Name+" "+set.Spec.ServiceName, "store-nfs-server-provisioner store-nfs-server-provisioner")
	assertPrints(t, set.Spec.Selector.MatchLabels, "map[app:nfs-server-provisioner release:store]")
	assertPrints(t, set.Spec.PodManagementPolicy, "Parallel")
	assertPrints(t, len(set.Spec.VolumeClaimTemplates), "0")

	class := render[storagev1.StorageClass](t, "StorageClass", "")[0]
	assertPrints(t, class.Name+" "+class.Provisioner, "nfs cluster.local/store-nfs-server-provisioner")

	var ports []string
	for _, port := range render[corev1.Service](t, "Service", "")[0].Spec.Ports {
		ports = append(ports, fmt.Sprint(port.Name, ":", port.Port, "/", port.Protocol))
	}
	assertPrints(t, ports, "[nfs:2049/TCP nfs-udp:2049/UDP nlockmgr:32803/TCP nlockmgr-udp:32803/UDP mountd:20048/TCP mountd-udp:20048/UDP "+
		"rquotad:875/TCP rquotad-udp:875/UDP rpcbind:111/TCP rpcbind-udp:111/UDP statd:662/TCP statd-udp:662/UDP]")
}

func TestDataIsOnAPersistentDiskUnlessAskedOtherwise(t *testing.T) {
	claim := render[corev1.PersistentVolumeClaim](t, "PersistentVolumeClaim", "")[0]
	assertPrints(t, claim.Name+" "+claim.Spec.Resources.Requests.Storage().String(), "data-store-nfs-server-provisioner-0 20Gi")
	assertPrints(t, renderPod(t, "").Volumes[0].PersistentVolumeClaim.ClaimName, claim.Name)
	assertPrints(t, *render[corev1.PersistentVolumeClaim](t, "PersistentVolumeClaim", `persistence: {storageClass: "-"}`)[0].Spec.StorageClassName, "")

	existing, ephemeral := `persistence: {existingClaim: "{{ .Release.Name }}-disk"}`, "persistence: {enabled: false}"
	assertPrints(t, renderPod(t, existing).Volumes[0].PersistentVolumeClaim.ClaimName, "store-disk")
	assertPrints(t, renderPod(t, ephemeral).Volumes[0].EmptyDir != nil, "true")
	for _, values := range []string{existing, ephemeral} {
		assertPrints(t, len(render[corev1.PersistentVolumeClaim](t, "PersistentVolumeClaim", values)), "0")
	}
}

func TestPodHasOnlyWhatItNeeds(t *testing.T) {
	security := renderPod(t, "securityContext: {capabilities: {add: [NET_ADMIN, CHOWN]}}").Containers[0].SecurityContext
	assertPrints(t, security.Capabilities.Add, "[CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID MKNOD SETGID SETUID NET_ADMIN]")
	assertPrints(t, security.Capabilities.Drop, "[ALL]")
	assertPrints(t, security.Privileged == nil && !*security.AllowPrivilegeEscalation, "true")
	hard := renderPod(t, "quota: hard").Containers[0].SecurityContext
	assertPrints(t, hard.Capabilities.Add[len(hard.Capabilities.Add)-1], "SYS_ADMIN")
	assertPrints(t, hard.Privileged == nil && hard.AllowPrivilegeEscalation == nil, "true") // Kubernetes refuses false with it

	for values, mountsHosts := range map[string]bool{
		"":                               false,
		"address: {hostname: 10.0.0.1}":  false,
		`address: {hostname: "fd00::1"}`: false,
		"address: {mode: service-dns, check: off}": false,
		"address: {mode: service-dns}":             true,
		"extraArgs: {server-hostname: files}":      true,
	} {
		got := slices.ContainsFunc(renderPod(t, values).Volumes, func(v corev1.Volume) bool { return v.HostPath != nil })
		assertPrints(t, fmt.Sprint(values, got), fmt.Sprint(values, mountsHosts))
	}
}

func TestValuesStayText(t *testing.T) {
	args := renderPod(t, `{maxExports: 1000000, extraArgs: {grace-period: 90, --v: 2, vmodule: "a\"\n- b: #"}}`).Containers[0].Args
	for _, want := range []string{"-max-exports=1000000", "-grace-period=90", "-v=2", "-vmodule=a\"\n- b: #"} {
		if !slices.Contains(args, want) || slices.Contains(args, "-grace-period=30") {
			t.Errorf("%q is not in %q, or has not replaced the default", want, args)
		}
	}
}

func TestSafetyValuesBecomeFlags(t *testing.T) {
	for values, want := range map[string][]string{
		"": {"-trash-retention=24h", "-min-free=5%", "-quota=auto", "-overcommit-ratio=1"},
		"{quota: none, overcommitRatio: 2.5, capacity: 50000000000}":      {"-quota=none", "-overcommit-ratio=2.5", "-capacity=50000000000"},
		"{trashRetention: 0, minFree: 1000000000, acceptBlankDisk: true}": {"-trash-retention=0", "-min-free=1000000000", "-accept-blank-disk=true"},
	} {
		args := renderPod(t, values).Containers[0].Args
		assertPrints(t, slices.DeleteFunc(want, func(arg string) bool { return slices.Contains(args, arg) }), "[]")
	}
}

func TestExtraClassesInheritAllButParameters(t *testing.T) {
	classes := render[storagev1.StorageClass](t, "StorageClass", `
storageClass: {parameters: {uid: 5}}
extraStorageClasses: [{name: kept, reclaimPolicy: Retain, parameters: {gid: 1000000, rootSquash: true}}]`)
	kept := classes[1]
	assertPrints(t, fmt.Sprint(kept.Name, " ", *kept.ReclaimPolicy, kept.MountOptions, kept.Parameters), "kept Retain[vers=4.2 hard] map[gid:1000000 rootSquash:true]")
	assertPrints(t, kept.Provisioner, classes[0].Provisioner)
}

func TestHarmfulValuesAreRefusedWithTheReason(t *testing.T) {
	for values, want := range map[string]string{
		"replicaCount: 2":                                      "Several servers",
		"podSecurityContext: {fsGroup: 0}":                     "every file",
		"persistence: {storageClass: nfs}":                     "wait for itself",
		"storageClass: {defaultClass: true}":                   "wait for itself",
		"extraStorageClasses: [{name: a, defaultClass: true}]": "wait for itself",
		"persistence: {enabled: false, existingClaim: disk}":   "emptyDir",
		"service: {clusterIP: None}":                           "outlives the pod",
		"service: {nfsPort: 2050}":                             "must be 2049",
		"storageClass: {parameters: {mode: 0750}}":             "must be quoted",
		"fullnameOverride: " + strings.Repeat("a", 53):         "52 characters",
		"address: {mode: dns}":                                 "/address/mode",
		"persist: {size: 1Ti}":                                 "persist",
	} {
		if output, err := tryRender(t, values); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s gives %.300s", values, output)
		}
	}
}

func TestSCCIsRenderedOnlyOnOpenShift(t *testing.T) {
	for flag, want := range map[string]bool{"--api-versions=security.openshift.io/v1": true, "--api-versions=other/v1": false} {
		output, err := tryRender(t, "", flag)
		if err != nil || strings.Contains(output, "kind: SecurityContextConstraints") != want {
			t.Errorf("%s gives %v:\n%s", flag, err, output)
		}
	}
}

// schema is the part of values.schema.json that names the values.
type schema struct {
	Properties map[string]schema `json:"properties"`
}

func TestReferenceHasEveryValue(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	var root schema
	data, err := os.ReadFile(filepath.Join(chartDir, "values.schema.json"))
	if err != nil || yaml.Unmarshal(data, &root) != nil || len(root.Properties) == 0 {
		t.Fatal("cannot read the schema:", err)
	}
	for name, value := range root.Properties {
		names := []string{name}
		if len(value.Properties) > 0 {
			names = nil
			for child := range value.Properties {
				names = append(names, name+"."+child)
			}
		}
		for _, name := range names {
			if !strings.Contains(string(page), "`"+name+"`") {
				t.Errorf("%s is missing", name)
			}
		}
	}
}
