package integration

import (
	"os"
	"slices"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func TestEveryCapabilityOfTheChartIsNeededAndNamed(t *testing.T) {
	r := install(t)
	capabilities := r.ContainerFor(r.ServerPod()).Capabilities
	assertEqual(t, "the number of capabilities", len(capabilities), 8)
	for _, missing := range capabilities {
		server := r.Start(func(c *rig.Container) {
			c.Capabilities = slices.DeleteFunc(c.Capabilities, func(name string) bool { return name == missing })
		})
		assertExits(t, server, 1, missing)
	}
}

func TestUnfitSetUpIsRefusedByName(t *testing.T) {
	r := install(t)
	btrfs := rig.NewDisk(t, "btrfs").Dir
	rig.Run(t, "btrfs", "subvolume", "create", btrfs+"/sub")
	mount := func(target string, m rig.Mount) func(*rig.Container) {
		return func(c *rig.Container) { c.Mounts[target] = m }
	}
	oldGanesha := rig.WriteTemp(t, "#!/bin/sh\necho 'NFS-Ganesha Release = V4.3'\n")
	rig.Check(t, os.Chmod(oldGanesha, 0o755))

	for want, changes := range map[string][]func(*rig.Container){
		"/export is on tmpfs":        {mount("/export", rig.Mount{})},
		"/export is on overlay":      {func(c *rig.Container) { delete(c.Mounts, "/export") }},
		"/export is not writable":    {mount("/export", rig.Mount{Source: r.DiskDir(), ReadOnly: true})},
		"/absent does not exist":     {withFlags("-export-dir=/absent")},
		"btrfs subvolume":            {mount("/export", rig.Mount{Source: btrfs}), withFlags("-export-dir=/export/sub")},
		"/tmp is not writable":       {func(c *rig.Container) { delete(c.Mounts, "/tmp") }},
		"ganesha.nfsd is not on":     {func(c *rig.Container) { c.Env["PATH"] = "/usr/local/bin" }},
		"4.3 is older than 9.13":     {mount("/usr/bin/ganesha.nfsd", rig.Mount{Source: oldGanesha})},
		"give a valid -kubeconfig":   {func(c *rig.Container) { delete(c.Env, "KUBERNETES_SERVICE_HOST") }},
		"dbus-daemon is not on PATH": {func(c *rig.Container) { c.Env["PATH"] = "/usr/local/bin" }},
	} {
		assertExits(t, r.Start(changes...), 1, want)
	}
	assertEqual(t, "what is on the disk", rig.Run(t, "ls", "-A", r.Disk), "lost+found\n")
}

func TestFirstStartThatFailsGivesGaneshasReason(t *testing.T) {
	r, _ := serve(t)
	other := rig.NewDisk(t, "ext4").Dir
	second := r.Start(withFlags("-http-address=:8081"), func(c *rig.Container) { c.Mounts["/export"] = rig.Mount{Source: other} })
	assertExits(t, second, 1, "cannot start NFS-Ganesha", "Address already in use")
}

func TestVersionNamesGanesha(t *testing.T) {
	t.Parallel()
	p := (&rig.Container{Host: cluster.NewHost(t), Command: []string{"nfs-provisioner", "version"}}).Start(t)
	assertEqual(t, "the exit code", p.Wait(), 0)
	assertMatches(t, p.Log(), `^nfs-provisioner \d+\.\d+\.\d+\nNFS-Ganesha \d+\.\d+\n$`)
	assertContains(t, rig.Run(t, rig.Binary, "version"), "NFS-Ganesha not found")
}
