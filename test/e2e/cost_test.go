//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPriceExpanderPicksTheCheapestPool(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		c.addPods(2)
		c.deploy(setup{
			// All have two cores and 4 GB. Were the prices equal, the next expander would pick the most expensive.
			pools: []pool{
				{nodes: "0:5:cpx22:fsn1:expensive"}, {nodes: "0:5:cx23:fsn1:cheap"}, {nodes: "0:5:cax11:fsn1:close"},
			},
			prefer: "expensive",
			flags:  []string{"--expander=price,priority"},
		})

		c.awaitBound(2)
		assert.Equal(t, times(2, "cheap cx23 fsn1"), c.bought())
	})
}

func TestCostCeilingRefusesTheExcessAndDeletesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		c.addPods(4)
		// A cx23 is 5.49 a month and its IPv4 address 0.50, so a third passes 17 only with the addresses.
		a := c.deploy(setup{pools: []pool{{nodes: "0:5:cx23:fsn1:workers"}}, maxMonthlyCost: 17})

		c.awaitBound(2)
		a.settle()
		assert.Equal(t, times(2, "workers cx23 fsn1"), c.bought())
		assert.Empty(t, c.cloud.Deleted())
		refusal := a.status("workers").ScaleUp.BackoffInfo
		assert.Equal(t, "cost_limit", refusal.ErrorCode)
		assert.Contains(t, refusal.ErrorMessage, "maxMonthlyCost")
	})
}
