package integration

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

var (
	chaosSeed   = flag.Uint64("seed", 1, "the seed of the chaos test")
	chaosRounds = flag.Int("rounds", 12, "how many kills the chaos test has")
)

const changesPerRound = 24

// chaos is users who create, delete and restore claims, and what each claim must hold.
type chaos struct {
	*rig.Release
	t      *testing.T
	random *rand.Rand
	server *rig.Process
	serial int

	// bound is keyed by claim, and pending has the checksum that a claim must come with, or "".
	bound   map[string]checked
	pending map[string]string
	deleted []checked
	// everMade has the name of each volume that may ever have been exported.
	everMade []string
}

type checked struct {
	pv  *corev1.PersistentVolume
	sum string
}

func TestRandomKillsDuringChurnLoseNothing(t *testing.T) {
	r := installAlone(t, "gracePeriod=0")
	t.Logf("seed %d", *chaosSeed)
	c := &chaos{Release: r, t: t, random: rand.New(rand.NewPCG(*chaosSeed, 0)), bound: map[string]checked{}, pending: map[string]string{}}
	c.server = r.Serve(withRaceDetector)

	victims := []func(){c.killServer, c.killServer, c.killServer, c.killGanesha, c.killGanesha, c.killAPIServer}
	for round := range *chaosRounds {
		if round%len(victims) == 0 {
			c.random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
		}
		for range changesPerRound {
			c.change()
		}
		time.Sleep(time.Duration(c.random.IntN(300)) * time.Millisecond) // so that the kill meets another step each time
		victims[round%len(victims)]()
		// At times the next kill comes before the server has caught up.
		if c.random.IntN(3) > 0 {
			c.catchUp()
		}
	}
	c.catchUp()
	c.assertNothingLostOrLeaked()
}

func (c *chaos) killServer() {
	c.server.Kill()
	c.server = c.Serve(withRaceDetector)
}

func (c *chaos) killGanesha() {
	c.server.AwaitReady()
	c.server.Signal("ganesha.nfsd", syscall.SIGKILL)
	c.server.AwaitReady()
}

// killAPIServer restarts the controller manager too, as the loss of its lease would. Else its
// own back-off grows, kill by kill, to minutes.
func (c *chaos) killAPIServer() {
	c.APIServer.Kill()
	c.ControllerManager.Kill()
	rig.Check(c.t, c.APIServer.Start())
	rig.Check(c.t, c.ControllerManager.Start())
}

func (c *chaos) claim(sum string, changes ...claimChange) string {
	c.serial++
	claim := c.Claim(fmt.Sprint("claim-", c.serial), changes...)
	c.pending[claim.Name], c.everMade = sum, append(c.everMade, "pvc-"+string(claim.UID))
	return claim.Name
}

func (c *chaos) change() {
	switch choice := c.random.IntN(8); {
	case choice == 0: // deleted while it is being made
		name := c.claim("")
		c.DeleteClaim(name)
		delete(c.pending, name)
	case choice < 4 && len(c.bound) > 0:
		name := slices.Sorted(maps.Keys(c.bound))[c.random.IntN(len(c.bound))]
		c.DeleteClaim(name)
		c.deleted = append(c.deleted, c.bound[name])
		delete(c.bound, name)
	case choice < 6 && len(c.deleted) > 0:
		i := c.random.IntN(len(c.deleted))
		c.claim(c.deleted[i].sum, restoring(c.deleted[i].pv))
		c.deleted = slices.Delete(c.deleted, i, i+1)
	default:
		c.claim("")
	}
}

// catchUp waits for every claim to bind, and fills the new volumes.
func (c *chaos) catchUp() {
	for _, name := range slices.Sorted(maps.Keys(c.pending)) {
		v := checked{c.AwaitBound(name), c.pending[name]}
		if v.sum == "" {
			assertEmpty(c.t, c.Release, v.pv)
			data := fmt.Appendf(nil, "%s %x", name, c.random.Uint64())
			v.sum = fmt.Sprintf("%x", sha256.Sum256(data))
			rig.Check(c.t, os.WriteFile(c.VolumeDir(v.pv)+"/"+v.sum, data, 0o644))
		}
		c.bound[name] = v
	}
	clear(c.pending)
}

func (c *chaos) assertNothingLostOrLeaked() {
	t := c.t
	rig.CountDown(t, "the deleted claims' PVs to go", func() int { return len(volumesOf(t, c.Release)) - len(c.bound) })
	for _, v := range c.deleted {
		assertEqual(t, "the checksum in the trash", fmt.Sprintf("%x", sha256.Sum256([]byte(readFile(t, trashDirOf(t, c.Release, v.pv)+"/"+v.sum)))), v.sum)
	}
	var pvs []*corev1.PersistentVolume
	for name, v := range c.bound {
		rig.Eventually(t, "the data of "+name, func() error {
			data, err := c.Node.Read(v.pv, v.sum)
			return expect(fmt.Sprintf("%x", sha256.Sum256([]byte(data))) == v.sum, "got %q, %v", data, err)
		})
		pvs = append(pvs, v.pv)
		c.everMade = slices.DeleteFunc(c.everMade, func(made string) bool { return made == v.pv.Name })
	}
	awaitMetric(t, c.server, fmt.Sprint("nfs_provisioner_volumes ", len(pvs)))
	assertUnexported(t, c.Release, c.everMade...)

	c.server.Stop()
	c.Serve(withFlags("-trash-retention=0"))
	assertOnlyThese(t, c.Release, pvs...)
	t.Logf("%d claims in all, of which %d are left", c.serial, len(pvs))
}
