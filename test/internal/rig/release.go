package rig

import (
	"errors"
	"fmt"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ChartDir is the chart in the checkout.
const ChartDir = RepoDir + "/deploy/helm"

// Release is the chart, installed in a namespace of its own, with a network for its pod and one node.
type Release struct {
	*Cluster
	// Name is that of the Helm release, and of its Service, StatefulSet and service account.
	Name, Namespace, Class string
	Pod                    *Host
	Node                   *Node
	// Disk is the directory that the pod's claim gives. Unless set, it is a new ext4 file system.
	Disk string

	t T
}

// NewRelease makes the namespace, at a Pod Security level, but installs nothing yet.
func (c *Cluster) NewRelease(t T, podSecurity string) *Release {
	t.Helper()
	serial := c.next()
	r := &Release{
		Cluster: c, t: t, Pod: c.NewHost(t),
		Name: fmt.Sprintf("nfs-server-provisioner-%d", serial), Namespace: fmt.Sprintf("storage-%d", serial), Class: fmt.Sprintf("nfs-%d", serial),
	}
	r.Node = r.NewNode()
	r.createNamespace(podSecurity)
	return r
}

func (r *Release) createNamespace(podSecurity string) {
	r.t.Helper()
	_, err := r.Client.CoreV1().Namespaces().Create(r.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: r.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": podSecurity},
	}}, metav1.CreateOptions{})
	Check(r.t, err)
}

// MoveTo installs the release in another cluster, with the same names and the same disk.
func (r *Release) MoveTo(c *Cluster, values ...string) {
	r.t.Helper()
	r.Cluster = c
	r.createNamespace("privileged")
	r.Upgrade(values...)
}

// InNewNamespace returns the release as users see it whose claims are in another namespace.
func (r *Release) InNewNamespace() *Release {
	r.t.Helper()
	other := *r
	other.Namespace = fmt.Sprint("apps-", r.next())
	other.createNamespace("restricted")
	return &other
}

// Install installs the chart as the README says, with values in the form of `helm --set`.
func (c *Cluster) Install(t T, values ...string) *Release {
	t.Helper()
	r := c.NewRelease(t, "privileged")
	r.Upgrade(values...)
	return r
}

// Upgrade installs or upgrades the release. Values that are not given return to their defaults.
func (r *Release) Upgrade(values ...string) {
	r.t.Helper()
	args := []string{"upgrade", "--install", r.Name, ChartDir, "--set", "storageClass.name=" + r.Class}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	r.Helm(args...)
}

// Helm runs helm in the release's namespace.
func (r *Release) Helm(args ...string) string {
	r.t.Helper()
	return Run(r.t, append([]string{"helm", "--kubeconfig", r.kubeconfig, "--namespace", r.Namespace}, args...)...)
}

// Kubectl runs kubectl in the release's namespace.
func (r *Release) Kubectl(args ...string) string {
	r.t.Helper()
	return Run(r.t, append([]string{"kubectl", "--kubeconfig", r.kubeconfig, "--namespace", r.Namespace}, args...)...)
}

// Provisioner returns the name that the release's classes use.
func (r *Release) Provisioner() string { return "cluster.local/" + r.Name }

// DiskDir returns r.Disk, making the default one on first use.
func (r *Release) DiskDir() string {
	r.t.Helper()
	if r.Disk == "" {
		r.Disk = NewDisk(r.t, "ext4").Dir
	}
	return r.Disk
}

// VolumeDir returns the place of a PV's data on the disk.
func (r *Release) VolumeDir(pv *corev1.PersistentVolume) string {
	return filepath.Join(r.Disk, filepath.Base(pv.Spec.NFS.Path))
}

// ServerPod waits for Kubernetes to create the pod of the StatefulSet's current revision.
func (r *Release) ServerPod() (pod *corev1.Pod) {
	r.t.Helper()
	Eventually(r.t, "the server's pod", func() error {
		set, err := r.Client.AppsV1().StatefulSets(r.Namespace).Get(r.t.Context(), r.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if pod, err = r.Client.CoreV1().Pods(r.Namespace).Get(r.t.Context(), r.Name+"-0", metav1.GetOptions{}); err != nil {
			return err
		}
		if set.Status.ObservedGeneration != set.Generation || pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision {
			return errors.New("it is of an older revision")
		}
		return nil
	})
	return pod
}

// Start runs the server's pod, after any changes to its container.
func (r *Release) Start(changes ...func(*Container)) *Process {
	r.t.Helper()
	c := r.ContainerFor(r.ServerPod())
	for _, change := range changes {
		change(c)
	}
	return c.Start(r.t)
}

// Serve is Start, and waits until the server is ready.
func (r *Release) Serve(changes ...func(*Container)) *Process {
	r.t.Helper()
	return r.Start(changes...).AwaitReady()
}

// Service returns the release's main Service.
func (r *Release) Service() *corev1.Service {
	r.t.Helper()
	service, err := r.Client.CoreV1().Services(r.Namespace).Get(r.t.Context(), r.Name, metav1.GetOptions{})
	Check(r.t, err)
	return service
}

// Services returns all Services of the release's namespace.
func (r *Release) Services() []corev1.Service {
	r.t.Helper()
	list, err := r.Client.CoreV1().Services(r.Namespace).List(r.t.Context(), metav1.ListOptions{})
	Check(r.t, err)
	return list.Items
}
