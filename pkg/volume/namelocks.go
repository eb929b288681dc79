package volume

import (
	"slices"
	"sync"
)

// nameLocks serialises work on one volume without holding up any other.
type nameLocks struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

// lock takes the names in order, so that two callers cannot wait for each other. It skips "".
func (l *nameLocks) lock(names ...string) (unlock func()) {
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	for _, name := range names {
		for l.held[name] != nil {
			released := l.held[name]
			l.mu.Unlock()
			<-released
			l.mu.Lock()
		}
		l.held[name] = make(chan struct{})
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, name := range names {
			close(l.held[name])
			delete(l.held, name)
		}
	}
}
