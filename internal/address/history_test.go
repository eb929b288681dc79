package address

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func openHistory(dir string) *History {
	return OpenHistory(dir, func(write func() error) error { return write() })
}

func TestHistoryKeepsWhenEachIPWasReplaced(t *testing.T) {
	dir := t.TempDir()
	ip := func(last byte) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, last}) }
	at := func(second int) time.Time { return time.Unix(int64(second), 0).UTC() }
	for second, last := range []byte{1, 2, 3, 3, 1} {
		if err := openHistory(dir).Record([]netip.Addr{ip(last)}, at(second)); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := openHistory(dir).Past(), []ServiceIP{{ip(2), at(2)}, {ip(3), at(4)}}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestHistoryWritesAgainAfterAFailure(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "late")
	h, ips := openHistory(dir), []netip.Addr{netip.MustParseAddr("10.0.0.1")}
	for range 2 {
		if h.Record(ips, time.Now()) == nil {
			t.Fatal("an IP that is not on the disk counts as recorded")
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := h.Record(ips, time.Now()); err != nil || len(openHistory(dir).ips) != 1 {
		t.Fatalf("it was not written: %v", err)
	}
}
