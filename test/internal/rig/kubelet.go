package rig

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ContainerFor does the kubelet's part: it turns a pod of the release into a container, with the
// pod's arguments, environment, capabilities, mounts and service account, and nothing more.
func (r *Release) ContainerFor(pod *corev1.Pod) *Container {
	r.t.Helper()
	spec := pod.Spec.Containers[0]
	c := &Container{Host: r.Pod, Env: r.environment(pod), Mounts: map[string]Mount{
		"/etc/resolv.conf": {Source: r.resolvConfFor(pod), ReadOnly: true},
		"/etc/hosts":       {Source: WriteTemp(r.t, "127.0.0.1 localhost\n"), ReadOnly: true},
	}}
	if pod.Spec.HostNetwork {
		c.Host = r.Node.Host
	}
	c.Command = []string{"nfs-provisioner"}
	for _, arg := range spec.Args {
		for name, value := range c.Env {
			arg = strings.ReplaceAll(arg, "$("+name+")", value)
		}
		c.Command = append(c.Command, arg)
	}
	security := spec.SecurityContext
	c.Privileged, c.ReadOnlyRoot = isTrue(security.Privileged), isTrue(security.ReadOnlyRootFilesystem)
	for _, capability := range security.Capabilities.Add {
		c.Capabilities = append(c.Capabilities, string(capability))
	}
	for _, mount := range spec.VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if volume.Name == mount.Name {
				c.Mounts[mount.MountPath] = Mount{Source: r.sourceOf(volume, pod), ReadOnly: mount.ReadOnly}
			}
		}
	}
	return c
}

func (r *Release) environment(pod *corev1.Pod) map[string]string {
	env := map[string]string{"KUBERNETES_SERVICE_HOST": apiHost, "KUBERNETES_SERVICE_PORT": strconv.Itoa(r.port)}
	if isTrue(pod.Spec.EnableServiceLinks) {
		for _, service := range r.Services() {
			env[strings.ToUpper(strings.ReplaceAll(service.Name, "-", "_"))+"_SERVICE_HOST"] = service.Spec.ClusterIP
		}
	}
	fields := map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "status.podIP": r.Pod.IPv4.String()}
	for _, variable := range pod.Spec.Containers[0].Env {
		env[variable.Name] = variable.Value
		if variable.ValueFrom != nil {
			env[variable.Name] = fields[variable.ValueFrom.FieldRef.FieldPath]
		}
	}
	return env
}

func (r *Release) resolvConfFor(pod *corev1.Pod) string {
	if pod.Spec.DNSPolicy == corev1.DNSDefault {
		return r.Node.ResolvConf
	}
	return WriteTemp(r.t, "search "+pod.Namespace+".svc.cluster.local svc.cluster.local cluster.local\nnameserver 10.96.0.10\noptions ndots:5\n")
}

func (r *Release) sourceOf(volume corev1.Volume, pod *corev1.Pod) string {
	r.t.Helper()
	switch {
	case volume.PersistentVolumeClaim != nil:
		return r.DiskDir()
	case volume.EmptyDir != nil && volume.EmptyDir.Medium == corev1.StorageMediumMemory:
		return ""
	case volume.HostPath != nil && volume.HostPath.Path == "/etc/hosts":
		return r.Node.HostsFile
	case volume.HostPath != nil && volume.HostPath.Path == "/etc/resolv.conf":
		return r.Node.ResolvConf
	case volume.Projected != nil:
		dir := TempDir(r.t)
		Check(r.t, os.WriteFile(filepath.Join(dir, "token"), []byte(r.token(pod.Spec.ServiceAccountName)), 0o600))
		Run(r.t, "cp", apiCertificate, filepath.Join(dir, "ca.crt"))
		return dir
	}
	r.t.Fatalf("the rig cannot mount volume %s", volume.Name)
	return ""
}

func (r *Release) token(serviceAccount string) string {
	r.t.Helper()
	request, err := r.Client.CoreV1().ServiceAccounts(r.Namespace).
		CreateToken(r.t.Context(), serviceAccount, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	Check(r.t, err)
	return request.Status.Token
}

// MoveOutsideCluster makes the container reach the API server by -kubeconfig alone, with the same rights.
func (r *Release) MoveOutsideCluster(c *Container) {
	r.t.Helper()
	kubeconfig := filepath.Join(TempDir(r.t), "kubeconfig")
	Check(r.t, r.writeKubeconfig(kubeconfig, r.token(r.Name)))
	c.Env = map[string]string{}
	c.Mounts["/kubeconfig"] = Mount{Source: kubeconfig}
	c.Mounts[apiCertificate] = Mount{Source: apiCertificate}
	delete(c.Mounts, "/var/run/secrets/kubernetes.io/serviceaccount")
	c.Command = append(c.Command, "-kubeconfig=/kubeconfig")
}

// WriteTemp returns the path of a new file that holds text.
func WriteTemp(t T, text string) string {
	t.Helper()
	path := filepath.Join(TempDir(t), "file")
	Check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func isTrue(flag *bool) bool { return flag != nil && *flag }
