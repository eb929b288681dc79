package main

import (
	"flag"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// apiConfig says how to reach the API server.
type apiConfig struct {
	kubeconfig, master string
	qps                float64
	burst              int
}

func (c *apiConfig) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "a kubeconfig `file`, to run outside a cluster")
	flags.StringVar(&c.master, "master", "", "the API server's `URL`, to run outside a cluster")
	flags.Float64Var(&c.qps, "kube-api-qps", 1000, "most `requests` a second to the API server")
	flags.IntVar(&c.burst, "kube-api-burst", 2000, "most `requests` at once to the API server")
}

func (c *apiConfig) validate() error {
	if !(c.qps > 0) || c.burst < 1 {
		return usagef("-kube-api-qps and -kube-api-burst must be above 0")
	}
	return nil
}

// newClient does not call the API server, which may be down.
func (c *apiConfig) newClient() (kubernetes.Interface, error) {
	var config *rest.Config
	var err error
	if c.kubeconfig == "" && c.master == "" {
		config, err = rest.InClusterConfig()
	} else {
		config, err = clientcmd.BuildConfigFromFlags(c.master, c.kubeconfig)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot find the API server: %w; outside a cluster, give a valid -kubeconfig", err)
	}
	config.QPS, config.Burst = float32(c.qps), c.burst
	config.ContentType = runtime.ContentTypeProtobuf
	config.UserAgent = "nfs-provisioner/" + version
	return kubernetes.NewForConfig(config)
}
