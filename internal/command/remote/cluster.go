// Package remote reaches a cluster as kubectl does, and finds and asks the provider that leads in it.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/version"
)

// requestTimeout keeps a cluster that is away from holding a command up. It also ends each watch, which an
// informer then resumes.
const requestTimeout = 15 * time.Second

// ErrNoKubeconfig is Connect's error if no flag names a cluster, and kubectl would find none either.
var ErrNoKubeconfig = errors.New("there is no kubeconfig")

// Target is kubectl's flags. Each may be empty.
type Target struct {
	Kubeconfig, Context, Namespace string
	// Pod is the one to ask, whether or not it leads.
	Pod string
}

// IsGiven reports whether a person has asked for a cluster.
func (t Target) IsGiven() bool { return t != Target{} }

// Cluster is the cluster of one context.
type Cluster struct {
	// Target has the context's name, also if that was not given.
	Target
	Client *kubeapi.Client

	config *rest.Config
	// ownNamespace is the context's, and may be empty.
	ownNamespace string
}

// Connect reads --kubeconfig, or else the files of $KUBECONFIG, or else ~/.kube/config. It sends no request.
func Connect(target Target, getenv func(string) string) (*Cluster, error) {
	// clientcmd's own rules read the process's variables, and turn to a Pod's service account.
	rules := clientcmd.ClientConfigLoadingRules{
		ExplicitPath: target.Kubeconfig,
		Precedence:   filepath.SplitList(getenv(clientcmd.RecommendedConfigPathEnvVar)),
	}
	if home := cmp.Or(getenv("HOME"), getenv("USERPROFILE")); len(rules.Precedence) == 0 && home != "" {
		rules.Precedence = []string{filepath.Join(home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)}
	}
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	c := &Cluster{Target: target}
	c.Context = cmp.Or(target.Context, file.CurrentContext)
	chosen := file.Contexts[c.Context]
	switch {
	case c.Context == "" && !target.IsGiven():
		return nil, ErrNoKubeconfig
	case c.Context == "":
		return nil, errors.New("no kubeconfig has a current context; give --kubeconfig or --context")
	case chosen == nil:
		return nil, fmt.Errorf("the kubeconfig has no context %q; kubectl config get-contexts lists them", c.Context)
	}
	c.ownNamespace = chosen.Namespace
	c.config, err = clientcmd.NewNonInteractiveClientConfig(*file, c.Context, &clientcmd.ConfigOverrides{}, &rules).
		ClientConfig()
	if err != nil {
		return nil, c.blame(err)
	}
	c.config.UserAgent, c.config.Timeout, c.config.QPS = "hetzner-autoscaler/"+version.String(), requestTimeout, -1
	c.Client, err = kubeapi.New(c.config)
	return c, c.blame(err)
}

// blame names the context in an error, since it may be another than the person has in mind.
func (c *Cluster) blame(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("context %s: %w", c.Context, err)
}
