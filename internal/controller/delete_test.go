package controller

import (
	"context"
	"errors"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"nfs-provisioner.io/nfs-provisioner/internal/quota"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

// hookExporter serves nothing.
type hookExporter struct{ onUnexport func() }

func (*hookExporter) Export(context.Context, volume.Export) error { return nil }

func (e *hookExporter) Unexport(context.Context, uint16) error {
	if e.onUnexport != nil {
		e.onUnexport()
	}
	return nil
}

func (*hookExporter) Changes(context.Context) (map[uint16]int64, error) { return nil, nil }

func newVolumes(t *testing.T, exporter volume.Exporter) (volumes *volume.Manager, diskID string) {
	t.Helper()
	disk, err := volume.OpenDisk(t.Context(), t.TempDir())
	check(t, err)
	volumes, err = volume.NewManager(t.Context(), disk, volume.Options{
		Exporter: exporter, Limiter: quota.NewLimiter(quota.Soft, disk.ID(), disk.ScratchDir()), MaxVolumes: -1,
	})
	check(t, err)
	return volumes, disk.ID()
}

// deleteScene is a cache that says "delete", and an API server that may know better.
type deleteScene struct {
	*Controller
	api          *fake.Clientset
	exporter     hookExporter
	cached, live *corev1.PersistentVolume
	others       []runtime.Object
}

func newDeleteScene(t *testing.T) *deleteScene {
	t.Helper()
	s := &deleteScene{api: fake.NewClientset()}
	volumes, diskID := newVolumes(t, &s.exporter)
	v, err := volumes.Create(t.Context(), volume.Spec{Name: "pvc-1", Size: 1, Owner: volume.Owner{UID: os.Getuid(), Mode: 0o700}})
	check(t, err)

	s.Controller, err = New(Options{Client: s.api, Volumes: volumes, DiskID: diskID})
	check(t, err)
	s.cached = s.newPV(v, plan{}, &corev1.PersistentVolumeClaim{}, &storagev1.StorageClass{})
	s.cached.UID, s.cached.Status.Phase = "pv-uid", corev1.VolumeReleased
	s.cached.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "apps", Name: "data", UID: "1"}
	s.live = s.cached.DeepCopy()
	check(t, s.pvs.GetStore().Add(s.cached))
	return s
}

func (s *deleteScene) addClaim(uid types.UID) {
	s.others = append(s.others, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: "data", UID: uid}})
}

func (s *deleteScene) secondPV() *corev1.PersistentVolume {
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "second"}, Spec: *s.cached.Spec.DeepCopy()}
}

func (s *deleteScene) fail(verb, resource string) {
	s.api.PrependReactor(verb, resource, func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, errors.New("the API server is down")
	})
}

// withLaggingCache lets the cache learn of these PVs only together with the mark of deletion.
func (s *deleteScene) withLaggingCache(t *testing.T, late ...*corev1.PersistentVolume) {
	t.Helper()
	s.live.Finalizers = []string{libraryFinalizer}
	s.api.PrependReactor("delete", "persistentvolumes", func(clienttesting.Action) (bool, runtime.Object, error) {
		marked := s.live.DeepCopy()
		marked.DeletionTimestamp = new(metav1.Now())
		go func() {
			for _, pv := range append(late, marked) {
				_ = s.pvs.GetStore().Add(pv)
			}
		}()
		return true, nil, nil
	})
}

func TestDataIsRemovedOnlyOnProof(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*deleteScene)
		deleted bool
	}{
		"the claim is gone":            {func(*deleteScene) {}, true},
		"another claim has its name":   {func(s *deleteScene) { s.addClaim("2") }, true},
		"the cache has caught up":      {func(s *deleteScene) { s.withLaggingCache(t); s.fail("list", "persistentvolumes") }, true},
		"the claim lives":              {func(s *deleteScene) { s.addClaim("1") }, false},
		"the PV was bound anew":        {func(s *deleteScene) { s.live.Spec.ClaimRef.UID = "2"; s.addClaim("2") }, false},
		"the PV is offered anew":       {func(s *deleteScene) { s.live.Spec.ClaimRef = nil }, false},
		"the policy is now Retain":     {func(s *deleteScene) { s.live.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain }, false},
		"the PV is gone":               {func(s *deleteScene) { s.live.Name = "other" }, false},
		"the PV was replaced":          {func(s *deleteScene) { s.live.UID = "other" }, false},
		"the PV is another disk's":     {func(s *deleteScene) { s.live.Annotations[annotationDiskID] = "other" }, false},
		"only the API has a second PV": {func(s *deleteScene) { s.others = append(s.others, s.secondPV()) }, false},
		"a second PV is on its way":    {func(s *deleteScene) { s.withLaggingCache(t, s.secondPV()) }, false},
		"the PV cannot be read":        {func(s *deleteScene) { s.fail("get", "persistentvolumes") }, false},
		"the claim cannot be read":     {func(s *deleteScene) { s.fail("get", "persistentvolumeclaims") }, false},
		"the PVs cannot be listed":     {func(s *deleteScene) { s.fail("list", "persistentvolumes") }, false},
		"the PV cannot be marked":      {func(s *deleteScene) { s.withLaggingCache(t); s.fail("delete", "persistentvolumes") }, false},
		"Retain comes during the unexport": {func(s *deleteScene) {
			late := s.cached.DeepCopy()
			late.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
			s.exporter.onUnexport = func() { check(t, s.pvs.GetStore().Add(late)) }
		}, false},
		"a second PV comes during the unexport": {func(s *deleteScene) {
			s.exporter.onUnexport = func() { check(t, s.pvs.GetStore().Add(s.secondPV())) }
		}, false},
		"a CSI PV mounts the directory": {func(s *deleteScene) {
			second := s.secondPV()
			second.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
				Driver: csiDriverNFS, VolumeAttributes: map[string]string{"share": "/export", "subDir": "pvc-1"},
			}}
			s.others = append(s.others, second)
		}, false},
	} {
		s := newDeleteScene(t)
		c.arrange(s)
		for _, object := range append(s.others, s.live) {
			check(t, s.api.Tracker().Add(object))
		}
		err := s.Delete(t.Context(), s.cached)
		if _, statErr := os.Stat(s.cached.Spec.NFS.Path); (statErr != nil) != c.deleted || (err == nil) != c.deleted {
			t.Errorf("when %s, Delete gives %v, and the directory %v", name, err, statErr)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
