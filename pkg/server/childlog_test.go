package server

import (
	"strings"
	"testing"
)

const linePrefix = "25/12/2026 05:18:03 : epoch 6b2dfc8b : pod : nfs-ganesha-5[main] main "

func TestExitIsExplainedByTheLastRealErrors(t *testing.T) {
	output := strings.Join([]string{
		":CONFIG :CRIT :too old to keep",
		":CONFIG :CRIT :first",
		":DISP :MAJ :Cannot register NFS V4 on TCP",
		":DISP :WARN :Address already in use",
		":MAIN :EVENT :routine",
		":DISP :FATAL :Cannot continue",
		":LOG :MAJ :BACKTRACE:",
		":LOG :MAJ : #0 <unknown symbol> [ip=0x7f52] [sp=0x7fff]",
		":LOG :MAJ :ganesha.nfsd(+0x3421) [0x558b]",
	}, "\n"+linePrefix)
	log := &childLog{}
	for i := range len(output) {
		_, _ = log.Write([]byte{output[i]})
	}
	if got, want := log.lastErrors(), "; its last errors: first; Address already in use; Cannot continue"; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func FuzzChildLog(f *testing.F) {
	f.Add(linePrefix + ":RECOVERY :EVENT :NFS Server Now IN GRACE")
	f.Fuzz(func(t *testing.T, line string) {
		if message, level := classify(line); !strings.Contains(line, message) || message == "" && level != severityRoutine {
			t.Fatalf("%q gives %q at %d", line, message, level)
		}
	})
}
