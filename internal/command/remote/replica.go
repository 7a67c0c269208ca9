package remote

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
)

// replica is a Pod, as its spec tells of it. It need not have both containers: either may be in another Pod.
type replica struct {
	*corev1.Pod
	autoscaler, serve words
	// statusAddress is that of a provider that is compiled in.
	statusAddress string
}

// words are a container's command line.
type words []string

func replicaOf(pod *corev1.Pod) replica {
	r := replica{Pod: pod, statusAddress: config.DefaultStatusAddress}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		switch line := words(slices.Concat(container.Command, container.Args)); {
		case line.isServe():
			r.serve = line
		case line.isAutoscaler():
			r.autoscaler = line
			env := lo.KeyBy(container.Env, func(v corev1.EnvVar) string { return v.Name })
			r.statusAddress = config.StatusAddress(func(name string) string { return env[name].Value })
		}
	}
	return r
}

// isServe goes by the two flags of which serve needs one.
func (w words) isServe() bool {
	has := func(flag string) bool {
		return slices.ContainsFunc(w, func(word string) bool { return strings.HasPrefix(word+"=", flag+"=") })
	}
	return slices.Contains(w, "serve") && (has("--insecure") || has("--tls-client-ca"))
}

// isAutoscaler knows a build with the provider by its name too, as that needs no --cloud-provider.
func (w words) isAutoscaler() bool {
	provider := w.flag("cloud-provider", "")
	return provider == "hetzner" || provider == "externalgrpc" ||
		provider == "" && len(w) > 0 && path.Base(w[0]) == "cluster-autoscaler"
}

// parse ignores words that do not parse. They are another program's, or those of a container that has not started.
func (w words) parse(flags *pflag.FlagSet) {
	_ = contract.ParseFlags(flags, w)
}

func (w words) flag(name, unset string) string {
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	value := flags.String(name, unset, "")
	w.parse(flags)
	return *value
}

func (r replica) String() string { return r.Namespace + "/" + r.Name }

func (r replica) hasProvider() bool {
	return r.serve != nil || r.autoscaler != nil && r.autoscaler.flag("cloud-provider", "") != "externalgrpc"
}

// lease names the Lease that its autoscaler competes for.
func (r replica) lease() (namespace, name string) {
	return r.autoscaler.flag("namespace", metav1.NamespaceSystem),
		r.autoscaler.flag("leader-elect-resource-name", "cluster-autoscaler")
}

// hostname is its autoscaler's name in the election.
func (r replica) hostname() string {
	if r.Spec.HostNetwork {
		return r.Spec.NodeName
	}
	return cmp.Or(r.Spec.Hostname, r.Name)
}

// statusPort returns the port on which its provider serves the status.
func (r replica) statusPort() (string, error) {
	address := r.statusAddress
	if r.serve != nil {
		address = r.serve.flag("metrics-address", config.DefaultStatusAddress)
	}
	if address == "" {
		return "", fmt.Errorf("it serves no status, as %s is %s", config.EnvStatusAddress, config.StatusOff)
	}
	_, port, err := net.SplitHostPort(address)
	return port, err
}
