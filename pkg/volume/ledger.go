package volume

import (
	"math"
	"math/big"
	"sync"
)

// ledger adds up the bytes that are promised to volumes.
type ledger struct {
	mu       sync.Mutex
	accounts map[string]account
	// total can pass 64 bits when there is no bound.
	total big.Int
}

// account has what a volume costs, and what is held for a change that is under way. It counts the larger.
type account struct{ charged, held int64 }

func (a account) value() int64 { return max(a.charged, a.held) }

func newLedger() *ledger { return &ledger{accounts: map[string]account{}} }

func (l *ledger) promised() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.promisedLocked()
}

func (l *ledger) promisedLocked() int64 {
	if !l.total.IsInt64() {
		return math.MaxInt64
	}
	return l.total.Int64()
}

func (l *ledger) charge(name string, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setLocked(name, account{bytes, l.accounts[name].held})
}

// hold adds extra bytes to name, if fits agrees, until release is called. The caller has name's lock.
func (l *ledger) hold(name string, extra int64, fits func(promised int64) error) (release func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := fits(l.promisedLocked()); err != nil {
		return nil, err
	}
	charged := l.accounts[name].charged
	l.setLocked(name, account{charged, charged + extra})
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.setLocked(name, account{charged: l.accounts[name].charged})
	}, nil
}

func (l *ledger) setLocked(name string, a account) {
	l.total.Add(&l.total, big.NewInt(a.value()-l.accounts[name].value()))
	if l.accounts[name] = a; a == (account{}) {
		delete(l.accounts, name)
	}
}
