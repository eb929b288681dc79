package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFailedWriteKeepsTheOldContent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := WriteJSON(OS{}, path, "old"); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/dev/full", path+TempSuffix); err != nil {
		t.Fatal(err)
	}
	if err := WriteJSON(OS{}, path, "new"); err == nil {
		t.Fatal("a write to a full device succeeded")
	}
	if data, _ := os.ReadFile(path); string(data) != "\"old\"\n" {
		t.Fatalf("the file holds %q", data)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Fatalf("the directory holds %v", entries)
	}
}

func TestReadDropsABOMAndRefusesAHugeFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("\ufeff{}\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := Read(path); string(data) != "{}\r\n" || err != nil {
		t.Fatalf("got %q, %v", data, err)
	}
	if _, err := Read("/dev/zero"); err == nil {
		t.Fatal("an endless file was read")
	}
}
