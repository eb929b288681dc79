package volume

import (
	"net/netip"
	"os"
	"testing"
	"time"
)

// The files under testdata are what users have on their disks. Add to them, and never change them.
func TestDiskOfFormat1Opens(t *testing.T) {
	root := t.TempDir()
	check(t, os.CopyFS(root, os.DirFS("testdata/format-1")))
	f := openFixture(t, root)
	assertEqual(t, "the disk's id", f.disk.ID(), "5d1f6c1e-8a0b-4c57-9a54-0f4c1d2b7e63")

	stored := func(name string, state State, id uint16) Volume {
		return Volume{
			State: state, ExportID: id, Path: "/export/pvc-" + name, Claimed: time.Date(2026, 1, 2, 3, 4, 5, 5e8, time.UTC),
			Spec: Spec{Name: "pvc-" + name, Claim: Claim{"apps", name, name}, Size: 1 << 20, Owner: Owner{Mode: 0o2777}},
		}
	}
	ready, deleted := stored("ready", StateReady, 1), stored("trashed", StateTrashed, 4)
	ready.Owner, ready.RootSquash, ready.FormerNames = Owner{999, new(50), 0o2770}, true, []string{"pvc-first", "pvc-second"}
	ready.AllowedClients = []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd00:244::/64")}
	deleted.TrashSeconds = new(int64(3153600000))
	retained := stored("retained", StateRetained, 2)
	retained.Unlimited, retained.Used = true, 3<<20
	for _, want := range []Volume{ready, retained, stored("creating", StateCreating, 3), deleted} {
		got, _ := f.Get(want.Name)
		assertEqual(t, want.Name, got, want)
	}
	assertEqual(t, "the number of exports", len(f.exporter.live), 3)
	inTrash, _ := f.catalog.getTrashed("pvc-trashed")
	assertEqual(t, "the time of the delete", inTrash.deleted, time.Date(2026, 3, 1, 12, 0, 0, 25e7, time.UTC))

	assertEqual(t, "the news of the purge", f.purgeAfter(0), nil)
	assertEqual(t, "that half-erased data is left", hasEntries(f.disk.statePath(erasingDir)), false)
	assertEqual(t, "the next export id", f.create("pvc-new", from("pvc-trashed")).ExportID, 33)
	assertEqual(t, "the restored file", f.read("pvc-new/seed"), "pvc-trashed")
}
