package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"nfs-provisioner.io/nfs-provisioner/pkg/server"
)

// version is also the chart's appVersion.
const version = "0.1.0"

func runVersion(ctx context.Context, args []string, out io.Writer) error {
	operands, err := parseFlags(flag.NewFlagSet("version", flag.ContinueOnError), args, "Usage: nfs-provisioner version\n", out)
	if err != nil {
		return err
	}
	if len(operands) > 0 {
		return usagef("version takes no argument")
	}
	fmt.Fprintln(out, "nfs-provisioner", version)
	switch ganesha, err := server.GaneshaVersion(ctx); {
	case errors.Is(err, server.ErrGaneshaNotFound):
		fmt.Fprintln(out, "NFS-Ganesha not found:", err)
	case err != nil:
		fmt.Fprintln(out, "NFS-Ganesha unknown:", err)
	default:
		fmt.Fprintln(out, "NFS-Ganesha", ganesha)
	}
	return nil
}
