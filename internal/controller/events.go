package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

const (
	// eventPause is the least time between two sends of one text for one object.
	eventPause = 5 * time.Minute
	// eventLife is how long the API server keeps an event by default.
	eventLife    = time.Hour
	eventWorkers = 4
	// flushTimeout is how long an exit waits for its last events.
	flushTimeout = 5 * time.Second
	// maxEventPrefix leaves room for the hash in an event's name.
	maxEventPrefix = 200
)

// subject is what an event is about. The zero subject is the server's own pod.
type subject struct {
	kind, namespace, name string
	uid                   types.UID
}

func claimSubject(claim volume.Claim) subject {
	return subject{"PersistentVolumeClaim", claim.Namespace, claim.Name, types.UID(claim.UID)}
}

func pvSubject(pv *corev1.PersistentVolume) subject {
	return subject{"PersistentVolume", "", pv.Name, pv.UID}
}

type notice struct {
	about                 subject
	kind, reason, message string
}

type tally struct {
	count               int32
	first, last, queued time.Time
}

// reporter sends events. client-go's recorder drops those past a queue of 1,000, gives up in a long
// outage, and holds back a new cause of failure after many tries with the old one.
type reporter struct {
	client    kubernetes.Interface
	component string
	pod       types.NamespacedName
	queue     workqueue.TypedRateLimitingInterface[notice]

	mu      sync.Mutex
	tallies *cache.Expiring
	unsent  map[notice]bool
}

func newReporter(opts Options) *reporter {
	return &reporter{
		client: opts.Client, component: opts.Provisioner,
		pod:     types.NamespacedName{Namespace: opts.Address.PodNamespace, Name: opts.Address.PodName},
		queue:   workqueue.NewTypedRateLimitingQueue(retryLimiter[notice]()),
		tallies: cache.NewExpiring(),
		unsent:  map[notice]bool{},
	}
}

// warn sends a Warning event, and logs it too.
func (r *reporter) warn(about subject, reason, message string) {
	if r.post(notice{about, corev1.EventTypeWarning, reason, message}) {
		klog.Warningf("%q object=%q message=%q", reason, klog.KRef(about.namespace, cmp.Or(about.name, r.pod.Name)), message)
	}
}

// inform sends a Normal event, and logs it too.
func (r *reporter) inform(about subject, reason, message string) {
	if r.post(notice{about, corev1.EventTypeNormal, reason, message}) {
		klog.InfoS(reason, "object", klog.KRef(about.namespace, about.name), "message", message)
	}
}

// postWarning is warn for what the caller logs itself.
func (r *reporter) postWarning(about subject, reason, message string) {
	r.post(notice{about, corev1.EventTypeWarning, reason, message})
}

// post counts n, and reports whether it is due to be sent.
func (r *reporter) post(n notice) (due bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	t, seen := r.tallyOf(n)
	if !seen {
		t.first = now
	}
	t.count, t.last = t.count+1, now
	if due = now.Sub(t.queued) >= eventPause; due {
		t.queued, r.unsent[n] = now, true
		r.queue.Add(n)
	}
	r.tallies.Set(n, t, eventLife)
	return due
}

func (r *reporter) tallyOf(n notice) (tally, bool) {
	stored, _ := r.tallies.Get(n)
	t, ok := stored.(tally)
	return t, ok
}

func (r *reporter) run(ctx context.Context) {
	work(ctx, r.queue, eventWorkers, func(ctx context.Context, n notice) error {
		r.mu.Lock()
		t, current := r.tallyOf(n)
		r.mu.Unlock()
		if current {
			if err := r.send(ctx, n, t); err != nil {
				if r.queue.NumRequeues(n) == 0 && ctx.Err() == nil {
					klog.ErrorS(apiFailure(err), "Cannot send an event yet", "reason", n.reason)
				}
				return err
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.unsent, n)
		return nil
	})
}

// flush waits a while for run to send what has been posted.
func (r *reporter) flush(ctx context.Context) {
	_ = wait.PollUntilContextTimeout(ctx, cachePollInterval, flushTimeout, true, func(context.Context) (bool, error) { // the log has the rest
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.unsent) == 0, nil
	})
}

func (r *reporter) send(ctx context.Context, n notice, t tally) error {
	about := n.about
	if about == (subject{}) {
		var err error
		if about, err = r.podSubject(ctx); err != nil || about == (subject{}) {
			return err
		}
	}
	event := r.newEvent(about, n, t)
	events := r.client.CoreV1().Events(event.Namespace)
	_, err := events.Create(ctx, event, metav1.CreateOptions{})
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		if n.about != (subject{}) && n.kind == corev1.EventTypeWarning {
			r.postWarning(subject{}, n.reason, fmt.Sprintf("%s %s/%s: %s", about.kind, about.namespace, about.name, n.message))
		}
		return nil
	}
	if apierrors.IsAlreadyExists(err) {
		patch := fmt.Appendf(nil, `{"count": %d, "lastTimestamp": %q}`, t.count, t.last.UTC().Format(time.RFC3339))
		_, err = events.Patch(ctx, event.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// podSubject returns the zero subject if there is no pod.
func (r *reporter) podSubject(ctx context.Context) (subject, error) {
	if r.pod.Namespace == "" || r.pod.Name == "" {
		return subject{}, nil
	}
	about := subject{kind: "Pod", namespace: r.pod.Namespace, name: r.pod.Name}
	switch pod, err := r.client.CoreV1().Pods(r.pod.Namespace).Get(ctx, r.pod.Name, metav1.GetOptions{}); {
	case err == nil:
		about.uid = pod.UID
	case apierrors.IsNotFound(err):
		return subject{}, nil
	case !apierrors.IsForbidden(err):
		return subject{}, err
	}
	return about, nil
}

// newEvent names the event by its content, so that a repeat finds it again, also after a restart.
func (r *reporter) newEvent(about subject, n notice, t tally) *corev1.Event {
	hash := sha256.Sum256([]byte(string(about.uid) + n.reason + n.message))
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(about.namespace, metav1.NamespaceDefault),
			Name:      fmt.Sprintf("%s.%x", strings.TrimRight(about.name[:min(len(about.name), maxEventPrefix)], ".-"), hash[:8]),
		},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: about.kind, Namespace: about.namespace, Name: about.name, UID: about.uid},
		Type:           n.kind, Reason: n.reason, Message: n.message, Source: corev1.EventSource{Component: r.component},
		Count: t.count, FirstTimestamp: metav1.NewTime(t.first), LastTimestamp: metav1.NewTime(t.last),
	}
}
