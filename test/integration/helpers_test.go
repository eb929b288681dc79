package integration

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/internal/dnstest"
	"nfs-provisioner.io/nfs-provisioner/internal/nfsprobe"
	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// shortGrace is for tests that restart: the test client speaks NFS 4.0, which forces the whole period.
const shortGrace = "gracePeriod=2,leasePeriod=2"

// noTrash is for tests that wait for deleted data to be gone.
const noTrash = "trashRetention=0"

// overcommit is for tests whose claims add up to more than the rig's small disk.
const overcommit = "overcommitRatio=0"

const stateDir = "/.nfs-provisioner"

func install(t *testing.T, values ...string) *rig.Release {
	t.Helper()
	t.Parallel()
	return cluster.Install(t, values...)
}

func serve(t *testing.T, values ...string) (*rig.Release, *rig.Process) {
	t.Helper()
	r := install(t, values...)
	return r, r.Serve()
}

// installAlone is install in a cluster that the test may disturb.
func installAlone(t *testing.T, values ...string) *rig.Release {
	t.Helper()
	t.Parallel()
	return cluster.NewCluster(t).Install(t, values...)
}

func withRaceDetector(c *rig.Container) { c.Race = true }

// withFlags wins over the chart's flags, without the cost of an upgrade.
func withFlags(flags ...string) func(*rig.Container) {
	return func(c *rig.Container) { c.Command = append(c.Command, flags...) }
}

type claimChange = func(*corev1.PersistentVolumeClaim)

// newClass creates another class of the release's provisioner, and returns what puts a claim in it.
func newClass(t *testing.T, r *rig.Release, suffix string, class storagev1.StorageClass) claimChange {
	t.Helper()
	class.Name, class.Provisioner = r.Class+"-"+suffix, r.Provisioner()
	_, err := r.Client.StorageV1().StorageClasses().Create(t.Context(), &class, metav1.CreateOptions{})
	rig.Check(t, err)
	return func(claim *corev1.PersistentVolumeClaim) { claim.Spec.StorageClassName = &class.Name }
}

func withParameters(pairs ...string) storagev1.StorageClass {
	return storagev1.StorageClass{Parameters: toMap(pairs)}
}

func annotated(pairs ...string) claimChange {
	return func(claim *corev1.PersistentVolumeClaim) { claim.Annotations = toMap(pairs) }
}

func toMap(pairs []string) map[string]string {
	values := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		values[pairs[i]] = pairs[i+1]
	}
	return values
}

func assertEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

// seed writes a file that assertServed knows.
func seed(t *testing.T, node *rig.Node, pv *corev1.PersistentVolume) *corev1.PersistentVolume {
	t.Helper()
	rig.Eventually(t, "a write over NFS", func() error { return node.Write(pv, "seed", pv.Name) })
	return pv
}

// assertServed waits out a restart and its grace period.
func assertServed(t *testing.T, node *rig.Node, pvs ...*corev1.PersistentVolume) {
	t.Helper()
	for _, pv := range pvs {
		var content string
		rig.Eventually(t, "a read over NFS", func() (err error) {
			content, err = node.Read(pv, "seed")
			return err
		})
		assertEqual(t, "the file's content", content, pv.Name)
	}
}

// assertRefused requires a refusal by the server, not just any failure.
func assertRefused(t *testing.T, node *rig.Node, pv *corev1.PersistentVolume) {
	t.Helper()
	_, err := node.List(pv)
	if err == nil || !strings.Contains(err.Error(), "NFS4ERR_NOENT") && !strings.Contains(err.Error(), "NFS4ERR_ACCESS") {
		t.Fatalf("listing %s from %s gave %v, want a refusal", pv.Name, node.IPv4, err)
	}
}

// assertExits returns the last thing that the process said.
func assertExits(t *testing.T, p *rig.Process, code int, parts ...string) string {
	t.Helper()
	assertEqual(t, "the exit code", p.Wait(), code)
	_, message, _ := strings.Cut("\n"+p.Log(), "\nnfs-provisioner: ")
	assertContains(t, message, parts...)
	return message
}

func assertNoVolume(t *testing.T, r *rig.Release, claim *corev1.PersistentVolumeClaim) {
	t.Helper()
	name := "pvc-" + string(claim.UID)
	if _, err := r.Client.CoreV1().PersistentVolumes().Get(t.Context(), name, metav1.GetOptions{}); err == nil {
		t.Fatalf("claim %s has a PV", claim.Name)
	}
	rig.Check(t, checkOffDisk(r, name))
}

// checkOffDisk fails while the volume has a directory, a record or a place in the trash.
func checkOffDisk(r *rig.Release, name string) error {
	return filepath.WalkDir(r.Disk, func(path string, _ fs.DirEntry, _ error) error {
		if strings.Contains(path, name) {
			return fmt.Errorf("%s exists", path)
		}
		return nil
	})
}

// ownership returns "uid:gid mode".
func ownership(t *testing.T, path string) string {
	t.Helper()
	var stat syscall.Stat_t
	rig.Check(t, syscall.Stat(path, &stat))
	return fmt.Sprintf("%d:%d %04o", stat.Uid, stat.Gid, stat.Mode&0o7777)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	rig.Check(t, err)
	return string(data)
}

func lookupHandle(t *testing.T, r *rig.Release, path string) ([]byte, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	return nfsprobe.Lookup(ctx, netip.AddrPortFrom(r.Pod.IPv4, nfsprobe.Port), path)
}

func awaitMetric(t *testing.T, p *rig.Process, line string) {
	t.Helper()
	rig.Eventually(t, "the metric "+line, func() error {
		text, err := p.Get("/metrics")
		if err == nil && !strings.Contains(text, "\n"+line+"\n") {
			err = errors.New("it is not there")
		}
		return err
	})
}

func startDNS(t *testing.T, zone dnstest.Zone) (*dnstest.Server, string) {
	t.Helper()
	ip := cluster.NewLocalIP(t)
	return dnstest.Start(t, netip.AddrPortFrom(ip, 53), zone), ip.String()
}

func shortName(r *rig.Release) string { return r.Name + "." + r.Namespace }

func fullName(r *rig.Release) string { return shortName(r) + ".svc.cluster.local" }

func clusterZone(r *rig.Release) dnstest.Zone {
	return dnstest.Zone{fullName(r): {IPs: r.Service().Spec.ClusterIPs}}
}

// useClusterDNS sets the node up to resolve both of the Service's names.
func useClusterDNS(t *testing.T, r *rig.Release) *dnstest.Server {
	t.Helper()
	server, ip := startDNS(t, clusterZone(r))
	r.Node.SetResolvConf("nameserver " + ip + "\nsearch svc.cluster.local\n")
	return server
}

// lastWords returns the last word of each line.
func lastWords(text string) []string {
	var words []string
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		words = append(words, fields[len(fields)-1])
	}
	return words
}

func assertMatches(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("%q does not match %s", text, pattern)
	}
}

// docBlock returns the block of shell commands, in a page of the manual, that has text in it.
func docBlock(t *testing.T, page, text string) string {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readFile(t, rig.RepoDir+"/"+page), -1) {
		if strings.Contains(match[1], text) {
			return match[1]
		}
	}
	t.Fatalf("%s has no commands with %q", page, text)
	return ""
}
