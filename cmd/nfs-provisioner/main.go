// Command nfs-provisioner turns one disk into many ReadWriteMany volumes, served over NFS.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"k8s.io/klog/v2"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

const overview = `Usage: nfs-provisioner [COMMAND] [flags]

Commands:
  serve               serve NFS and provision volumes (the default)
  check-address NAME  resolve NAME as this host would, and call NFS there
  version             print this program's version, and NFS-Ganesha's

Run "nfs-provisioner COMMAND -help" for a command's flags.
`

// usageError is a fault in the arguments or the environment.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := run(ctx, os.Args[1:], os.Stdout)
	klog.Flush()
	os.Exit(report(err, os.Stderr))
}

func run(ctx context.Context, args []string, out io.Writer) error {
	command := "serve"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		command, args = args[0], args[1:]
	}
	switch command {
	case "serve":
		return runServe(ctx, args, out)
	case "check-address":
		return runCheckAddress(ctx, args, out)
	case "version":
		return runVersion(ctx, args, out)
	case "help":
		_, err := io.WriteString(out, overview)
		return err
	}
	return usagef("unknown command %q; the commands are serve, check-address and version", command)
}

// report prints err as the last line, which is what the kubelet shows of a container that failed.
func report(err error, stderr io.Writer) (exitCode int) {
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	fmt.Fprintln(stderr, "nfs-provisioner:", err)
	if errors.As(err, &usageError{}) {
		return exitUsage
	}
	return exitFailure
}
