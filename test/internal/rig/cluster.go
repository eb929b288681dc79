package rig

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	apiHost         = "10.244.0.1"
	apiPort         = "6443"
	apiCertificate  = workDir + "/pki/apiserver.crt"
	adminKubeconfig = workDir + "/admin.kubeconfig"
)

// Cluster is a dual-stack control plane with RBAC and Pod Security, and without nodes.
type Cluster struct {
	// Client has every right.
	Client kubernetes.Interface

	serial atomic.Int32
}

// next returns a number that no other name or address of the cluster has.
func (c *Cluster) next() int { return int(c.serial.Add(1)) }

func startCluster() (*Cluster, error) {
	if err := setUpBridge(); err != nil {
		return nil, fmt.Errorf("the kernel must have bridges, veth and IPv6: %w", err)
	}
	adminToken := rand.Text()
	if err := errors.Join(writeCredentials(adminToken), writeKubeconfig(adminKubeconfig, adminToken)); err != nil {
		return nil, err
	}
	if err := startDaemon("etcd", "--data-dir=etcd", "--listen-client-urls=http://127.0.0.1:2379",
		"--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380"); err != nil {
		return nil, err
	}
	if err := startDaemon("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=pki",
		"--bind-address="+apiHost, "--advertise-address="+apiHost, "--secure-port="+apiPort, "--endpoint-reconciler-type=none",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--allow-privileged",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--service-account-issuer=https://rig", "--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
		"--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112"); err != nil {
		return nil, err
	}
	c := &Cluster{}
	if err := awaitDaemon("kube-apiserver", c.connect); err != nil {
		return nil, err
	}
	if err := startDaemon("kube-controller-manager", "--kubeconfig="+adminKubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=5000", "--kube-api-burst=10000", "--flex-volume-plugin-dir=flex", "--controllers="+strings.Join([]string{
			"persistentvolume-binder-controller", "persistentvolume-protection-controller", "persistentvolumeclaim-protection-controller",
			"statefulset-controller", "serviceaccount-controller",
		}, ",")); err != nil {
		return nil, err
	}
	return c, awaitDaemon("kube-controller-manager", func() error {
		_, err := c.Client.CoreV1().ServiceAccounts("default").Get(context.Background(), "default", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) connect() error {
	config, err := clientcmd.BuildConfigFromFlags("", adminKubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	if c.Client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(context.Background()).Error()
}

func startDaemon(name string, args ...string) error {
	log, err := os.Create(name + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(context.Background(), name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(os.Environ(), "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH)
	return cmd.Start()
}

func awaitDaemon(name string, ready func() error) error {
	if err := poll(ready); err != nil {
		log, _ := os.ReadFile(name + ".log")
		return fmt.Errorf("%s did not start: %w\n%s", name, err, log[max(0, len(log)-4096):])
	}
	return nil
}

func writeCredentials(adminToken string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return errors.Join(err,
		os.WriteFile("sa.key", pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600),
		os.WriteFile("tokens.csv", []byte(adminToken+",admin,admin,system:masters\n"), 0o600))
}

func writeKubeconfig(path, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"rig": {Server: "https://" + apiHost + ":" + apiPort, CertificateAuthority: apiCertificate}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"rig": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"rig": {Cluster: "rig", AuthInfo: "rig"}},
		CurrentContext: "rig",
	}, path)
}

// TempDir returns a new directory, which lasts as long as the sandbox.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp(workDir, "dir")
	Check(t, err)
	return dir
}
