package serve

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/version"
)

// kubeQPS is high enough to list 15,000 pods in seconds, although the pages are small.
const kubeQPS = 25

// Cluster says how the provider gets its view of the cluster.
type Cluster struct {
	Watch bool
	// Kubeconfig is a path. If empty, the Pod's service account is used, and
	// never $KUBECONFIG or ~/.kube/config, which may well name another cluster.
	Kubeconfig string
}

// Check returns what is wrong with the kubeconfig. It sends no request.
func (c Cluster) Check() error {
	if !c.Watch || c.Kubeconfig == "" {
		return nil
	}
	_, err := KubeconfigClient(c.Kubeconfig)
	return err
}

// client returns nil, and says why, if there is to be no view.
func (c Cluster) client(log klog.Logger, getenv func(string) string) (*kubeapi.Client, error) {
	if c.Watch && c.Kubeconfig != "" {
		return KubeconfigClient(c.Kubeconfig)
	}
	client, err := c.podClient(getenv)
	if err != nil {
		log.Info("Running without a view of the cluster, so the health and the pods of Nodes are unknown",
			"reason", err.Error())
	}
	return client, nil
}

func (c Cluster) podClient(getenv func(string) string) (*kubeapi.Client, error) {
	if !c.Watch {
		return nil, errors.New("--watch-cluster=false")
	}
	if getenv("KUBERNETES_SERVICE_HOST") == "" {
		return nil, errors.New("this is no Pod, and there is no --kubeconfig")
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("the Pod's service account cannot be used: %w", err)
	}
	return newClient(config)
}

// KubeconfigClient returns a client for the current context of one file. It sends no request.
func KubeconfigClient(path string) (_ *kubeapi.Client, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("--kubeconfig: %w", err)
		}
	}()
	// clientcmd's shorter ways turn to the Pod's service account if the file is empty.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("%s has no current context with a cluster", path)
	}
	if err != nil {
		return nil, err
	}
	return newClient(config)
}

func newClient(config *rest.Config) (*kubeapi.Client, error) {
	config.UserAgent = "hetzner-autoscaler/" + version.String()
	config.ContentType = runtime.ContentTypeProtobuf
	config.QPS, config.Burst = kubeQPS, kubeQPS
	return kubeapi.New(config)
}
