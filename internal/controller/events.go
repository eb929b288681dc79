package controller

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
)

// Reasons of our Warning events.
const (
	reasonProvisioningFailed = "ProvisioningFailed"
	reasonVolumeKept         = "VolumeKept"
	reasonAddressFailed      = "AddressCheckFailed"
	reasonAddressWarning     = "AddressWarning"
	reasonOldAddressLost     = "OldAddressLost"
)

const (
	// One text is sent for one object this often at once, and then every five minutes.
	eventBurst      = 2
	eventsPerSecond = 1.0 / 300
	eventsTracked   = 16384
)

// newRecorder limits repeats by their text. The default limits them by object, which would drop
// a new cause of failure after many tries with the old one.
func newRecorder(ctx context.Context, client kubernetes.Interface, component string) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		BurstSize:    eventBurst,
		QPS:          eventsPerSecond,
		LRUCacheSize: eventsTracked,
		SpamKeyFunc: func(event *corev1.Event) string {
			return strings.Join([]string{string(event.InvolvedObject.UID), event.Reason, event.Message}, "\x00")
		},
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: component})
}
