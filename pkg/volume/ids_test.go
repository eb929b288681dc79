package volume

import (
	"fmt"
	"slices"
	"testing"
)

func TestExportIDOfADeletedVolumeIsNotUsedAgain(t *testing.T) {
	f := newFixture(t)
	var last uint16
	for i := range 2 * idBatch {
		name := fmt.Sprint("v", i)
		id := f.create(name).ExportID
		if id <= last {
			t.Fatalf("id %d follows %d", id, last)
		}
		last = id
		check(t, f.remove(name))
		if i%(idBatch+3) == 0 {
			f.restart()
		}
	}
}

func TestExportIDsWrapPastThoseInUse(t *testing.T) {
	f := newFixture(t)
	f.create("first")
	f.write(stateDirName+"/"+idsFile, `{"next": 65535}`)
	f.options.ReservedExportIDs = []uint16{3}
	f.restart()
	got := []uint16{f.create("a").ExportID, f.create("b").ExportID, f.create("c").ExportID}
	if want := []uint16{65535, 2, 4}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestLostCounterAvoidsRecentIDs(t *testing.T) {
	f := newFixture(t)
	f.create("kept")
	f.create("deleted")
	check(t, f.remove("deleted"))
	f.write(stateDirName+"/"+idsFile, "")
	f.restart()
	if id := f.create("a").ExportID; id != 32768 {
		t.Fatalf("got %d", id)
	}
}
