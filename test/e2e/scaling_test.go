//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestFivePodsBringFiveServersWhichGoWithThem(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		c.addPods(5, selecting("role", "edge"), tolerating("role"))
		a := c.deploy(setup{})

		c.awaitBound(5)
		for _, server := range c.cloud.Servers() {
			assert.ElementsMatch(t, []int64{simulator.FirewallCluster, simulator.FirewallEdge}, server.Firewalls)
			assert.EqualValues(t, simulator.NetworkK8s, server.Network)
		}

		c.deletePods()
		c.awaitServers(0)
		assert.Equal(t, times(5, "edge cx23 fsn1"), c.bought())

		// In-tree, this is the autoscaler's own page. A metric registered twice would fail it.
		metrics, ok := c.get("http://" + a.provider.webAddress + "/metrics")
		require.True(t, ok, metrics)
		assert.Contains(t, metrics, `hcloud_api_requests_total{api_endpoint="/servers",code="201",method="post"} 5`)
		assert.Contains(t, metrics, `hetzner_autoscaler_pool_max_size{pool="edge"} 5`)
	})
}

func TestEachPodGrowsTheEmptyPoolThatItAsksFor(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		// By size, the first four fit any pool, and the last only the tainted one.
		wanted := map[string][]string{
			"linux": c.addPods(1, selecting(corev1.LabelOSStable, "linux"),
				selecting(corev1.LabelTopologyRegion, "nbg1")),
			"helsinki":  c.addPods(1, selecting(corev1.LabelTopologyZone, "hel1-dc2")),
			"arm":       c.addPods(1, selecting(corev1.LabelArchStable, "arm64")),
			"batch":     c.addPods(1, selecting(poolLabel, "batch")),
			"dedicated": c.addPods(1, needingMemory("6Gi"), tolerating("dedicated")),
		}
		// No pool serves these two.
		c.addPods(1, selecting(corev1.LabelOSStable, "windows"))
		c.addPods(1, needingMemory("6Gi"))
		a := c.deploy(setup{pools: []pool{
			{nodes: "0:3:cx23:fsn1:unwanted"},
			{nodes: "0:3:cx23:nbg1:linux"},
			{nodes: "0:3:cx23:hel1:helsinki"},
			{nodes: "0:3:cax11:fsn1:arm"},
			{nodes: "0:3:cx23:fsn1:batch"},
			{nodes: "0:3:cx33:fsn1:dedicated", Taints: []corev1.Taint{
				{Key: "dedicated", Value: "db", Effect: corev1.TaintEffectNoSchedule},
			}},
		}})

		c.awaitBound(len(wanted))
		a.settle()
		for pool, pods := range wanted {
			assert.Regexp(t, "^"+pool+"-[0-9a-f]+$", c.bindings()[pods[0]])
		}
		assert.Len(t, c.bought(), len(wanted))
	})
}

func TestPodThatFitsOnlyTheAdvertisedMemoryGetsTheLargerServer(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		c.addPods(1, needingMemory("3900Mi")) // A cx23 is sold as 4096 MiB.
		c.deploy(setup{pools: []pool{{nodes: "0:3:cx23:fsn1:small"}, {nodes: "0:3:cx33:fsn1:large"}}, prefer: "small"})

		c.awaitBound(1)
		assert.Equal(t, times(1, "large cx33 fsn1"), c.bought())
	})
}

func TestUnderusedNodeIsDrainedAndItsServerDeleted(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		c.deploy(setup{})
		growThenDrain(t, c)
	})
}

// growThenDrain takes the autoscaler through all that it needs rights for.
func growThenDrain(t *testing.T, c *cluster) {
	c.addPods(1, safeToEvict)
	c.awaitBound(1)
	require.Len(t, c.cloud.Servers(), 1)

	c.addNode(readyNode("roomy", "hrobot://1", measured["cx33"]))
	c.awaitServers(0)
	assert.Empty(t, c.pods(), "the pod is evicted before its server goes")
}

// The gRPC protocol has no room for a template's CSINode.
func TestVolumeLimitIsKnownBeforeAPoolHasANode(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		for _, name := range []string{"first", "second"} {
			c.addPods(1, c.mountingVolumes(name, "fsn1", csiMaxVolumes/2+1), sharingNodes)
		}
		a := c.deploy(setup{
			pools: []pool{{nodes: "0:5:cx23:fsn1:workers"}}, flags: []string{"--enable-csi-node-aware-scheduling"},
		})

		c.awaitBound(2)
		assert.Equal(t, times(2, "workers cx23 fsn1"), c.bought())
		assert.Len(t, a.orders(), 1, "without the limit, the second server is ordered only once the first is full")
	}, inTree)
}
