//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const chart = repository + "/charts/hetzner-autoscaler"

// The scenarios apply these too, but the in-tree one only if its binary is at hand.
func TestExampleDeploymentsAreAcceptedAndConfined(t *testing.T) {
	t.Parallel()
	for _, w := range []way{overGRPC, inTree} {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, w)
			c.administer("kubectl", "apply", "--validate=strict", "-f", w.manifest)

			pod := c.admittedPod().Spec
			for _, container := range append(pod.InitContainers, pod.Containers...) {
				assert.Equal(t, new(true), container.SecurityContext.ReadOnlyRootFilesystem, container.Name)
			}
		})
	}
}

func TestChartGrowsAndDrainsAPoolUnderItsOwnRBAC(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		c.addSecret("hcloud", "token", "simulated")
		c.administer("helm", "install", "e2e", chart, "--values="+chart+"/ci/minimal-values.yaml")
		c.runPod(c.admittedPod(), setup{})
		growThenDrain(t, c)
	}, overGRPC)
}

func TestChartTakesItsConfigFromAnExistingSecret(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		c.addSecret("hcloud", "token", "simulated")
		c.administer("kubectl", "create", "secret", "generic", "cluster-config",
			"--from-file="+repository+"/examples/cluster-config.json")
		c.administer("helm", "install", "e2e", chart, "--values="+chart+"/ci/existing-secret-values.yaml",
			"--set=fullnameOverride=scaler")
		c.addPods(1)
		c.runPod(c.admittedPod(), setup{})

		c.awaitBound(1)
		assert.Equal(t, times(1, "workers cx33 fsn1"), c.bought())
	}, overGRPC)
}

func TestChartWithEverySettingIsAccepted(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		c.administer("helm", "install", "e2e", chart, "--values="+chart+"/ci/full-values.yaml",
			"--set=serviceMonitor.enabled=false,prometheusRule.enabled=false") // These need the Prometheus operator.
		assert.Contains(t, c.admittedPod().Spec.InitContainers[0].Args, "--expander-cheapest")
	}, overGRPC)
}
