package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
)

func TestSettingsAreChosenOnceAndNeverReplaced(t *testing.T) {
	dir, id := t.TempDir(), uuid.New()
	for _, diskID := range []uuid.UUID{id, uuid.New()} {
		if got, err := ensureSettings(dir, diskID.String()); err != nil || got.FileHandles.UUID != id || got.Recovery.ServerID != id {
			t.Fatalf("got %+v, %v", got, err)
		}
	}

	file := filepath.Join(dir, settingsFile)
	stored, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		strings.Replace(string(stored), schemePinnedUUID, "newer", 1): "this version lacks",
		string(stored[:20]): "is damaged",
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ensureSettings(dir, id.String()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
