package serve

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
)

// inheritFrom takes an autoscaler's container as YAML. The sidecar has the token, and has unset the firewall.
func inheritFrom(t *testing.T, autoscaler string) (hetzner.Options, error) {
	var pod corev1.PodSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
initContainers:
  - args: [serve, --inherit-from-pod=kube-system/autoscaler]
    env: [{name: HCLOUD_TOKEN, valueFrom: {}}, {name: HCLOUD_FIREWALL}, {name: MAX, value: "3"}]
containers:
  - {name: logs}
  - `+autoscaler), &pod))
	own := map[string]string{"HCLOUD_TOKEN": "secret", "MAX": "3"}
	provider := hetzner.Options{Getenv: func(name string) string { return own[name] }}
	err := inherit(&provider, pod)
	return provider, err
}

func TestSidecarReadsTheAutoscalersFlagsAsTheAutoscalerDoes(t *testing.T) {
	provider, err := inheritFrom(t, `{
    command: [./cluster-autoscaler, -v=4, --cloud-provider=hetzner, --logtostderr, --nodes, "0:1:cx23:fsn1:edge",
      --expander, random, "--nodes=0:$(MAX):cx23:fsn1:web", --skip_nodes_with_local_storage=false],
    args: [--cloud-provider=externalgrpc, --skip-nodes-with-system-pods=false,
      --startup-taint=cni, --ignore-taint, gpu, --startup-taint-prefix=boot/, --status-taint=full],
    env: [{name: MAX, value: "9"}]}`)
	require.NoError(t, err)
	assert.Equal(t, []string{"0:1:cx23:fsn1:edge", "0:9:cx23:fsn1:web"}, provider.NodeGroupSpecs)
	assert.True(t, provider.Drains.LocalStorage)
	assert.False(t, provider.Drains.CustomControllerPods)
	assert.True(t, provider.Drains.SystemPods)
	assert.Equal(t, contract.TransientTaints{
		Startup: []string{"cni", "gpu"}, StartupPrefixes: []string{"boot/"}, Status: []string{"full"},
	}, provider.TransientTaints)
}

func TestSidecarInheritsTheVariablesThatItDoesNotList(t *testing.T) {
	provider, err := inheritFrom(t, `{args: [--cloud-provider=externalgrpc], env: [
    {name: POD_IP, valueFrom: {}},
    {name: HCLOUD_TOKEN, valueFrom: {}},
    {name: HCLOUD_FIREWALL, value: never-made},
    {name: HCLOUD_NETWORK, value: k8s},
    {name: HCLOUD_CLOUD_INIT, value: "$(HCLOUD_NETWORK) $$(HCLOUD_NETWORK) $(hostname)"}]}`)
	require.NoError(t, err)
	for name, want := range map[string]string{
		"HCLOUD_TOKEN":      "secret",
		"HCLOUD_FIREWALL":   "",
		"HCLOUD_NETWORK":    "k8s",
		"HCLOUD_CLOUD_INIT": "k8s $(HCLOUD_NETWORK) $(hostname)",
	} {
		assert.Equal(t, want, provider.Getenv(name), name)
	}
}

func TestSidecarDoesNotStartBesideAnAutoscalerThatItCannotFollow(t *testing.T) {
	for autoscaler, want := range map[string]string{
		`{name: web}`:                                      "no container of the Pod has --cloud-provider",
		`{args: [--cloud-provider=hetzner]}`:               "would never call the sidecar; add the sidecar again",
		`{args: [--cloud-provider=externalgrpc, --nodes]}`: "flag needs an argument: --nodes",
		`{args: [--cloud-provider], env: [{name: HCLOUD_IMAGE, valueFrom: {}}]}`: "takes HCLOUD_IMAGE from a source",
	} {
		_, err := inheritFrom(t, autoscaler)
		assert.ErrorContains(t, err, want)
	}
}

func TestInheritingNeedsAPodAndTheCluster(t *testing.T) {
	var opts Options
	require.ErrorContains(t, opts.Inherit(t.Context(), "autoscaler"), "write it as <namespace>/<name>")
	require.ErrorContains(t, opts.Inherit(t.Context(), "kube-system/autoscaler"), "leave --watch-cluster on")
}
