// Package integration tests the real binary with real NFS-Ganesha and a real control plane.
package integration

import (
	"fmt"
	"os"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

const skipVariable = "NFS_PROVISIONER_SKIP_INTEGRATION"

// cluster is shared. Each test has a namespace, a class, a provisioner name and hosts of its own.
var cluster *rig.Cluster

func TestMain(m *testing.M) {
	if os.Getenv(skipVariable) != "" {
		fmt.Println("Skipping the integration tests, because", skipVariable, "is set")
		return
	}
	os.Exit(rig.Main(rig.Options{Race: true}, func(c *rig.Cluster) int {
		cluster = c
		return m.Run()
	}))
}
