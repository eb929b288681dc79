package quota

import "time"

const (
	turnLength = 10 * time.Millisecond
	// shareOfTime leaves scans, all together, a quarter of the time of one processor and of the disk.
	shareOfTime = 4
	// burst is how far they may get ahead of that. It is worth a second of work without a rest.
	burst = 3 * time.Second
)

// pace has scans take short turns, so that a small volume never waits for a large one's end.
type pace struct {
	turn chan struct{}
	// paidAt is when the work so far is within the share again. It belongs to whoever has the turn.
	paidAt time.Time
}

func newPace() *pace { return &pace{turn: make(chan struct{}, 1)} }

func (p *pace) take() time.Time {
	p.turn <- struct{}{}
	return time.Now()
}

func (p *pace) giveBack(began time.Time) {
	if p.paidAt.Before(began) {
		p.paidAt = began
	}
	// One stall of the disk must not hold up all limits for several times as long.
	p.paidAt = p.paidAt.Add(shareOfTime * min(time.Since(began), burst/shareOfTime))
	if rest := time.Until(p.paidAt) - burst; rest > 0 {
		time.AfterFunc(rest, func() { <-p.turn })
	} else {
		<-p.turn
	}
}
