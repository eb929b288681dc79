package atomicfile

import (
	"errors"
	"os"
)

// System is the single steps that change a disk, so that a test can make each one fail.
type System interface {
	// WriteFile returns once the content is durable. The name may not be yet.
	WriteFile(path string, data []byte) error
	Rename(from, to string) error
	// Remove removes a file or an empty directory.
	Remove(path string) error
	// Mkdir makes a private directory.
	Mkdir(path string) error
	// SyncDir makes a directory's entries and attributes durable.
	SyncDir(path string) error
}

// OS is the real System.
type OS struct{}

// WriteFile implements System.
func (OS) WriteFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Rename implements System.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements System.
func (OS) Remove(path string) error { return os.Remove(path) }

// Mkdir implements System.
func (OS) Mkdir(path string) error { return os.Mkdir(path, 0o700) }

// SyncDir implements System.
func (OS) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
