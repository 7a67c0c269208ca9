//go:build e2e

package e2e

import (
	"net/netip"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestSoldOutPoolIsBackedOffAndAnotherServes(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) { serveDespiteStockOut(t, c) })
}

// Over gRPC the autoscaler never calls ForceDeleteNodes.
func TestFailedOrdersCanBeDeletedByForce(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) { serveDespiteStockOut(t, c, "--force-delete-failed-nodes") }, inTree)
}

func serveDespiteStockOut(t *testing.T, c *cluster, flags ...string) {
	c.cloud.SetStock("cx23", "fsn1", 0)
	c.addPods(3)
	a := c.deploy(setup{
		pools: []pool{{nodes: "0:5:cx23:fsn1:cheap"}, {nodes: "0:5:cpx22:fsn1:spare"}}, prefer: "cheap", flags: flags,
	})

	c.awaitBound(3)
	a.settle()
	assert.Equal(t, times(3, "spare cpx22 fsn1"), c.bought())
	soldOut := a.status("cheap")
	assert.Equal(t, "out_of_stock", soldOut.ScaleUp.BackoffInfo.ErrorCode)
	assert.Zero(t, soldOut.Health.CloudProviderTarget, "the failed orders are gone")
}

func TestPoolOfAnUnknownTypeDisturbsNoOther(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		c.addPods(2)
		a := c.deploy(setup{
			pools: []pool{{nodes: "0:5:cx99:fsn1:unknown"}, {nodes: "0:5:cx23:fsn1:workers"}}, prefer: "unknown",
		})

		c.awaitBound(2)
		c.deletePods()
		c.awaitServers(0)
		assert.Equal(t, times(2, "workers cx23 fsn1"), c.bought())
		assert.Empty(t, a.status("unknown").ScaleUp.BackoffInfo, "no pod fits its template, so it is never tried")
	})
}

func TestScaleUpIsFinishedAfterTheProviderIsKilled(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		// A subnet's servers are created off. With the attach hanging, they stay so until the kill.
		const attach, subnet = "POST /servers/{id}/actions/attach_to_network", "10.0.1.0/24"
		c.cloud.Inject(simulator.Fault{Route: attach, Hang: true})
		c.addPods(3)
		a := c.deploy(setup{
			pools: []pool{{nodes: "0:10:cx23:fsn1:workers", SubnetIPRange: subnet}},
			flags: []string{"--leader-elect=false"}, // In-tree, the restart would wait out its own lease.
		})
		c.await("every server's attach", func() bool { return c.cloud.Requests(attach) >= 3 })

		a.provider.stop(syscall.SIGKILL)
		unfinished := c.cloud.Servers()
		require.Len(t, unfinished, 3)
		for _, server := range unfinished {
			require.Equal(t, simulator.Off, server.Status)
		}
		c.cloud.ClearFaults()
		a.start(a.provider)

		c.awaitBound(3)
		c.await("every server to run", func() bool {
			return !slices.ContainsFunc(c.cloud.Servers(), func(s simulator.Server) bool {
				return s.Status != simulator.Running
			})
		})
		// In-tree, the autoscaler forgets its order with the kill, and may repeat it.
		if c.way == overGRPC {
			assert.Len(t, c.bought(), 3)
		}

		// Only servers that the provider owns can be scaled down.
		c.deletePods()
		c.awaitServers(0)
		for _, server := range c.cloud.Deleted() {
			assert.True(t, server.AttachedAtBoot, "%s never ran in its network", server.Name)
			assert.True(t, netip.MustParsePrefix(subnet).Contains(server.PrivateIP), "%s was at %s",
				server.Name, server.PrivateIP)
		}
	})
}
