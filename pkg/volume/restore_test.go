package volume

import (
	"fmt"
	"testing"
)

func TestRestoreKeepsTheOwnerAndNeverShrinks(t *testing.T) {
	f := newFixture(t)
	old := f.create("old", func(s *Spec) { s.Size, s.Owner.Mode = 10, 0o700 })
	check(t, f.remove("old"))
	v := f.create("new", from("old"), func(s *Spec) { s.RootSquash = true })
	if v.Size != 10 || v.Owner != old.Owner || !v.RootSquash || v.ExportID == old.ExportID || f.read("new/data") != "old" {
		t.Fatalf("%+v became %+v", old, v)
	}
}

func TestRestoreStaysInItsNamespace(t *testing.T) {
	f := newFixture(t)
	f.create("served")
	f.create("trashed")
	check(t, f.remove("trashed"))
	for _, source := range []string{"served", "trashed", "unknown", "../served"} {
		s := spec("new")
		s.From, s.Claim.Namespace = source, "other"
		_, err := f.Create(t.Context(), s)
		assertFails(t, err, "namespace other has no volume")
	}
	assertEqual(t, "what exists", []bool{f.exists("new"), f.exists("served/data")}, []bool{false, true})
}

func TestRestoreOfAServedVolumeNeedsNoRoom(t *testing.T) {
	f := newFixture(t)
	f.create("old")
	f.options.MaxVolumes, f.options.MinFree = 1, MinFree{Percent: 5}
	f.sys.space = func() space { return space{bytes: 100} }
	f.restart()
	f.create("new", from("old"))
	assertEqual(t, "the volumes", f.Names(), []string{"new"})
}

func TestFormerNamesLeadToTheDataAndAreBounded(t *testing.T) {
	f := newFixture(t)
	f.create("v0")
	const last = maxFormerNames + 1
	for i := range last {
		f.create(fmt.Sprint("v", i+1), from(fmt.Sprint("v", i)))
	}
	f.restart()
	successor, _ := f.Successor("v1")
	assertEqual(t, "the successor", successor.Name, fmt.Sprint("v", last))
	assertEqual(t, "the number of former names", len(successor.FormerNames), maxFormerNames)
}

func TestCreateUnderATrashedNameGetsItsData(t *testing.T) {
	f := newFixture(t)
	f.create("a")
	f.write("a/more", "kept")
	check(t, f.remove("a"))
	f.create("a")
	assertEqual(t, "the file", f.read("a/more"), "kept")
	assertEqual(t, "the trash", f.inTrash(), nil)
}
