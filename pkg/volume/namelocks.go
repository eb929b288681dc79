package volume

import "sync"

// nameLocks serialises work on one volume without holding up any other.
type nameLocks struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

func (l *nameLocks) lock(name string) (unlock func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.held[name] != nil {
		released := l.held[name]
		l.mu.Unlock()
		<-released
		l.mu.Lock()
	}
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	l.held[name] = make(chan struct{})
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.held[name])
		delete(l.held, name)
	}
}
