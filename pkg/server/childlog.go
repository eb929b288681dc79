package server

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"k8s.io/klog/v2"
)

const (
	maxLineBytes   = 16 << 10
	errorsKept     = 3
	routineVerbose = 2
)

// ganeshaLine matches "<time, thread and function> :COMPONENT :LEVEL :message".
var ganeshaLine = regexp.MustCompile(`:([A-Z0-9_ ]+) :(FATAL|MAJ|CRIT|WARN|EVENT|NULL) :(.*)`)

// backtraceLine matches what follows a fatal error, and would push it out of the last few lines.
var backtraceLine = regexp.MustCompile(`^BACKTRACE|0x[0-9a-f]+\]$`)

type severity int

const (
	severityRoutine severity = iota
	severityInfo
	severityWarning
	severityError
)

// childLog carries a child's output into our log, line by line.
type childLog struct {
	program string
	partial []byte
	errors  []string
}

func (l *childLog) Write(data []byte) (int, error) {
	l.partial = append(l.partial, data...)
	for {
		line, rest, complete := bytes.Cut(l.partial, []byte("\n"))
		if !complete && len(line) < maxLineBytes {
			return len(data), nil
		}
		l.log(string(line))
		l.partial = rest
	}
}

func (l *childLog) log(line string) {
	message, level := classify(line)
	switch level {
	case severityRoutine:
		klog.V(routineVerbose).InfoS(l.program, "said", message)
	case severityInfo:
		klog.InfoS(l.program, "said", message)
	case severityWarning:
		klog.Warningf("%q said=%q", l.program, message)
	case severityError:
		klog.ErrorS(nil, l.program, "said", message)
	}
	if level >= severityWarning && !backtraceLine.MatchString(message) {
		l.errors = append(l.errors[max(0, len(l.errors)+1-errorsKept):], message)
	}
}

// lastErrors explains an exit. Call it once the child's output has ended.
func (l *childLog) lastErrors() string {
	if len(l.partial) > 0 {
		l.log(string(l.partial))
	}
	if len(l.errors) == 0 {
		return ""
	}
	return "; its last errors: " + strings.Join(l.errors, "; ")
}

// classify strips Ganesha's prefix from a line and says how much it matters.
func classify(line string) (string, severity) {
	component, level, message := "", "", strings.TrimSpace(line)
	if match := ganeshaLine.FindStringSubmatch(line); match != nil {
		component, level, message = match[1], match[2], strings.TrimSpace(match[3])
	}
	switch {
	case message == "" || isHarmless(message):
		return message, severityRoutine
	case level == "FATAL" || level == "MAJ" || level == "CRIT":
		return message, severityError
	case level == "WARN":
		return message, severityWarning
	case level == "" || component == "RECOVERY" || component == "STATE" || component == "CLIENT ID":
		return message, severityInfo
	}
	return message, severityRoutine
}

// isHarmless knows the complaints of every healthy start in a container.
func isHarmless(message string) bool {
	return slices.ContainsFunc([]string{
		"Cannot register NFS V4", // with rpcbind, which NFSv4 does not use
		"PR_SET_IO_FLUSHER",
		"RADOS URLs",
		"DIRECTORY_SERVICES",
		"Failed to set fd limit",
		"Failed to open v4 recovery dir", // absent until the first grace period ends
		"Failed to read v4 recovery dir",
	}, func(complaint string) bool { return strings.Contains(message, complaint) })
}
