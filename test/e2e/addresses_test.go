//go:build e2e

package e2e

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestPoolWithTwoAddressesGrowsShrinksIsRolledAndIsRefusedAThirdServer(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		egress := simulator.PrimaryIP{Labels: map[string]string{"role": "egress"}}
		addresses := []int64{c.cloud.AddPrimaryIP(egress), c.cloud.AddPrimaryIP(egress)}
		c.cloud.AddPrimaryIP(simulator.PrimaryIP{Labels: map[string]string{"role": "mail"}})
		s := setup{
			pools: []pool{
				{nodes: "0:5:cx23:fsn1:workers", PrimaryIPs: "role=egress", Replace: replace{When: []string{"image"}}},
			},
			image: strconv.Itoa(simulator.SnapshotX86),
		}
		first := earlierPurchase("first")
		first.PrimaryIP = addresses[0]
		c.addJoinedServer(first)
		c.addReplicas(1)
		a := c.deploy(s)

		second := c.addPods(1)[0]
		c.awaitBound(2)
		require.ElementsMatch(t, addresses, addressesOf(c.cloud.Servers()))

		c.deletePod(second)
		c.awaitServers(1)

		// The replacement takes the address that the shrinking has freed.
		c.cloud.AddSnapshot(newSnapshot, "x86", nil)
		s.image = strconv.Itoa(newSnapshot)
		a.reconfigure(s)
		c.awaitServers(2)
		require.ElementsMatch(t, addresses, addressesOf(c.cloud.Servers()))
		c.awaitAfter(proofTime, "the old server to go", func() bool {
			return slices.Contains(names(c.cloud.Deleted()), first.Name)
		})
		c.awaitServers(1)
		c.awaitBound(1)
		require.EqualValues(t, newSnapshot, c.cloud.Servers()[0].Image)

		// The old server's address is not free yet, and must be waited for.
		c.addPods(2)
		c.awaitBound(2)
		c.await("the refusal", func() bool { return a.status("workers").ScaleUp.BackoffInfo.ErrorCode == "no_address" })
		a.settle()
		assert.ElementsMatch(t, addresses, addressesOf(c.cloud.Servers()))
		assert.Len(t, c.bindings(), 2)
		assert.Equal(t, times(4, firstChoice), c.bought())
		assert.Subset(t, addresses, addressesOf(c.cloud.Deleted()))
		assert.Len(t, c.cloud.PrimaryIPs(), 3, "the addresses are the user's")
		if c.way == overGRPC {
			text, _ := a.askStatus()
			assert.Contains(t, text, "0 free, 2 in use")
		}
	})
}

func addressesOf(servers []simulator.Server) (ids []int64) {
	for _, s := range servers {
		ids = append(ids, s.PrimaryIP)
	}
	return ids
}
