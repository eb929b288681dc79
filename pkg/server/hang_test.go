package server

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestHangIsToldFromWork(t *testing.T) {
	const never = time.Hour
	mostlyIdle := append(slices.Repeat([]activity{activityIdle}, 10), activityWorking)
	for name, c := range map[string]struct {
		limit   patience
		pattern []activity
		want    time.Duration
	}{
		"stopped":              {servingPatience(), []activity{activityStopped}, 10 * time.Second},
		"deadlocked":           {servingPatience(), []activity{activityIdle}, 10 * time.Second},
		"busy":                 {servingPatience(), []activity{activityWorking}, 5 * time.Minute},
		"slow":                 {servingPatience(), mostlyIdle, 5 * time.Minute},
		"waiting for the disk": {servingPatience(), []activity{activityWaitingForDisk}, never},
		"loading":              {startingPatience(60000), []activity{activityWorking}, 20 * time.Minute},
		"idle while loading":   {startingPatience(0), []activity{activityIdle}, time.Minute},
		"stopped at the start": {startingPatience(60000), []activity{activityStopped}, 10 * time.Second},
	} {
		quiet, waited := silence{limit: c.limit}, sampleInterval
		for i := 0; quiet.add(c.pattern[i%len(c.pattern)]) == nil && waited < never; i++ {
			waited += sampleInterval
		}
		if waited != c.want {
			t.Errorf("%s counts as hung after %s, want %s", name, waited, c.want)
		}
	}
}

func TestThreadStatIsReadWhateverTheName(t *testing.T) {
	doing, ticks := parseThreadStat([]byte("7 (a) R (b) D 1 7 7 0 -1 4194560 100 0 0 0 30 12 0 0 20 0 1 0 5\n"))
	if doing != activityWaitingForDisk || ticks != 42 {
		t.Fatalf("got %v and %d", doing, ticks)
	}
	if got := new(activityMeter).sample([]int{os.Getpid()}); got < activityWorking {
		t.Fatalf("this process is %v", got)
	}
}

func FuzzThreadStat(f *testing.F) {
	f.Add("7 (a) S 1 7 7 0 -1 4194560 100 0 0 0 30 12 0")
	f.Fuzz(func(t *testing.T, stat string) {
		if doing, _ := parseThreadStat([]byte(stat)); doing == activityStopped && !strings.ContainsAny(stat, "Tt") {
			t.Fatalf("%q reads as stopped", stat)
		}
	})
}
