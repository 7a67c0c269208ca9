//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withFallback has an expander that takes the fallback whenever it is offered.
var withFallback = setup{
	pools:  []pool{{nodes: "0:3:cx23:fsn1:workers", Fallbacks: []fallback{{ServerType: "cax11", Location: "nbg1"}}}},
	prefer: "workers@cax11-nbg1",
}

func TestNoFallbackIsBoughtWhileTheFirstChoiceIsInStock(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		c.addPods(2)
		c.deploy(withFallback)

		c.awaitBound(2)
		assert.Equal(t, times(2, "workers cx23 fsn1"), c.bought())
	})
}

func TestFallbackFollowsAStockOutWithinTwoScansUpToThePoolsMax(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		c.addJoinedServer(worker("earlier"))
		c.cloud.SetStock("cx23", "fsn1", 0)
		c.addPods(5)
		a := c.deploy(withFallback)

		c.awaitBound(3)
		a.settle()
		assert.Equal(t, []string{"workers cx23 fsn1", "workers cax11 nbg1", "workers cax11 nbg1"}, c.bought())

		orders := a.orders()
		require.Len(t, orders, 2)
		assert.Equal(t, "workers", orders[0].group)
		assert.Equal(t, "workers@cax11-nbg1", orders[1].group)
		assert.LessOrEqual(t, orders[1].scan-orders[0].scan, 2)
	})
}
