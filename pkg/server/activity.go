package server

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// activity is what processes are doing. Of several, the greatest counts.
type activity int

const (
	activityIdle activity = iota
	activityWorking
	activityWaitingForDisk
	activityStopped
)

// workTicks, in hundredths of a second of CPU for each sample, is more than timers use.
const workTicks = 3

// activityMeter reads /proc.
type activityMeter struct {
	sampled bool
	ticks   uint64
}

func (m *activityMeter) sample(pids []int) activity {
	var doing activity
	var ticks uint64
	for _, pid := range pids {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)) // fails only for a bad pattern
		for _, file := range threads {
			stat, _ := os.ReadFile(file) // a thread that has ended does nothing
			thread, _ := parseThreadStat(stat)
			doing = max(doing, thread)
		}
		// Adding up the threads would round each one down, and miss those that have ended.
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		_, used := parseThreadStat(stat)
		ticks += used
	}
	if m.sampled && ticks >= m.ticks+workTicks {
		doing = max(doing, activityWorking)
	}
	m.sampled, m.ticks = true, ticks
	return doing
}

// parseThreadStat reads the fields of proc_pid_stat(5) that follow the name, which can hold anything.
func parseThreadStat(stat []byte) (doing activity, ticks uint64) {
	const stateField, userTimeField, systemTimeField = 0, 11, 12
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= systemTimeField {
		return activityIdle, 0
	}
	user, _ := strconv.ParseUint(string(fields[userTimeField]), 10, 63)
	system, _ := strconv.ParseUint(string(fields[systemTimeField]), 10, 63)
	switch string(fields[stateField]) {
	case "R": // also while it waits for a CPU
		doing = activityWorking
	case "D":
		doing = activityWaitingForDisk
	case "T", "t":
		doing = activityStopped
	}
	return doing, user + system
}
