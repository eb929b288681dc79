// Command demo shows the server at work on a throwaway cluster. Run it with `make demo`.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func main() {
	if !rig.Inside() {
		step("Starting etcd, kube-apiserver and kube-controller-manager in a sandbox")
	}
	code := rig.Main(rig.Options{}, func(cluster *rig.Cluster) int {
		r := &runner{}
		demonstrate(r, cluster)
		r.cleanUp()
		return 0
	})
	if !rig.Inside() {
		step("Cleaned up: the sandbox's processes, disks and networks are gone")
	}
	os.Exit(code)
}

func demonstrate(r *runner, cluster *rig.Cluster) {
	step("Installing the chart")
	release := cluster.Install(r)
	show(release.Kubectl("get", "statefulset/"+release.Name, "storageclass/"+release.Class, "--output=name"))
	show("service/" + release.Name + " at " + release.Service().Spec.ClusterIP)

	step("Running the chart's pod: the server and NFS-Ganesha, on an ext4 disk")
	server := release.Serve()
	for line := range strings.Lines(server.Log()) {
		if _, message, _ := strings.Cut(line, "] "); strings.HasPrefix(message, `"Serving NFS"`) {
			show(message)
		}
	}

	step("Creating a ReadWriteMany claim")
	pv := release.Bind("shared")
	show(release.Kubectl("get", "persistentvolumeclaim", "shared"))
	show("Its PV mounts " + pv.Spec.NFS.Server + ":" + pv.Spec.NFS.Path)

	writer, reader := release.Node.As(1000, 1000), release.NewNode()
	written := "Hello, at " + time.Now().Format(time.TimeOnly)
	step("Writing hello.txt over NFS, from client " + writer.IPv4.String() + " as user 1000")
	rig.Check(r, writer.Write(pv, "hello.txt", written))
	show(written)

	step("Reading it with a second client, " + reader.IPv4.String())
	listing, err := reader.List(pv)
	rig.Check(r, err)
	read, err := reader.Read(pv, "hello.txt")
	rig.Check(r, err)
	show(listing + read)
	if read != written {
		r.Fatalf("that is not what was written")
	}

	step("Deleting the claim, and stopping the server")
	release.DeleteClaim("shared")
	release.AwaitPVGone(pv)
	show("PV " + pv.Name + " is gone")
	show(fmt.Sprint("The server exited with code ", server.Stop()))
}

func step(text string) { fmt.Println("\n==>", text) }

func show(text string) {
	for line := range strings.Lines(text) {
		fmt.Println("   ", strings.TrimRight(line, "\n"))
	}
}

// runner is the demo's rig.T.
type runner struct {
	failed   bool
	cleanups []func()
}

func (r *runner) Helper()                         {}
func (r *runner) Context() context.Context        { return context.Background() }
func (r *runner) Failed() bool                    { return r.failed }
func (r *runner) Cleanup(cleanup func())          { r.cleanups = append(r.cleanups, cleanup) }
func (r *runner) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (r *runner) Fatalf(format string, args ...any) {
	r.Logf("The demo failed: "+format, args...)
	r.failed = true
	r.cleanUp()
	os.Exit(1)
}

func (r *runner) cleanUp() {
	cleanups := r.cleanups
	r.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}
