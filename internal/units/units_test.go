package units

import (
	"fmt"
	"math"
	"testing"
	"time"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "90s": 90 * time.Second, "24H\r\n": day, "7d": 7 * day, "1d12h": 36 * time.Hour, "1.5h": 90 * time.Minute, "3650d": maxDays * day,
	} {
		for _, text := range []string{text, FormatDuration(want)} {
			if got, err := ParseDuration(text); got != want || err != nil {
				t.Errorf("%q gives %v, %v", text, got, err)
			}
		}
	}
	for _, text := range []string{"", "24", "d", "-1h", "1d-1h", "1w", "3651d", "3650d1s", "1.5d", "forever", "9999999999h"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "17": 17, "1k": 1000, "1500M": 15e8, "0.5Gi": 1 << 29, "2 GiB\n": 2 << 30, "10gb": 1e10, "7Ei": 7 << 60} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "Gi", "-1", "1i", "1e9", "8Ei", "1,5G", "NaN"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestSizesArePrintedExactlyOrRoundedDown(t *testing.T) {
	for bytes, want := range map[int64]string{
		0: "0", 1: "1", 1000: "1k", 99999: "99999", 15e8: "1500M", 1 << 29: "512Mi", 39 << 29: "19968Mi", 40<<20 + 1: "40960Ki",
		1<<40 - 1: "1023Gi", math.MaxInt64 - 1: "8191Pi", math.MaxInt64: "8Ei",
	} {
		if got := FormatSize(bytes); got != want {
			t.Errorf("%d gives %s, want %s", bytes, got, want)
		}
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("1d12h")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := ParseDuration(text); err == nil && (got < 0 || got > maxDays*day) {
			t.Fatalf("%q gives %v", text, got)
		}
	})
}

func FuzzSize(f *testing.F) {
	f.Add("0.5Gi")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := ParseSize(text); err == nil {
			if again, err := ParseSize(fmt.Sprint(got)); got < 0 || again != got {
				t.Fatalf("%q gives %d, which reads as %d, %v", text, got, again, err)
			}
		}
	})
}
