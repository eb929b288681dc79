package rig

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	machineDir = "/rig/machine"
	// shellPort is where hack/guest-init.sh gives each connection a shell.
	shellPort = 1023
	exitMark  = "\nexit code: "

	// GuestDisk is the guest's empty disk, whose content outlasts a reboot.
	GuestDisk      = "/dev/vdb"
	guestDiskBytes = 512 << 20
)

// Guest is a virtual machine with Debian's kernel, on the sandbox's bridge. It sees /rig, read-only.
// Its root disk is new at each boot.
type Guest struct {
	IP netip.Addr

	t       T
	tap     string
	disk    string
	qemu    *exec.Cmd
	console lockedBuffer
}

// NewGuest boots a guest that lasts as long as t. The sandbox needs Options.Guest.
func (c *Cluster) NewGuest(t T) *Guest {
	t.Helper()
	serial, ip, _ := c.nextAddresses()
	g := &Guest{IP: ip, t: t, tap: fmt.Sprint("tap", serial), disk: filepath.Join(TempDir(t), "disk.img")}
	if err := runIP(nil, "tuntap add "+g.tap+" mode tap", "link set "+g.tap+" master "+bridge+" up"); err != nil {
		t.Fatalf("the kernel must have tap devices: %v", err)
	}
	Check(t, os.WriteFile(g.disk, nil, 0o600))
	Check(t, os.Truncate(g.disk, guestDiskBytes))
	t.Cleanup(func() {
		g.powerOff()
		Check(t, os.Remove(g.disk))
		if console := g.console.String(); t.Failed() {
			t.Logf("the guest's console:\n%s", console[max(0, len(console)-maxLogShown):])
		}
	})
	g.boot()
	return g
}

// Reboot cuts the power, and boots again.
func (g *Guest) Reboot() {
	g.t.Helper()
	g.powerOff()
	g.boot()
}

func (g *Guest) boot() {
	g.t.Helper()
	accelerator := "tcg"
	if os.Getenv(kvmVariable) != "" {
		accelerator = "kvm"
	}
	ip := g.IP.As4()
	g.qemu = exec.CommandContext(context.Background(), "qemu-system-x86_64", "-accel", accelerator, "-smp", "1", "-m", "1536",
		"-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio", "-device", "virtio-rng-pci",
		"-kernel", machineDir+"/kernel", "-initrd", machineDir+"/initrd",
		"-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 net.ifnames=0 mitigations=off GUEST_ADDRESS="+g.IP.String()+"/16",
		"-drive", "if=virtio,format=raw,snapshot=on,file="+machineDir+"/root.img", "-drive", "if=virtio,format=raw,file="+g.disk,
		"-virtfs", "local,path=/rig,mount_tag=rig,security_model=none,readonly=on,multidevs=remap",
		"-netdev", "tap,id=net,script=no,downscript=no,ifname="+g.tap,
		"-device", fmt.Sprintf("virtio-net-pci,netdev=net,romfile=,mac=02:00:00:01:%02x:%02x", ip[2], ip[3]))
	g.qemu.Stdout, g.qemu.Stderr, g.qemu.Env = &g.console, &g.console, append(os.Environ(), "TMPDIR="+workDir)
	Check(g.t, g.qemu.Start())
	Eventually(g.t, "the guest to boot", func() error {
		_, err := g.Try("true")
		return err
	})
}

func (g *Guest) powerOff() {
	if g.qemu != nil && g.qemu.Process != nil {
		_ = g.qemu.Process.Kill() // it may have exited
		_ = g.qemu.Wait()         // reports the kill
	}
}

// Try runs a bash script as root, up to its first failure, and returns all that it printed.
// The arguments become $1 and so on.
func (g *Guest) Try(script string, args ...string) (string, error) {
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(context.Background(), "tcp", netip.AddrPortFrom(g.IP, shellPort).String())
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(waitTimeout)); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintf(conn, "(set -eo pipefail -- %s\n%s\n) </dev/null; printf '%s%%d' $?; exit\n", quote(args), script, exitMark); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	output, code, _ := strings.Cut(string(reply), exitMark)
	if err != nil || code != "0" {
		return output, fmt.Errorf("in the guest, %q with %q exited with %q (%v):\n%s", script, args, code, err, output) //nolint:errorlint // may be nil
	}
	return output, nil
}

// Run is Try for a script that must succeed. It trims the output.
func (g *Guest) Run(script string, args ...string) string {
	g.t.Helper()
	output, err := g.Try(script, args...)
	Check(g.t, err)
	return strings.TrimSpace(output)
}

func quote(args []string) string {
	var words []string
	for _, arg := range args {
		words = append(words, "'"+strings.ReplaceAll(arg, "'", `'\''`)+"'")
	}
	return strings.Join(words, " ")
}
