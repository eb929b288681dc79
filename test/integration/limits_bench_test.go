package integration

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// BenchmarkSoftLimitFlood writes as fast as it can into a volume of 10 MiB that holds empty files,
// and reports the worst of its rounds.
func BenchmarkSoftLimitFlood(b *testing.B) {
	for _, files := range []int{0, 100_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			r := cluster.Install(b, overcommit)
			r.Disk = rig.NewDiskOfSize(b, "ext4", 4<<30).Dir
			r.Serve()
			source := rig.WriteTemp(b, "")
			rig.Check(b, os.Truncate(source, 3<<30))
			var over, slowest float64
			for round := 0; b.Loop(); round++ {
				pv := r.Bind(fmt.Sprint("data-", round), sized("10Mi"))
				makeEmptyFiles(b, r.VolumeDir(pv), files)
				r.Node.SyncRoutes()
				began := time.Now()
				if _, err := r.Node.Try("nfs-cp", source, "nfs://"+pv.Spec.NFS.Server+pv.Spec.NFS.Path+"/flood?version=4"); err == nil {
					b.Fatal("the flood was not stopped")
				}
				slowest = max(slowest, time.Since(began).Seconds())
				info, err := os.Stat(r.VolumeDir(pv) + "/flood")
				rig.Check(b, err)
				over = max(over, float64(info.Size())/(1<<20)-10)
				rig.Check(b, os.RemoveAll(r.VolumeDir(pv)))
			}
			b.ReportMetric(slowest, "s-to-stop")
			b.ReportMetric(over, "MiB-over")
		})
	}
}

// BenchmarkReadDuringScans reads one volume while a large one is scanned without end, and while it is not.
func BenchmarkReadDuringScans(b *testing.B) {
	r := cluster.Install(b, overcommit)
	r.Disk = rig.NewDiskOfSize(b, "ext4", 4<<30).Dir
	server := r.Serve()
	read, large := r.Bind("read", sized("1Gi")), r.Bind("large", sized("1"))
	rig.Run(b, "fallocate", "--length=256M", r.VolumeDir(read)+"/file")
	makeEmptyFiles(b, r.VolumeDir(large), 200_000)
	r.Node.SyncRoutes()
	timeRead := func() float64 {
		began := time.Now()
		_, err := r.Node.Try("sh", "-c", `nfs-cat "$0" >/dev/null`, "nfs://"+read.Spec.NFS.Server+read.Spec.NFS.Path+"/file?version=4")
		rig.Check(b, err)
		return time.Since(began).Seconds()
	}
	var idle, busy []float64
	for range 11 {
		idle = append(idle, timeRead())
	}
	for round := 0; b.Loop(); round++ {
		before := scans(b, server)
		rig.Check(b, r.Node.Write(large, fmt.Sprint("small-", round), "text"))
		rig.Eventually(b, "a scan to begin", func() error { return expect(scans(b, server) > before, "none has") })
		busy = append(busy, timeRead())
	}
	median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
	b.ReportMetric(median(idle)/median(busy), "of-idle-rate")
}

func makeEmptyFiles(tb testing.TB, dir string, count int) {
	tb.Helper()
	for i := range count {
		sub := fmt.Sprint(dir, "/", i/1000)
		if i%1000 == 0 {
			rig.Check(tb, os.Mkdir(sub, 0o755))
		}
		rig.Check(tb, os.WriteFile(fmt.Sprint(sub, "/", i), nil, 0o644))
	}
}
