package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nfs-provisioner.io/nfs-provisioner/internal/nfsprobe"
	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// This file has the faults that tests cause, and the checks that follow them.

// revoke takes one verb on one resource from the server, until grant is called.
func revoke(t *testing.T, r *rig.Release, verb, resource string) (grant func()) {
	t.Helper()
	roles := r.Client.RbacV1().ClusterRoles()
	list, err := roles.List(t.Context(), metav1.ListOptions{LabelSelector: "release=" + r.Name})
	rig.Check(t, err)
	role, original := &list.Items[0], list.Items[0].DeepCopy().Rules
	for i, rule := range role.Rules {
		if slices.Contains(rule.Resources, resource) {
			role.Rules[i].Verbs = slices.DeleteFunc(rule.Verbs, func(other string) bool { return other == verb })
		}
	}
	apply := func(allowed string) {
		role, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
		rig.Check(t, err)
		rig.Eventually(t, "the role to apply", func() error {
			answer, _ := rig.Try("kubectl", "auth", "can-i", verb, resource, "--as=system:serviceaccount:"+r.Namespace+":"+r.Name)
			return expect(strings.TrimSpace(answer) == allowed, "the answer is %q", answer)
		})
	}
	apply("no")
	return func() { role.Rules = original; apply("yes") }
}

// makeImmutable lets not even root change a directory, until undo is called.
func makeImmutable(t *testing.T, dir string) (undo func()) {
	t.Helper()
	rig.Run(t, "chattr", "+i", dir)
	return func() { rig.Run(t, "chattr", "-i", dir) }
}

// wrapGanesha runs a line of shell before each start of Ganesha, which sees dir as /shims.
func wrapGanesha(t *testing.T, line string) (dir string, change func(*rig.Container)) {
	t.Helper()
	dir = rig.TempDir(t)
	rig.Check(t, os.WriteFile(dir+"/ganesha.nfsd", []byte("#!/bin/sh\n"+line+"\nexec /usr/bin/ganesha.nfsd \"$@\"\n"), 0o755))
	return dir, func(c *rig.Container) {
		c.Mounts["/shims"], c.Env["PATH"] = rig.Mount{Source: dir}, "/shims:/usr/local/bin:/usr/bin"
	}
}

func patchPV(t *testing.T, r *rig.Release, name, patch string, subresources ...string) {
	t.Helper()
	_, err := r.Client.CoreV1().PersistentVolumes().Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	rig.Check(t, err)
}

func setPolicy(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume, policy string) {
	t.Helper()
	patchPV(t, r, pv.Name, `{"spec":{"persistentVolumeReclaimPolicy":"`+policy+`"}}`)
}

// forceDelete removes a PV as people do when one seems stuck.
func forceDelete(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume) {
	t.Helper()
	r.Kubectl("delete", "persistentvolume", pv.Name, "--wait=false")
	patchPV(t, r, pv.Name, `{"metadata":{"finalizers":null}}`)
	r.AwaitPVGone(pv)
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// assertSteadyWarning waits for several tries, which must all have left one text.
func assertSteadyWarning(t *testing.T, r *rig.Release, server *rig.Process, object metav1.Object, reason, text string) string {
	t.Helper()
	message := r.AwaitEvent(object, "type=Warning,reason="+reason, text)
	tries := strings.Count(server.Log(), text)
	rig.Eventually(t, "more tries", func() error { return expect(strings.Count(server.Log(), text) >= tries+2, "there were none") })
	assertEqual(t, "the warnings", r.Warnings(object), []string{message})
	return message
}

func listDir(t *testing.T, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	rig.Check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func trashDirOf(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume) string {
	t.Helper()
	dirs, err := filepath.Glob(r.Disk + stateDir + "/trash/" + pv.Name + "@*Z")
	rig.Check(t, err)
	assertEqual(t, "the number of "+pv.Name+" in the trash", len(dirs), 1)
	return dirs[0]
}

// trash deletes a claim, and returns its PV once the data is in the trash.
func trash(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume) *corev1.PersistentVolume {
	t.Helper()
	r.DeleteClaim(pv.Spec.ClaimRef.Name)
	r.AwaitPVGone(pv)
	trashDirOf(t, r, pv)
	return pv
}

// assertOnlyThese requires a directory, a record and an export with an id of its own for each
// PV, and nothing on the disk for any other volume.
func assertOnlyThese(t *testing.T, r *rig.Release, pvs ...*corev1.PersistentVolume) {
	t.Helper()
	dirs, records, ids := []string{stateDir[1:], "lost+found"}, []string(nil), map[string]bool{}
	for _, pv := range pvs {
		dirs, records = append(dirs, pv.Name), append(records, pv.Name+".json")
		var handle []byte
		rig.Eventually(t, "the export of "+pv.Name, func() (err error) {
			handle, err = lookupHandle(t, r, pv.Spec.NFS.Path)
			return err
		})
		id := exportIDOf(handle)
		assertEqual(t, "the export id of "+pv.Name, id, pv.Annotations["nfs-provisioner.io/export-id"])
		ids[id] = true
	}
	assertEqual(t, "the number of distinct exports", len(ids), len(pvs))

	slices.Sort(dirs)
	slices.Sort(records)
	rig.Eventually(t, "the disk to hold nothing more", func() (err error) {
		for dir, want := range map[string][]string{"": dirs, stateDir + "/volumes": records, stateDir + "/trash": nil, stateDir + "/erasing": nil} {
			got := listDir(t, r.Disk+dir)
			err = errors.Join(err, expect(slices.Equal(got, want), "%s/ has %.2000s, want %.2000s", dir, fmt.Sprint(got), fmt.Sprint(want)))
		}
		return err
	})
}

// exportIDOf reads a handle of Ganesha's, in which the id follows a version and flags.
func exportIDOf(handle []byte) string { return fmt.Sprint(int(handle[2])<<8 | int(handle[3])) }

// assertUnexported is assertRefused for many volumes, which it checks quickly.
func assertUnexported(t *testing.T, r *rig.Release, names ...string) {
	t.Helper()
	const noSuchEntry = nfsprobe.Status(2)
	for _, name := range names {
		_, err := lookupHandle(t, r, "/export/"+name)
		rig.Check(t, expect(errors.Is(err, noSuchEntry), "looking up %s gave %v", name, err))
	}
}

// volumesOf returns the PVs that the release's server has made.
func volumesOf(t *testing.T, r *rig.Release) (pvs []*corev1.PersistentVolume) {
	t.Helper()
	list, err := r.Client.CoreV1().PersistentVolumes().List(t.Context(), metav1.ListOptions{})
	rig.Check(t, err)
	for i := range list.Items {
		if pv := &list.Items[i]; pv.Annotations["pv.kubernetes.io/provisioned-by"] == r.Provisioner() {
			pvs = append(pvs, pv)
		}
	}
	return pvs
}
