package controller

import (
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

func TestEveryEventIsSentOnceBeforeAnExit(t *testing.T) {
	const claims = 20
	api, calls := fake.NewClientset(), 0
	api.PrependReactor("create", "events", func(clienttesting.Action) (bool, runtime.Object, error) {
		calls++
		return calls <= 3, nil, errors.New("the API server is down")
	})
	events := newReporter(Options{Client: api})
	go events.run(t.Context())
	for i := range 2 * claims {
		events.postWarning(claimSubject(volume.Claim{Namespace: "apps", Name: fmt.Sprint("data-", i/2)}), reasonVolumeKept, "text")
	}
	events.flush(t.Context())

	sent, err := api.CoreV1().Events("apps").List(t.Context(), metav1.ListOptions{})
	check(t, err)
	if len(sent.Items) != claims {
		t.Fatalf("%d events were sent", len(sent.Items))
	}
}
