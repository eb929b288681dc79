package reserve

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestReserveIsSpentOnlyOnAFullDiskAndComesBack(t *testing.T) {
	r := New(t.TempDir() + "/reserve")
	for _, c := range []struct {
		failure            error
		failures, wantLeft int
		wantErr            error
	}{
		{unix.EIO, 1, Files, unix.EIO},
		{unix.ENOSPC, 2, Files - 2*releaseStep, nil},
		{unix.EDQUOT, 1, Files - releaseStep, nil},
		{unix.ENOSPC, Files, 0, unix.ENOSPC},
		{nil, 0, Files, nil},
	} {
		if err := r.Fill(); err != nil {
			t.Fatal(err)
		}
		calls := 0
		err := r.Spend(func() error {
			if calls++; calls <= c.failures {
				return fmt.Errorf("write: %w", c.failure)
			}
			return nil
		})
		if left, _ := os.ReadDir(r.dir); !errors.Is(err, c.wantErr) || len(left) != c.wantLeft {
			t.Errorf("%+v gives %v, and leaves %d files", c, err, len(left))
		}
	}
}
