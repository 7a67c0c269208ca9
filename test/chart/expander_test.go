//go:build deploy

package chart

import (
	"net/netip"
	"path"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/expander"
)

// lastFlag returns the value in effect of one of a container's flags.
func lastFlag(container corev1.Container, name string) string {
	values := process{args: slices.Concat(container.Command, container.Args)}.flags(name)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

func mountAt(t *testing.T, container corev1.Container, dir string) corev1.VolumeMount {
	t.Helper()
	i := slices.IndexFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == dir })
	require.GreaterOrEqual(t, i, 0, "%s mounts nothing at %q", container.Name, dir)
	return container.VolumeMounts[i]
}

// assertUsesOurExpander checks that the autoscaler has this chain of expanders, and can reach and trust the provider's.
func assertUsesOurExpander(t *testing.T, pod corev1.PodSpec, chain string) {
	t.Helper()
	provider, autoscaler := pod.InitContainers[0], pod.Containers[0]
	assert.Equal(t, chain, lastFlag(autoscaler, "expander"))

	address := lastFlag(provider, "expander-address")
	require.NotEmpty(t, address)
	assert.True(t, netip.MustParseAddrPort(address).Addr().IsLoopback())
	assert.Equal(t, address, lastFlag(autoscaler, "grpc-expander-url"))

	cert := lastFlag(autoscaler, "grpc-expander-cert")
	assert.Equal(t, "tls.crt", path.Base(cert))
	written, read := mountAt(t, provider,
		lastFlag(provider, "expander-cert-dir")), mountAt(t, autoscaler, path.Dir(cert))
	assert.False(t, written.ReadOnly)
	assert.Equal(t, written.Name, read.Name)
	// The autoscaler does not remove a node whose Pods have an emptyDir on disk.
	inMemory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
	assert.Contains(t, pod.Volumes, corev1.Volume{Name: written.Name, VolumeSource: inMemory})
}

func podWithArgs(t *testing.T, args string) pod {
	t.Helper()
	return render(t, minimalValues, tempYAML(t, "autoscaler: {extraArgs: "+args+"}")).pod(t)
}

// chains are the ways to give the autoscaler its expanders, each with the chain that must result.
var chains = map[string]string{
	`[]`:                                       "grpc,least-waste",
	`["--expander=priority,price"]`:            "grpc,priority,price",
	`[--expander, most-pods, --v=4]`:           "grpc,most-pods",
	`[--expander=price, --expander, random]`:   "grpc,random",
	`[--expendable-pods-priority-cutoff, "0"]`: "grpc,least-waste",
}

func TestSidecarExampleRunsTheExpander(t *testing.T) {
	assertUsesOurExpander(t, exampleDeployments(t)["deployment-sidecar.yaml"].Spec.Template.Spec, "grpc,least-waste")
}

func TestChartPutsItsExpanderAheadOfTheUsers(t *testing.T) {
	for args, chain := range chains {
		assertUsesOurExpander(t, podWithArgs(t, args).Spec, chain)
	}
	assertUsesOurExpander(t, podWithArgs(t, `["--expander=price,grpc"]`).Spec, "grpc,price")
	assertUsesOurExpander(t, render(t, secretValues).pod(t).Spec, "grpc,least-waste")
}

func TestOtherFlagsKeepTheirOrderAndValues(t *testing.T) {
	args := podWithArgs(t, `[--v, "4", --expander, price, --balance-similar-node-groups, `+
		`--expander=random, --cores-total=0:64]`).autoscaler.Args
	assert.Equal(t, []string{"--v", "4", "--balance-similar-node-groups", "--cores-total=0:64"}, args[len(args)-4:])
	assert.NotContains(t, args, "price")
}

func TestExpanderStaysOutIfSwitchedOffOrIfTheUserHasAnother(t *testing.T) {
	const foreign = `autoscaler: {extraArgs: ["--expander=price,grpc", --grpc_expander_url, "mine:7000"]}`
	for values, chain := range map[string]string{`expander: {enabled: false}`: "", foreign: "price,grpc"} {
		pod := render(t, minimalValues, tempYAML(t, values)).pod(t)
		assert.Empty(t, lastFlag(pod.provider, "expander-address"), values)
		assert.Empty(t, lastFlag(pod.autoscaler, "grpc-expander-cert"), values)
		assert.Equal(t, chain, lastFlag(pod.autoscaler, "expander"), values)
	}
	const note = "The provider's expander is off"
	assert.Contains(t, notes(t, tempYAML(t, "provider: {image: mine}\n"+foreign)), note)
	assert.NotContains(t, notes(t, minimalValues), note)
}

func TestCheapestPoolIsChosenOnlyIfAskedFor(t *testing.T) {
	assert.NotContains(t, render(t, minimalValues).pod(t).provider.Args, "--expander-cheapest")
	assert.Contains(t, render(t, fullValues).pod(t).provider.Args, "--expander-cheapest")
}

func TestProviderHasMemoryForTheViewAndTheExpandersLargestRequest(t *testing.T) {
	const viewBytes = 40 << 20
	resources := render(t, minimalValues).pod(t).provider.Resources
	needed := resource.NewQuantity(viewBytes+expander.MaxRequestBytes, resource.BinarySI)
	needed.Add(*resources.Requests.Memory())
	assert.GreaterOrEqual(t, resources.Limits.Memory().Value(), needed.Value())
}
