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
	apiCertificate  = workDir + "/pki/apiserver.crt"
	adminKubeconfig = workDir + "/admin.kubeconfig"
	// Each cluster has three ports: the API server's, and etcd's two.
	firstPort       = 6443
	portsPerCluster = 3
)

// Cluster is a dual-stack control plane with RBAC and Pod Security, and without nodes.
type Cluster struct {
	// Client has every right.
	Client kubernetes.Interface
	// Only a test that has the cluster to itself may disturb these.
	APIServer, ControllerManager *Daemon

	*shared
	etcd       *Daemon
	port       int
	kubeconfig string
}

// shared is what all clusters of a sandbox have in common.
type shared struct {
	adminToken string
	serial     atomic.Int32
}

// next returns a number that no other name or address of the sandbox has.
func (s *shared) next() int { return int(s.serial.Add(1)) }

func startFirstCluster() (*Cluster, error) {
	if err := setUpBridge(); err != nil {
		return nil, fmt.Errorf("the kernel must have bridges, veth and IPv6: %w", err)
	}
	c := &Cluster{shared: &shared{adminToken: rand.Text()}, port: firstPort, kubeconfig: adminKubeconfig}
	if err := writeCredentials(c.adminToken); err != nil {
		return nil, err
	}
	return c, c.start(workDir)
}

// NewCluster starts another control plane, on a fresh etcd, that lasts as long as t.
func (c *Cluster) NewCluster(t T) *Cluster {
	t.Helper()
	dir := TempDir(t)
	other := &Cluster{shared: c.shared, port: firstPort + portsPerCluster*c.next(), kubeconfig: dir + "/kubeconfig"}
	err := other.start(dir)
	t.Cleanup(func() {
		for _, daemon := range []*Daemon{other.ControllerManager, other.APIServer, other.etcd} {
			daemon.Kill()
		}
		Check(t, os.RemoveAll(dir))
	})
	Check(t, err)
	return other
}

func (c *Cluster) start(dir string) error {
	etcdURL := fmt.Sprint("http://127.0.0.1:", c.port+1)
	c.etcd = newDaemon(dir, func() error { return nil }, "etcd", "--data-dir="+dir+"/etcd", "--listen-client-urls="+etcdURL,
		"--advertise-client-urls="+etcdURL, fmt.Sprint("--listen-peer-urls=http://127.0.0.1:", c.port+2))
	c.APIServer = newDaemon(dir, c.checkAPIServer, "kube-apiserver", "--etcd-servers="+etcdURL, "--cert-dir=pki",
		"--bind-address="+apiHost, "--advertise-address="+apiHost, fmt.Sprint("--secure-port=", c.port), "--endpoint-reconciler-type=none",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--allow-privileged",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--service-account-issuer=https://rig", "--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
		"--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112")
	c.ControllerManager = newDaemon(dir, c.checkControllerManager, "kube-controller-manager", "--kubeconfig="+c.kubeconfig,
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=5000", "--kube-api-burst=10000", "--flex-volume-plugin-dir=flex",
		"--controllers="+strings.Join([]string{
			"persistentvolume-binder-controller", "persistentvolume-protection-controller", "persistentvolumeclaim-protection-controller",
			"persistentvolume-expander-controller", "statefulset-controller", "serviceaccount-controller",
		}, ","))

	err := c.writeKubeconfig(c.kubeconfig, c.adminToken)
	for _, daemon := range []*Daemon{c.etcd, c.APIServer, c.ControllerManager} {
		if err == nil {
			err = daemon.Start()
		}
	}
	return err
}

func (c *Cluster) checkAPIServer() error {
	if c.Client == nil { // it needs the certificate that the first API server makes
		if err := c.connect(); err != nil {
			return err
		}
	}
	return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(context.Background()).Error()
}

func (c *Cluster) checkControllerManager() error {
	_, err := c.Client.CoreV1().ServiceAccounts("default").Get(context.Background(), "default", metav1.GetOptions{})
	return err
}

func (c *Cluster) connect() error {
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	if err == nil {
		c.Client = client
	}
	return err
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

func (c *Cluster) writeKubeconfig(path, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"rig": {Server: fmt.Sprint("https://", apiHost, ":", c.port), CertificateAuthority: apiCertificate}},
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
