//go:build deploy

package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

const keep = "pools: {workers: {scaleDown: {keepPaidHour: true}}}\n"

// argsWith returns those of a container's arguments that have one of the words.
func argsWith(container corev1.Container, words ...string) (args []string) {
	for _, arg := range container.Args {
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(arg, word) }) {
			args = append(args, arg)
		}
	}
	return args
}

func TestKeepPaidHourLiftsTheDelayAfterAScaleUpUnlessTheUserSetOne(t *testing.T) {
	for values, delays := range map[string][]string{
		"pools: {workers: {scaleDown: {keepPaidHour: false, unneededTime: 2m}}}": nil,
		keep: {"0s"},
		keep + "autoscaler: {extraArgs: [--scale-down-delay-after-add=1m]}":    {"1m"},
		keep + "autoscaler: {extraArgs: [--scale-down-delay-after-delete=1m]}": {"0s"},
	} {
		args := render(t, minimalValues, tempYAML(t, values)).pod(t).autoscaler.Args
		assert.Equal(t, delays, process{args: args}.flags("scale-down-delay-after-add"), values)
	}
}

func TestKeepPaidHourInTheUsersSecretGetsTheSameFlags(t *testing.T) {
	said := render(t, secretValues, tempYAML(t, "clusterConfigSecret: {keepPaidHour: true}"))
	assert.Equal(t, render(t, minimalValues, tempYAML(t, keep)).pod(t).autoscaler.Args, said.pod(t).autoscaler.Args)
	assert.Empty(t, lastFlag(render(t, secretValues).pod(t).autoscaler, "scale-down-delay-after-add"))
}

func TestKeepPaidHourWithoutAViewDrainsManyNodesAtOnce(t *testing.T) {
	const blind = "provider: {watchCluster: false}\n"
	for values, flags := range map[string][]string{
		keep:         nil,
		blind:        nil,
		keep + blind: {"--max-drain-parallelism=10"},
		keep + blind + "autoscaler: {extraArgs: [--max_drain_parallelism=3]}": {"--max_drain_parallelism=3"},
	} {
		assert.Equal(t, flags,
			argsWith(render(t, minimalValues, tempYAML(t, values)).pod(t).autoscaler, "parallelism"), values)
	}
}

func TestAMinIsBoughtUnlessTheUserSaysNo(t *testing.T) {
	const pool = "provider: {image: mine}\npools: {web: {min: 2, max: 3, serverType: cx23, location: fsn1}}\n"
	const flag, note = "--enforce-node-group-min-size", "Pool web grows to its min only as pods need it"
	for values, flags := range map[string][]string{
		"{}":                                {flag + "=true"},
		"{enforceMinSize: false}":           nil,
		"{extraArgs: [" + flag + "=false]}": {flag + "=false"},
	} {
		file := tempYAML(t, pool+"autoscaler: "+values)
		assert.Equal(t, flags, argsWith(render(t, file).pod(t).autoscaler, "min-size"), values)
		assert.Equal(t, flags == nil, strings.Contains(notes(t, file), note), values)
	}
	for name, deployment := range exampleDeployments(t) {
		assert.Contains(t, deployment.Spec.Template.Spec.Containers[0].Args, flag+"=true", name)
	}
}

const csiFlag = "enable-csi-node-aware-scheduling"

// csiSettings has the value of csiFlag for each image. An autoscaler exits on a flag that it does not know.
var csiSettings = map[string]string{
	"mirror.example:5000/ca:v1.34.5":    "",
	"mirror.example:5000/ca:v1.35.0":    "false",
	"mirror.example/ca:1.37.0@sha256:1": "false",
	"mirror.example/ca@sha256:1":        "",
}

func TestCSIAwareSchedulingIsOffWhereTheAutoscalerHasIt(t *testing.T) {
	for image, want := range csiSettings {
		pod := render(t, minimalValues, tempYAML(t, "autoscaler: {image: '"+image+"'}")).pod(t)
		assert.Equal(t, want, lastFlag(pod.autoscaler, csiFlag), image)
	}
	for kubernetes, want := range map[string]string{"1.34": "", "1.35": "false"} {
		stream, err := helmTemplate(t, "--values", minimalValues, "--kube-version", kubernetes)
		require.NoError(t, err)
		assert.Equal(t, want, lastFlag(split(t, stream).pod(t).autoscaler, csiFlag), kubernetes)
	}
	for name, deployment := range exampleDeployments(t) {
		assert.Equal(t, "false", lastFlag(deployment.Spec.Template.Spec.Containers[0], csiFlag), name)
	}
}

func TestTheViewKnowsTheAutoscalersClusterAndDrainRules(t *testing.T) {
	const (
		storage     = "--skip-nodes-with-local-storage"
		controllers = "--skip-nodes-with-custom-controller-pods"
		off         = "--watch-cluster=false"
	)
	for args, flags := range map[string][]string{
		"":                 nil,
		storage:            nil,
		storage + "=false": {storage + "=false"},
		"--skip_nodes_with_local_storage=0, " + controllers + "=F": {storage + "=false", controllers + "=false"},
		"--skip-nodes-with-system-pods=false":                      {"--skip-nodes-with-system-pods=false"},
		"--startup-taint=a, --startup_taint, b, --v=4, --ignore-taint=c, --status-taint=d, --startup-taint-prefix=e/": {
			"--startup-taint=a", "--startup-taint=b", "--ignore-taint=c",
			"--status-taint=d", "--startup-taint-prefix=e/",
		},
		"--kubeconfig, /etc/workload/config": {off},
	} {
		provider := podWithArgs(t, "["+args+"]").provider
		assert.Equal(t, flags, argsWith(provider, "--skip", "--watch", "-taint"), args)
	}
	assert.Contains(t,
		render(t, minimalValues, tempYAML(t, "provider: {watchCluster: false}")).pod(t).provider.Args, off)

	elsewhere := tempYAML(t, "provider: {image: mine}\nautoscaler: {extraArgs: [--kubeconfig=/a]}")
	assert.Contains(t, notes(t, elsewhere), "no view of the cluster")
	assert.NotContains(t, notes(t, minimalValues), "no view of the cluster")
}
