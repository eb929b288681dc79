package integration

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func TestBytesWrittenOverNFSComeBack(t *testing.T) {
	r, server := serve(t)
	pv := r.Bind("data", sized("10Mi"))
	content := make([]byte, 3<<20+17)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(content)

	rig.Check(t, r.Node.Write(pv, "blob", string(content)))
	read, err := r.NewNode().Read(pv, "blob")
	rig.Check(t, err)
	if read != string(content) || readFile(t, filepath.Join(r.VolumeDir(pv), "blob")) != string(content) {
		t.Fatalf("wrote %d bytes, and %d other ones came back or reached the disk", len(content), len(read))
	}

	assertEqual(t, "the source", *pv.Spec.NFS, corev1.NFSVolumeSource{Server: r.Service().Spec.ClusterIP, Path: "/export/" + pv.Name})
	assertEqual(t, "the capacity", pv.Spec.Capacity.Storage().String(), "10Mi")
	assertEqual(t, "the mount options", pv.Spec.MountOptions, []string{"vers=4.2", "hard"})
	assertEqual(t, "the server annotation", pv.Annotations["nfs-provisioner.io/server"], r.Namespace+"/"+r.Name)
	assertEqual(t, "the export id", pv.Annotations["nfs-provisioner.io/export-id"], "1")
	assertContains(t, readFile(t, r.Disk+stateDir+"/disk.json"), strconv.Quote(pv.Annotations["nfs-provisioner.io/disk-id"]))
	awaitMetric(t, server, "nfs_provisioner_volumes 1")
	for line := range strings.Lines(server.Log()) {
		// The rig can be given an older Ganesha, of which the server rightly warns.
		if line[0] == 'E' || line[0] == 'W' && !strings.Contains(line, "use 11 or newer") {
			t.Errorf("a healthy server complains: %s", line)
		}
	}
}

func TestFileBelongsToItsWriter(t *testing.T) {
	r, _ := serve(t)
	pv := r.Bind("data", annotated("nfs-provisioner.io/mode", "0777"))
	rig.Check(t, r.Node.As(1000, 2000).Write(pv, "mine", "text"))

	assertContains(t, ownership(t, filepath.Join(r.VolumeDir(pv), "mine")), "1000:2000 ")
	listing, err := r.Node.List(pv)
	rig.Check(t, err)
	assertEqual(t, "the owner that a client sees", strings.Fields(listing)[2:4], []string{"1000", "2000"})
}

func TestDirectoryHasTheOwnerThatWasAskedFor(t *testing.T) {
	r, _ := serve(t)
	for i, c := range []struct {
		parameters, annotations []string
		want, gidAnnotation     string
		allowed, denied         *rig.Node
	}{
		{want: "0:0 2777", allowed: r.Node.As(5, 5)},
		{parameters: []string{"gid", "2000"}, want: "0:2000 2071", gidAnnotation: "2000", allowed: r.Node.As(5, 2000), denied: r.Node.As(5, 5)},
		{parameters: []string{"UID", "999"}, want: "999:0 2770", allowed: r.Node.As(999, 5), denied: r.Node.As(5, 5)},
		{parameters: []string{"uid", "999", "gid", "99", "mode", "0700"}, want: "999:99 0700", gidAnnotation: "99", allowed: r.Node.As(999, 5), denied: r.Node.As(5, 99)},
		{
			parameters:  []string{"uid", "1", "gid", "2", "mode", "0700"},
			annotations: []string{"nfs-provisioner.io/uid", "7", "nfs-provisioner.io/gid", "8", "nfs-provisioner.io/mode", "2775"},
			want:        "7:8 2775", gidAnnotation: "8", allowed: r.Node.As(5, 8), denied: r.Node.As(1, 2),
		},
	} {
		name := "case" + strconv.Itoa(i)
		pv := r.Bind(name, newClass(t, r, name, withParameters(c.parameters...)), annotated(c.annotations...))
		assertEqual(t, name+"'s directory", ownership(t, r.VolumeDir(pv)), c.want)
		assertEqual(t, name+"'s gid annotation", pv.Annotations["pv.beta.kubernetes.io/gid"], c.gidAnnotation)
		rig.Check(t, c.allowed.Write(pv, "allowed", "text"))
		if c.denied != nil {
			assertContains(t, fmt.Sprint(c.denied.Write(pv, "denied", "text")), "NFS4ERR_ACCESS")
		}
	}
}

func TestRootIsSquashedOnlyOnRequest(t *testing.T) {
	r, _ := serve(t)
	plain := seed(t, r.Node, r.Bind("plain"))
	squashed := seed(t, r.Node, r.Bind("squashed", newClass(t, r, "squash", withParameters("rootSquash", "true"))))

	assertEqual(t, "root's file", ownership(t, r.VolumeDir(plain)+"/seed")[:2], "0:")
	assertContains(t, ownership(t, r.VolumeDir(squashed)+"/seed"), "4294967294:")
}

func TestEveryAccessModeBinds(t *testing.T) {
	r, _ := serve(t)
	for i, modes := range [][]corev1.PersistentVolumeAccessMode{
		{corev1.ReadWriteOnce}, {corev1.ReadOnlyMany}, {corev1.ReadWriteOncePod}, {corev1.ReadWriteOnce, corev1.ReadWriteMany},
	} {
		pv := r.Bind("claim"+strconv.Itoa(i), func(claim *corev1.PersistentVolumeClaim) { claim.Spec.AccessModes = modes })
		assertEqual(t, "the access modes", pv.Spec.AccessModes, modes)
	}
}

func TestClassSettingsReachThePV(t *testing.T) {
	r, _ := serve(t)
	class := withParameters("mountOptions", "nfsvers=4.1, noatime")
	class.MountOptions = []string{"vers=4.2", "hard"}
	class.AllowedTopologies = []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: "zone", Values: []string{"a"}}}}}
	pv := r.Bind("data", newClass(t, r, "options", class))

	assertEqual(t, "the mount options", pv.Spec.MountOptions, []string{"hard", "nfsvers=4.1", "noatime"})
	assertEqual(t, "the node affinity", pv.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions,
		[]corev1.NodeSelectorRequirement{{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}})
}

func TestLateBindingClaimWaitsForItsNode(t *testing.T) {
	r, _ := serve(t)
	late := newClass(t, r, "late", storagev1.StorageClass{VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)})
	claim := r.Claim("late", late, annotated("volume.kubernetes.io/storage-provisioner", r.Provisioner()))
	r.Bind("after") // by now the server has seen the first
	assertNoVolume(t, r, claim)

	r.Kubectl("annotate", "persistentvolumeclaim", "late", "volume.kubernetes.io/selected-node=node-1")
	assertServed(t, r.Node, seed(t, r.Node, r.AwaitBound("late")))
}

func TestManyClaimsAtOnceGetDistinctLiveExports(t *testing.T) {
	const claims = 160 // past the reserved export id
	r, _ := serve(t)
	for i := range claims {
		r.Claim("claim" + strconv.Itoa(i))
	}
	ids := map[string]bool{"152": true}
	for i := range claims {
		pv := r.AwaitBound("claim" + strconv.Itoa(i))
		ids[pv.Annotations["nfs-provisioner.io/export-id"]] = true
		_, err := lookupHandle(t, r, pv.Spec.NFS.Path)
		rig.Check(t, err)
	}
	assertEqual(t, "the number of distinct ids", len(ids), claims+1)
}

func TestClaimPastMaxExportsWaitsForRoom(t *testing.T) {
	r, _ := serve(t, "maxExports=2")
	r.Bind("first")
	r.Bind("second")
	third := r.Claim("third")
	assertContains(t, r.AwaitWarning(third, "limit of 2 volumes"), "-max-exports")
	assertNoVolume(t, r, third)

	r.DeleteClaim("first")
	assertEqual(t, "the export id", r.AwaitBound("third").Annotations["nfs-provisioner.io/export-id"], "3")
}

func TestWhatCannotBeHonouredIsRefusedWithAnEvent(t *testing.T) {
	r, _ := serve(t, "exportSubnet=10.244.0.0/16")
	source := r.Bind("source")
	cases := map[string]struct {
		change claimChange
		want   string
	}{
		"block": {func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) }, "volumeMode Filesystem"},
		"selector": {func(c *corev1.PersistentVolumeClaim) {
			c.Spec.Selector = &metav1.LabelSelector{MatchLabels: toMap([]string{"a", "b"})}
		}, "without spec.selector"},
		"clone": {func(c *corev1.PersistentVolumeClaim) {
			c.Spec.DataSource = &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: source.Spec.ClaimRef.Name}
		}, "data source is not supported"},
		"populator": {func(c *corev1.PersistentVolumeClaim) {
			c.Spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: new("example.com"), Kind: "Seed", Name: "seed"}
		}, "data source is not supported"},
		"unknown-key":        {newClass(t, r, "key", withParameters("rootSqash", "true")), "the valid ones are allowedClients, gid, mode, mountOptions, quota, rootSquash, trashRetention, uid"},
		"bad-gid":            {newClass(t, r, "gid", withParameters("gid", "-1")), `bad parameter gid: "-1"`},
		"config-text":        {newClass(t, r, "text", withParameters("allowedClients", `10.0.0.1;}EXPORT{Path="/";`)), "is not an IP or a CIDR"},
		"wider-than-subnet":  {newClass(t, r, "wide", withParameters("allowedClients", "192.0.2.0/24")), "outside the server's -export-subnet"},
		"nfsv3":              {newClass(t, r, "v3", storagev1.StorageClass{MountOptions: []string{"vers=3"}}), "use vers=4.2"},
		"bad-annotation":     {annotated("nfs-provisioner.io/mode", "../../etc"), "not an octal mode"},
		"unknown-annotation": {annotated("nfs-provisioner.io/path", "/etc"), "unknown annotation"},
		"other-server":       {annotated("nfs-provisioner.io/server", "other/server"), "asks for server"},
	}
	for name, c := range cases {
		claim := r.Claim(name, c.change)
		r.AwaitWarning(claim, c.want)
		assertNoVolume(t, r, claim)
	}

	r.Kubectl("annotate", "persistentvolumeclaim", "bad-annotation", "--overwrite", "nfs-provisioner.io/mode=0750")
	assertEqual(t, "the directory", ownership(t, r.VolumeDir(r.AwaitBound("bad-annotation"))), "0:0 0750")
	r.Kubectl("delete", "storageclass", r.Class+"-key")
	newClass(t, r, "key", withParameters("rootSquash", "true"))
	r.AwaitBound("unknown-key")
}

func TestExportDirectoryStaysText(t *testing.T) {
	const dir = `/run/a b;}#%include'é`
	r := install(t, shortGrace)
	odd := func(c *rig.Container) {
		c.Mounts[dir] = c.Mounts["/export"]
		delete(c.Mounts, "/export")
		c.Command = append(c.Command, "-export-dir="+dir)
	}
	server := r.Serve(odd)
	pv := r.Bind("data")
	assertEqual(t, "the path", pv.Spec.NFS.Path, dir+"/"+pv.Name)
	_, err := lookupHandle(t, r, pv.Spec.NFS.Path)
	rig.Check(t, err)

	// The PV's path is permanent, so it is served also when the disk is mounted elsewhere.
	server.Stop()
	r.Serve()
	_, err = lookupHandle(t, r, pv.Spec.NFS.Path)
	rig.Check(t, err)
}
