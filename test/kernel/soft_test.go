package kernel

import (
	"fmt"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

const tooLarge = "File too large"

// writeUntilStopped appends about 2 MiB a second, and prints the milliseconds from passing $1 MiB
// to the first refusal. It fails if 100 MiB go in.
const writeUntilStopped = `
	for ((quarters = 1; quarters <= 400; quarters++)); do
		if ! dd if=/dev/zero of=stream bs=256K count=1 oflag=append conv=fsync,notrunc status=none 2>/tmp/refusal; then
			grep -q '` + tooLarge + `' /tmp/refusal
			((quarters > 4 * $1))
			echo $(((${EPOCHREALTIME/./} - ${passed:-${EPOCHREALTIME/./}}) / 1000))
			exit
		fi
		if ((quarters == 4 * $1 + 1)); then passed=${EPOCHREALTIME/./}; fi
		sleep 0.05
	done
	false`

// deleteAndWrite prints the milliseconds from the delete to the first write that works.
const deleteAndWrite = `
	rm stream
	began=${EPOCHREALTIME/./}
	until dd if=/dev/zero of=probe bs=4K count=1 conv=fsync status=none 2>/dev/null; do sleep 0.05; done
	echo $(((${EPOCHREALTIME/./} - began) / 1000))
	rm probe`

func (v volume) awaitRefusal() {
	v.t.Helper()
	rig.Eventually(v.t, "writes to fail", func() error {
		if _, err := v.try(`! dd if=/dev/zero of=probe bs=4K count=1 conv=fsync status=none`); err != nil {
			return fmt.Errorf("they work: %w", err)
		}
		return nil
	})
}

func TestSoftLimitStopsWritesAndNothingElse(t *testing.T) {
	onEachFileSystem(t, func(t *testing.T, kind, _ string) {
		t.Helper()
		m := newMachine(t, kind)
		m.serve()
		v, neighbour := m.newVolume("data", "10Mi"), m.newVolume("neighbour", "10Mi")
		neighbour.run(`{ until [[ -e /tmp/stop ]]; do dd if=/dev/zero of=beat bs=8K count=1 conv=fsync status=none || echo failed; echo beat; sleep 0.2; done; } &>/tmp/beats &`)

		v.run(`head -c 4K /dev/zero >config; truncate -s 1G sparse`)
		v.run(writeUntilStopped, "9")
		assertBetween(t, "the stream's size", v.number(`stat -c %s stream`), 10*mib-4096, 100*mib)
		m.AwaitEvent(v.claim, "reason=VolumeFull", "all of its 10Mi")
		v.run(`dd if=stream of=/dev/null iflag=direct bs=1M status=none`)

		// What the manual says of a full volume.
		assertFails(t, v.write("config", 1), tooLarge)
		assertEqual(t, "the size of a file that was truncated to be rewritten", m.Run(`stat -c %s "$1/config"`, m.VolumeDir(v.pv)), "0")
		v.run(`echo small >small; sync small`)
		_, err := v.try(`fallocate --length 1M reserved`)
		assertFails(t, err, "fallocate failed")

		v.run(deleteAndWrite)
		m.AwaitEvent(v.claim, "reason=VolumeNoLongerFull", "")

		// No counter of bytes shows this.
		v.run(`fallocate --length 15M reserved`)
		m.AwaitEvent(v.claim, "reason=VolumeFull", "")
		rig.Eventually(t, "the record to say so", func() error {
			_, err := m.Try(`grep '"used": 157' "$1/.nfs-provisioner/volumes/$2.json"`, diskDir, v.pv.Name)
			return err
		})
		v.awaitRefusal()
		v.resize("20Mi")
		rig.Check(t, v.write("more", 1))

		assertEqual(t, "what the neighbour saw", m.Run(`touch /tmp/stop; sort -u /tmp/beats`), "beat")
		assertEqual(t, "the neighbour's warnings", len(m.Warnings(neighbour.claim)), 0)
	})
}

// BenchmarkSoftLimit reports the slowest of its rounds.
func BenchmarkSoftLimit(b *testing.B) {
	m := newMachine(b, "ext4")
	m.serve()
	v := m.newVolume("data", "10Mi")
	var stop, resume, over int64
	for b.Loop() {
		stop = max(stop, v.number(`set -- 10; `+writeUntilStopped))
		over = max(over, v.number(`stat -c %s stream`)-10*mib)
		resume = max(resume, v.number(deleteAndWrite))
	}
	b.ReportMetric(float64(stop), "ms-to-stop")
	b.ReportMetric(float64(over)/mib, "MiB-over")
	b.ReportMetric(float64(resume), "ms-to-resume")
}
