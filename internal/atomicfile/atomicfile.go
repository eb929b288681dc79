// Package atomicfile changes files so that a crash leaves the old content or the new, never a mix.
package atomicfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// TempSuffix ends the name of a file that was still being written. It is safe to remove.
const TempSuffix = ".tmp"

const maxFileBytes = 1 << 20

// Read returns the content of a file that WriteJSON wrote, or that a person's editor saved since.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// WriteJSON durably replaces path with value. Callers must not write one path concurrently.
func WriteJSON[T any](sys System, path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	temp := path + TempSuffix
	if err = sys.WriteFile(temp, append(data, '\n')); err == nil {
		err = sys.Rename(temp, path)
	}
	if err != nil {
		_ = sys.Remove(temp) // frees the space; the next write would replace it anyway
		return err
	}
	return sys.SyncDir(filepath.Dir(path))
}

// Remove durably removes a file or an empty directory. It is safe to repeat.
func Remove(sys System, path string) error {
	if err := sys.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return sys.SyncDir(filepath.Dir(path))
}

// EnsureDir durably makes a private directory, unless it exists.
func EnsureDir(sys System, path string) error {
	if err := sys.Mkdir(path); err != nil {
		if errors.Is(err, fs.ErrExist) {
			return nil
		}
		return err
	}
	return sys.SyncDir(filepath.Dir(path))
}
