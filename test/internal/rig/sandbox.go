package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Paths inside the sandbox.
const (
	// RepoDir is the checkout.
	RepoDir = "/rig/repo"
	// Binary is the server, built from the checkout.
	Binary = "/rig/bin/nfs-provisioner"

	raceBinary = Binary + "-race"
	imageDir   = "/rig/image"
	workDir    = "/rig/work"
	selfPath   = "/rig/self"
)

const (
	insideVariable  = "NFS_PROVISIONER_SANDBOX"
	kvmVariable     = "NFS_PROVISIONER_KVM"
	exitInterrupted = 130
)

// Options says what a sandbox needs beyond the usual.
type Options struct {
	// Race builds the server with the race detector too, if there is a C compiler.
	Race bool
	// Guest adds QEMU and a virtual machine, for NewGuest.
	Guest bool
}

// Main runs this program again inside a sandbox, where it starts a cluster and calls body.
// It returns the exit code, once everything in the sandbox is gone.
func Main(opts Options, body func(*Cluster) int) int {
	run := func() (int, error) { return enterSandbox(opts) }
	if Inside() {
		run = func() (int, error) { return runInside(body) }
	}
	code, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Cannot set up the test rig:", err)
		return 1
	}
	return code
}

// Inside reports whether this process is the one in the sandbox.
func Inside() bool { return os.Getenv(insideVariable) != "" }

func runInside(body func(*Cluster) int) (int, error) {
	// However the process outside ends, our input closes. Our exit ends the whole sandbox.
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(exitInterrupted)
	}()
	cluster, err := startFirstCluster()
	if err != nil {
		return 0, err
	}
	return body(cluster), nil
}

func enterSandbox(opts Options) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	binDir, err := os.MkdirTemp("", "nfs-provisioner-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(binDir) }() // nothing depends on it

	code := 0
	argv, err := sandboxCommand(ctx, opts, binDir)
	if err == nil {
		code, err = runSandbox(ctx, argv)
	}
	if ctx.Err() != nil {
		return exitInterrupted, nil
	}
	return code, err
}

func runSandbox(ctx context.Context, argv []string) (int, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// Ctrl-C must not kill bwrap, whose exit tells us that the sandbox is gone. sudo needs the terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: os.Geteuid() == 0}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	cmd.Cancel = lifeline.Close
	var exit *exec.ExitError
	if err = cmd.Run(); errors.As(err, &exit) {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// sandboxCommand installs what the sandbox needs, and builds the server into binDir.
func sandboxCommand(ctx context.Context, opts Options, binDir string) ([]string, error) {
	asRoot, err := rootPrefix()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := setUp{ctx: ctx}
	repo := filepath.Dir(s.run("go", "env", "GOMOD"))
	s.run("env", "CGO_ENABLED=0", "go", "-C", repo, "build", "-o", binDir, "./cmd/nfs-provisioner")
	if _, err := exec.LookPath("cc"); opts.Race && err == nil {
		s.run("env", "CGO_ENABLED=1", "go", "-C", repo, "build", "-race", "-o", filepath.Join(binDir, filepath.Base(raceBinary)), "./cmd/nfs-provisioner")
	}
	helm, cluster := s.run(repo+"/hack/tools.sh", "helm"), s.run(repo+"/hack/tools.sh", "cluster")
	bwrap := cluster + "/bin/bwrap"
	trees := s.run(append(slices.Clone(asRoot), repo+"/hack/trees.sh", filepath.Dir(cluster), bwrap)...)
	root, guestArgs := trees+"/node", []string(nil)
	if opts.Guest {
		guest := s.run(append(slices.Clone(asRoot), repo+"/hack/guest.sh", trees, bwrap)...)
		root, guestArgs = guest+"/node", []string{"--ro-bind", guest + "/machine", machineDir, "--setenv", kvmVariable, os.Getenv(kvmVariable)}
	}

	// The file in which `go test` wants to learn what a test read is outside the sandbox.
	args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile") })
	return slices.Concat(asRoot, []string{
		bwrap, "--unshare-pid", "--unshare-net", "--unshare-ipc", "--as-pid-1", "--die-with-parent", "--new-session",
		"--ro-bind", root, "/", "--dev-bind", "/dev", "/dev", "--proc", "/proc", "--ro-bind", "/sys", "/sys",
		"--tmpfs", "/run", "--tmpfs", "/tmp", "--tmpfs", "/rig", "--dir", workDir,
		"--ro-bind", repo, RepoDir, "--ro-bind", binDir, filepath.Dir(Binary), "--ro-bind", self, selfPath,
		"--ro-bind", trees + "/image", imageDir, "--ro-bind", helm, "/rig/helm", "--ro-bind", cluster, "/rig/cluster",
		"--clearenv", "--setenv", insideVariable, "1", "--setenv", "HOME", workDir, "--setenv", "KUBECONFIG", adminKubeconfig,
		"--setenv", "PATH", "/usr/sbin:/usr/bin:/rig/helm/bin:/rig/cluster/bin", "--chdir", workDir,
	}, guestArgs, []string{selfPath}, args), s.err
}

func rootPrefix() ([]string, error) {
	if os.Geteuid() == 0 {
		return nil, nil
	}
	if _, err := exec.LookPath("sudo"); err != nil {
		return nil, errors.New("it needs root for its namespaces and loop devices, and sudo is not on PATH; run it as root")
	}
	return []string{"sudo", "env", "GANESHA_SUITE=" + os.Getenv("GANESHA_SUITE"), "DEBIAN_SNAPSHOT=" + os.Getenv("DEBIAN_SNAPSHOT")}, nil
}

// setUp runs programs on the host until one fails.
type setUp struct {
	ctx context.Context
	err error
}

func (s *setUp) run(argv ...string) string {
	if s.err != nil {
		return ""
	}
	cmd := exec.CommandContext(s.ctx, argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	output, err := cmd.Output()
	if err != nil {
		s.err = fmt.Errorf("%s: %w", strings.Join(argv, " "), err)
	}
	return strings.TrimSpace(string(output))
}
