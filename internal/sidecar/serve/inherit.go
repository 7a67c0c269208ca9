package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
)

// InheritFlag names the Pod whose autoscaler container has the provider's settings. An installer writes pools and
// join tokens there at each of its runs, so a copy in the sidecar's container would go out of date.
const InheritFlag = "inherit-from-pod"

const (
	podReadTimeout = 30 * time.Second
	addAgain       = "add the sidecar again, as docs/migrating.md describes"
)

// Inherit reads the Pod namespace/name, and gives the provider the settings of the autoscaler in it.
// Once is enough: a running Pod's flags and variables never change.
func (o *Options) Inherit(ctx context.Context, namespacedName string) error {
	namespace, name, ok := strings.Cut(namespacedName, "/")
	if !ok {
		return fmt.Errorf("%q names no Pod; write it as <namespace>/<name>", namespacedName)
	}
	client, err := o.Cluster.client(klog.FromContext(ctx), o.Provider.Getenv)
	if client == nil {
		return cmp.Or(err, errors.New("the cluster cannot be read; run in that Pod, and leave --watch-cluster on"))
	}
	ctx, cancel := context.WithTimeout(ctx, podReadTimeout)
	defer cancel()
	pod, err := client.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return inherit(&o.Provider, pod.Spec)
}

func inherit(provider *hetzner.Options, pod corev1.PodSpec) error {
	autoscaler, ok := containerWith("cloud-provider", pod.Containers)
	if !ok {
		return errors.New("no container of the Pod has --cloud-provider; name the autoscaler's Pod")
	}
	sidecar, _ := containerWith(InheritFlag, pod.InitContainers)
	getenv, err := inheritVariables(autoscaler, sidecar, provider.Getenv)
	if err != nil {
		return err
	}

	flags := pflag.NewFlagSet(autoscaler.Name, pflag.ContinueOnError)
	cloudProvider := flags.String("cloud-provider", "", "")
	nodes := flags.StringArray("nodes", nil, "")
	AddAutoscalerFlags(flags, provider)
	var words []string
	for _, word := range slices.Concat(autoscaler.Command, autoscaler.Args) {
		words = append(words, expand(word, getenv))
	}
	if err := contract.ParseFlags(flags, words); err != nil {
		return fmt.Errorf("container %s: %w", autoscaler.Name, err)
	}
	// A sidecar that does not start holds up the whole Pod, so upstream's provider cannot come back unnoticed.
	if *cloudProvider != "externalgrpc" {
		return fmt.Errorf("container %s has --cloud-provider=%s, and would never call the sidecar; %s",
			autoscaler.Name, *cloudProvider, addAgain)
	}

	provider.Getenv = getenv
	provider.NodeGroupSpecs = slices.Concat(provider.NodeGroupSpecs, *nodes)
	return nil
}

func containerWith(flag string, containers []corev1.Container) (corev1.Container, bool) {
	isFlag := func(word string) bool { return strings.HasPrefix(strings.ReplaceAll(word, "_", "-"), "--"+flag) }
	return lo.Find(containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(slices.Concat(c.Command, c.Args), isFlag)
	})
}

// inheritVariables lays the autoscaler's variables over the sidecar's. One of ours that the sidecar's container
// lists stays as it is, even if empty: that is how a user corrects what an installer writes.
func inheritVariables(autoscaler, sidecar corev1.Container, own func(string) string) (func(string) string, error) {
	inherited := map[string]string{}
	getenv := func(name string) string {
		if value, ok := inherited[name]; ok {
			return value
		}
		return own(name)
	}
	for _, variable := range autoscaler.Env {
		ours := strings.HasPrefix(variable.Name, "HCLOUD_")
		listed := slices.ContainsFunc(sidecar.Env, func(v corev1.EnvVar) bool { return v.Name == variable.Name })
		switch {
		case ours && listed:
		case variable.ValueFrom == nil:
			inherited[variable.Name] = expand(variable.Value, getenv)
		case ours: // Only the kubelet may read the Secret behind it.
			return nil, fmt.Errorf("container %s takes %s from a source that the sidecar lacks; %s",
				autoscaler.Name, variable.Name, addAgain)
		}
	}
	return getenv, nil
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand reads $(NAME) and $$ as the kubelet does.
func expand(text string, getenv func(string) string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$$" {
			return "$"
		}
		return cmp.Or(getenv(strings.Trim(found, "$()")), found)
	})
}
