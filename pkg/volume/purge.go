package volume

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

const (
	purgeRetry = 30 * time.Second
	// spaceSettle is for file systems that count space as free only a moment after an unlink.
	spaceSettle = 100 * time.Millisecond
)

// purger erases trashed volumes, one at a time and under no lock.
type purger struct {
	*Manager
	observer Observer
	now      func() time.Time
	// failed has the directory names to leave alone until retryAt.
	failed  map[string]bool
	retryAt time.Time
}

// pass erases what has expired and, while the disk is low, what is nearest to expiry.
func (p *purger) pass(ctx context.Context) {
	if now := p.now(); !now.Before(p.retryAt) {
		p.failed, p.retryAt = map[string]bool{}, now.Add(purgeRetry)
		p.eraseLeftovers(ctx)
	}
	for ctx.Err() == nil {
		t, found := p.nextToExpire()
		early := p.now().Before(p.expiry(t))
		if !found || early && !p.staysLow(ctx) {
			return
		}
		condemned, err := p.condemn(t)
		if condemned && early {
			p.observer.PurgedEarly(t.Volume)
		}
		if condemned && err == nil {
			err = p.erase(ctx, t.dirName())
		}
		p.note(ctx, t.dirName(), err)
	}
}

func (p *purger) expiry(t trashed) time.Time { return t.deleted.Add(p.Retention(t.Volume)) }

func (p *purger) nextToExpire() (next trashed, found bool) {
	p.catalog.eachTrashed(func(t trashed) {
		if t.readable && (!found || p.expiry(t).Before(p.expiry(next))) && !p.failed[t.dirName()] {
			next, found = t, true
		}
	})
	return next, found
}

// staysLow waits while space is still coming back, so that no more is purged than must be.
func (p *purger) staysLow(ctx context.Context) bool {
	for last := (space{}); ; {
		now, err := p.disk.sys.Space(p.disk.root)
		if err != nil || !p.isBelowMinFree(now) {
			return false
		}
		if last.bytes > 0 && now.freeBytes <= last.freeBytes && now.freeInodes <= last.freeInodes {
			return true
		}
		last = now
		select {
		case <-time.After(spaceSettle):
		case <-ctx.Done():
			return false
		}
	}
}

// condemn moves a volume out of the trash for good, so that half of it can never be restored.
func (p *purger) condemn(t trashed) (condemned bool, err error) {
	defer p.locks.lock(t.Name)()
	if !p.catalog.hasTrashed(t) {
		return false, nil
	}
	if err := p.fileRecord(t); err != nil {
		return false, err
	}
	if err := p.disk.move(p.disk.trashPath(t), p.erasingPath(t.dirName())); err != nil && !isAbsent(p.disk.trashPath(t)) {
		return false, err
	}
	p.catalog.dropTrashed(t)
	return true, nil
}

func (p *purger) erasingPath(dirName string) string {
	return filepath.Join(p.disk.statePath(erasingDir), dirName)
}

func (p *purger) erase(ctx context.Context, dirName string) error {
	trash := p.disk.statePath(trashDir)
	// The move out of the trash must be durable before the record or any file goes.
	if err := p.disk.sys.SyncDir(trash); err != nil {
		return err
	}
	if err := atomicfile.Remove(p.disk.sys, filepath.Join(trash, dirName+recordSuffix)); err != nil {
		return err
	}
	if err := p.disk.sys.RemoveTree(ctx, p.erasingPath(dirName)); err != nil {
		return err
	}
	klog.InfoS("Purged a deleted volume", "volume", dirName)
	return p.disk.sys.SyncDir(p.disk.statePath(erasingDir))
}

func (p *purger) eraseLeftovers(ctx context.Context) {
	names, err := listDir(p.disk.statePath(erasingDir))
	p.note(ctx, erasingDir, err)
	for _, name := range names {
		if _, ours := parseTrashName(name); ours {
			p.note(ctx, name, p.erase(ctx, name))
		}
	}
}

func (p *purger) note(ctx context.Context, dirName string, err error) {
	if err != nil && ctx.Err() == nil {
		p.failed[dirName] = true
		p.observer.PurgeFailed(fmt.Errorf("cannot purge %s, so its space is not free yet: %w", dirName, explain(err)))
	}
}
