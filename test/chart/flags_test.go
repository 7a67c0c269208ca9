//go:build deploy

package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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
		assert.Equal(t, flags, argsWith(render(t, minimalValues, tempYAML(t, values)).pod(t).autoscaler, "parallelism"), values)
	}
}

func TestAMinIsBoughtOnlyIfAskedForAndTheNotesSaySo(t *testing.T) {
	const pool = "provider: {image: mine}\npools: {web: {min: 2, max: 3, serverType: cx23, location: fsn1}}\n"
	for values, flags := range map[string][]string{
		pool: nil,
		pool + "autoscaler: {enforceMinSize: true}":                                                   {"--enforce-node-group-min-size=true"},
		pool + "autoscaler: {extraArgs: [--enforce-node-group-min-size]}":                             {"--enforce-node-group-min-size"},
		pool + "autoscaler: {enforceMinSize: true, extraArgs: [--enforce-node-group-min-size=false]}": {"--enforce-node-group-min-size=false"},
	} {
		file := tempYAML(t, values)
		assert.Equal(t, flags, argsWith(render(t, file).pod(t).autoscaler, "min-size"), values)
		assert.Equal(t, flags == nil, strings.Contains(notes(t, file), "Pool web grows to its min only as pods need it"), values)
	}
	assert.NotContains(t, notes(t, minimalValues), "its min")
}

func TestTheViewKnowsTheAutoscalersClusterAndDrainRules(t *testing.T) {
	const storage, controllers, off = "--skip-nodes-with-local-storage", "--skip-nodes-with-custom-controller-pods", "--watch-cluster=false"
	for values, flags := range map[string][]string{
		"{}": {storage, controllers},
		"autoscaler: {extraArgs: [--skip-nodes-with-local-storage]}":                                               {storage, controllers},
		"autoscaler: {extraArgs: [--skip-nodes-with-local-storage=false]}":                                         {controllers},
		"autoscaler: {extraArgs: [--skip_nodes_with_local_storage=0, --skip-nodes-with-custom-controller-pods=F]}": nil,
		"provider: {watchCluster: false}":                                                                          {off},
		"autoscaler: {extraArgs: [--kubeconfig, /etc/workload/config]}":                                            {off},
	} {
		assert.Equal(t, flags, argsWith(render(t, minimalValues, tempYAML(t, values)).pod(t).provider, "--skip", "--watch"), values)
	}
	assert.Contains(t, notes(t, tempYAML(t, "provider: {image: mine}\nautoscaler: {extraArgs: [--kubeconfig=/a]}")), "no view of the cluster")
	assert.NotContains(t, notes(t, minimalValues), "no view of the cluster")
}
