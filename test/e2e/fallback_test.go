//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	firstChoice  = "workers cx23 fsn1"
	secondChoice = "workers cpx22 nbg1"
)

// withFallback has an expander of the user's that takes the fallback whenever it is offered.
func withFallback(poolMax int, flags ...string) setup {
	return setup{
		pools: []pool{
			{nodes: fmt.Sprintf("0:%d:cx23:fsn1:workers",
				poolMax), Fallbacks: []fallback{{ServerType: "cpx22", Location: "nbg1"}}},
		},
		prefer: "workers@cpx22-nbg1",
		flags:  flags,
	}
}

var shortBackoff = []string{"--initial-node-group-backoff-duration=10s", "--max-node-group-backoff-duration=10s"}

// rideOutStockOut gets one pod a fallback, and returns when the first choice is back and its backoff is over.
func rideOutStockOut(c *cluster, poolMax int) (a *autoscaler, pod string) {
	c.cloud.SetStock("cx23", "fsn1", 0)
	pod = c.addPods(1)[0]
	a = c.deploy(withFallback(poolMax, shortBackoff...))
	c.awaitBound(1)
	require.Equal(c.t, []string{secondChoice}, c.bought())

	c.cloud.SetStock("cx23", "fsn1", simulator.Unlimited)
	c.await("the end of the backoff", func() bool { return a.status("workers").ScaleUp.BackoffInfo.ErrorCode == "" })
	return a, pod
}

func TestPodWhoseVolumeIsOnAFallbackGetsANodeAfterTheStockOut(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		_, pod := rideOutStockOut(c, 5)
		withVolume := c.mountingVolumes("data", "nbg1", 1)

		// The first choice delivers again, and the fallback's node goes.
		c.addPods(1)
		c.awaitBound(2)
		c.deletePod(pod)
		c.awaitServers(1)

		c.addPods(1, withVolume)
		c.awaitBound(2)
		assert.ElementsMatch(t, []string{secondChoice, firstChoice, secondChoice}, c.bought())
	})
}

func TestTenOrdersAfterAStockOutBuyNoFallback(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		const orders = 10
		a, _ := rideOutStockOut(c, 20)
		before := len(a.orders())

		for i := range orders {
			c.addPods(1)
			c.awaitBound(i + 2)
		}
		assert.Equal(t, append([]string{secondChoice}, times(orders, firstChoice)...), c.bought())
		assert.Len(t, a.orders(), before+orders, "no order may be refused")
	})
}

func TestWithThreeOfFiveInStockFiveAreBought(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		// The three must still be on their way when the other two fail.
		c.cloud.SetBootTime(30 * time.Second)
		c.cloud.SetStock("cx23", "fsn1", 3)
		c.addPods(5)
		a := c.deploy(withFallback(20))

		c.awaitBound(5)
		a.settle()
		assert.Equal(t, slices.Concat(times(3, firstChoice), times(2, secondChoice)), c.bought())
	})
}

func TestUnreachableExpanderBuysNoFallbackWhileTheFirstChoiceIsInStock(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		s := withFallback(5, shortBackoff...)
		s.expander = expanderUnreachable
		a := c.deploy(s)

		for i := range 3 {
			c.addPods(1)
			c.awaitBound(i + 1)
		}
		assert.Equal(t, times(3, firstChoice), c.bought())
		assert.Equal(t, "workers@cpx22-nbg1", a.orders()[0].group, "the autoscaler must have asked for the fallback")
	}, overGRPC)
}

func TestFallbackFollowsAStockOutWithinTwoScansUpToThePoolsMax(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) { fallBackUpToTheMax(t, c, expanderAsDeployed) })
}

func TestWithoutTheExpanderAFallbackIsClosedUntilAStockOut(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		a := fallBackUpToTheMax(t, c, expanderOff)
		assert.Contains(t, a.provider.log(), "Opened a fallback")
	}, overGRPC)
}

func fallBackUpToTheMax(t *testing.T, c *cluster, expander expanderState) *autoscaler {
	c.addJoinedServer(worker("earlier"))
	c.cloud.SetStock("cx23", "fsn1", 0)
	c.addPods(5)
	s := withFallback(3)
	s.expander = expander
	a := c.deploy(s)

	c.awaitBound(3)
	a.settle()
	assert.Equal(t, []string{firstChoice, secondChoice, secondChoice}, c.bought())

	orders := a.orders()
	require.Len(t, orders, 2)
	assert.Equal(t, "workers", orders[0].group)
	assert.Equal(t, "workers@cpx22-nbg1", orders[1].group)
	assert.LessOrEqual(t, orders[1].scan-orders[0].scan, 2)
	return a
}
