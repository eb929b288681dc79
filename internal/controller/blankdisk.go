package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
)

const blankDiskRetry = time.Second

// CheckBlankDisk returns nil once the API server has shown that no PV expects this server to have
// another disk. Answering from the wrong disk would turn waiting mounts into stale ones.
//
// opts needs no Volumes, and no DiskID if the disk has none.
func CheckBlankDisk(ctx context.Context, opts Options) error {
	events := newReporter(opts)
	defer events.queue.ShutDown()
	warn := func(reason string, err error) {
		n := notice{kind: corev1.EventTypeWarning, reason: reason, message: err.Error()}
		_ = events.send(ctx, n, tally{count: 1, first: time.Now(), last: time.Now()}) // it is in the log too
	}

	var names []string
	var lastFailure string
	err := wait.PollUntilContextCancel(ctx, blankDiskRetry, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, taskTimeout)
		defer cancel()
		var err error
		names, err = listPVs(ctx, opts.Client, func(pv *corev1.PersistentVolume) bool {
			return namesServer(pv, opts.Address.Choice) && (opts.DiskID == "" || pv.Annotations[annotationDiskID] != opts.DiskID)
		})
		if failure := apiFailure(err); err != nil && failure.Error() != lastFailure {
			lastFailure = failure.Error()
			klog.ErrorS(err, "The disk is blank, so it is not served until the API server shows that no PV needs another", "cause", failure)
			if lacksPermission(err) {
				warn(reasonPermissionMissing, failure)
			}
		}
		return err == nil, nil
	})
	if err != nil || len(names) == 0 {
		return err
	}
	err = fmt.Errorf("the disk is blank, but PVs name this server (%d in all, such as %s), so it is not served. Mount the disk that has their data "+
		"(chart: persistence.existingClaim). If that data is gone for good, start once with -accept-blank-disk (chart: acceptBlankDisk)",
		len(names), slices.Min(names))
	warn(reasonBlankDisk, err)
	return err
}

// namesServer reports whether nodes would come to this server for the PV.
func namesServer(pv *corev1.PersistentVolume, choice address.Choice) bool {
	if pv.Spec.NFS == nil {
		return false
	}
	if server, ok := pv.Annotations[annotationServer]; ok && server == choice.ServerName() {
		return true
	}
	host, err := address.ParseHost(pv.Spec.NFS.Server)
	return err == nil && host == choice.Host
}
