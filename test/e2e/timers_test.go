//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestOfTwoIdleNodesOnlyTheOneLateInItsPaidHourGoes(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		s := setup{pools: []pool{{nodes: "0:5:cx23:fsn1:workers", ScaleDown: scaleDown{KeepPaidHour: true}}}}
		pod := c.install(s)
		early, late := worker("early"), worker("late")
		early.Created, late.Created = time.Now().Add(-35*time.Minute), time.Now().Add(-55*time.Minute)
		c.addJoinedServer(early)
		c.addJoinedServer(late)
		a := c.runPod(pod, s)

		c.await("a deletion", func() bool { return len(c.cloud.Deleted()) > 0 })
		assert.Greater(t, time.Since(late.Created), 57*time.Minute,
			"it stays for the two minutes that keepPaidHour implies")
		assert.Less(t, time.Since(late.Created), time.Hour, "a second hour is billed")
		a.settle()
		assert.Equal(t, []string{"late"}, names(c.cloud.Deleted()))
	})
}

func TestTwoPoolsScaleDownOnTheirOwnTimers(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		c.addJoinedServer(member("quick", "quick"))
		c.addJoinedServer(member("patient", "patient"))
		start := time.Now()
		c.deploy(setup{
			pools: []pool{
				{nodes: "0:5:cx23:fsn1:quick", ScaleDown: scaleDown{UnneededTime: "2s"}},
				{nodes: "0:5:cx23:fsn1:patient", ScaleDown: scaleDown{UnneededTime: "1m"}},
			},
			flags: []string{"--scale-down-unneeded-time=1h"},
		})

		c.await("a deletion", func() bool { return len(c.cloud.Deleted()) > 0 })
		require.Equal(t, []string{"quick"}, names(c.cloud.Deleted()))
		c.awaitServers(0)
		assert.Greater(t, time.Since(start), time.Minute)
	})
}

// From 1.35, options that come over gRPC leave a Node no time to start.
func TestSlowStartingNodeOfAPoolWithItsOwnTimersIsNotOrderedTwice(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		c.kubelets.slow.Store(true)
		c.addPods(1)
		a := c.deploy(setup{pools: []pool{
			{nodes: "0:5:cx23:fsn1:workers", ScaleDown: scaleDown{UnneededTime: "2s"}, MaxNodeProvisionTime: "20m"},
		}})

		c.await("a server", func() bool { return len(c.cloud.Servers()) > 0 })
		node := c.cloud.Servers()[0].Name
		c.awaitNode(node)
		a.awaitScans(3 * scansToSettle)
		require.Empty(t, c.bindings(), "the Node must still be starting")

		require.NoError(t, c.kubelets.report(t.Context(), node, corev1.ConditionTrue))
		c.awaitBound(1)
		a.settle()
		assert.Equal(t, times(1, "workers cx23 fsn1"), c.bought())
		assert.Empty(t, c.cloud.Deleted())
	})
}
