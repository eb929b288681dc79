// Package units reads and prints durations and sizes as people write them.
package units

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day     = 24 * time.Hour
	maxDays = 3650
)

var (
	durationPattern = regexp.MustCompile(`^(?:(\d{1,4})d)?([\d.a-z]{0,32})$`)
	sizePattern     = regexp.MustCompile(`^(\d{1,19}(?:\.\d{1,9})?) ?(?:([kmgtpe])(i?))?b?$`)
)

// ParseDuration reads Go's durations, and whole days before them, up to ten years.
func ParseDuration(text string) (time.Duration, error) {
	if match := durationPattern.FindStringSubmatch(normalize(text)); match != nil && match[0] != "" {
		days, _ := strconv.Atoi(match[1]) // without any, 0
		if rest, err := time.ParseDuration(cmp.Or(match[2], "0")); err == nil && rest <= time.Duration(maxDays-days)*day {
			return time.Duration(days)*day + rest, nil
		}
	}
	return 0, fmt.Errorf("%.60q is not a duration such as 0, 30m, 24h or 7d, of at most %dd", text, maxDays)
}

// FormatDuration leaves out the zero minutes and seconds that Go prints.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// ParseSize reads a number of bytes, with Kubernetes' suffixes from k to Ei in any letter case.
func ParseSize(text string) (int64, error) {
	if match := sizePattern.FindStringSubmatch(normalize(text)); match != nil {
		size, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
		if match[2] != "" {
			base := 1000.0
			if match[3] != "" {
				base = 1024
			}
			size *= math.Pow(base, float64(1+strings.Index("kmgtpe", match[2])))
		}
		if size < math.MaxInt64 {
			return int64(math.Round(size)), nil
		}
	}
	return 0, fmt.Errorf("%.60q is not a size such as 500Mi or 10G, below 8Ei", text)
}

// FormatSize prints a size that Kubernetes reads too. It is exact if that takes at most five
// digits, and else rounded down, so that a size that is offered always fits.
func FormatSize(bytes int64) string {
	if bytes == math.MaxInt64 {
		return "8Ei" // which Kubernetes reads as just that
	}
	for power := 6; power > 0 && bytes > 0; power-- {
		prefix := "KMGTPE"[power-1 : power]
		if unit := int64(1) << (10 * power); bytes%unit == 0 && bytes/unit < 1e5 {
			return fmt.Sprint(bytes/unit, prefix, "i")
		}
		if unit := int64(math.Pow10(3 * power)); bytes%unit == 0 && bytes/unit < 1e5 {
			return fmt.Sprint(bytes/unit, strings.Replace(prefix, "K", "k", 1))
		}
	}
	for power := 0; ; power++ {
		if whole := bytes >> (10 * power); whole < 1e5 && power == 0 {
			return fmt.Sprint(whole)
		} else if whole < 1e5 {
			return fmt.Sprint(whole, "KMGTPE"[power-1:power], "i")
		}
	}
}

func normalize(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
