package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFailedWriteKeepsTheOldContent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := WriteJSON(path, "old"); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/dev/full", path+TempSuffix); err != nil {
		t.Fatal(err)
	}
	if err := WriteJSON(path, "new"); err == nil {
		t.Fatal("a write to a full device succeeded")
	}
	if data, _ := os.ReadFile(path); string(data) != "\"old\"\n" {
		t.Fatalf("the file holds %q", data)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Fatalf("the directory holds %v", entries)
	}
}
