//go:build e2e

package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	// proofTime is how long the first Node of a new image must stay Ready. Nothing shortens it.
	proofTime = 10 * time.Minute

	newSnapshot = 9100
	talos       = "os=talos"
)

var talosLabels = map[string]string{"os": "talos"}

// earlierPurchase is a worker as the provider makes them, so its image and user data need no further proof.
func earlierPurchase(name string) simulator.Server {
	server := worker(name)
	hash := sha256.Sum256([]byte(server.UserData))
	server.Labels["hcloud/user-data-hash"] = fmt.Sprintf("v1-%x", hash[:6])
	server.Image = simulator.SnapshotX86
	return server
}

// startOnAFallback leaves the cluster as a stock-out would: its one pod is on the expensive type.
func startOnAFallback(c *cluster) setup {
	expensive := earlierPurchase("expensive")
	expensive.Type, expensive.Location = "cpx22", "nbg1"
	c.addJoinedServer(expensive)
	c.addReplicas(1)
	s := withFallback(5)
	s.image = talos
	s.pools[0].Replace.When = []string{"fallback"}
	return s
}

// startFullPool gives the pool "workers" a number of servers of the sample snapshot, with one pod on each.
func startFullPool(c *cluster, size int) (servers []string) {
	for i := range size {
		c.addJoinedServer(earlierPurchase(fmt.Sprint("old-", i)))
	}
	c.addReplicas(size)
	return names(c.cloud.Servers())
}

// allowOneSurge fails the test if the project ever holds fewer servers than size, or more than one above it.
func (c *cluster) allowOneSurge(size int) {
	c.repeat("the pool's size", func(context.Context) error {
		// The next replacement starts once the API has accepted the deletion.
		servers := slices.DeleteFunc(c.cloud.Servers(), func(s simulator.Server) bool {
			return s.Status == simulator.Deleting
		})
		if len(servers) < size || len(servers) > size+1 {
			return fmt.Errorf("the project holds %q", names(servers))
		}
		return nil
	})
}

// assertReplaced waits until the old servers have gone, and each of those that are left has a pod.
func assertReplaced(c *cluster, a *autoscaler, size int, old ...string) {
	for i := range old {
		c.await("an old server to go", func() bool { return len(c.cloud.Deleted()) > i })
	}
	c.awaitServers(size)
	c.awaitBound(size)
	a.settle()
	assert.ElementsMatch(c.t, old, names(c.cloud.Deleted()))
	assert.ElementsMatch(c.t, names(c.cloud.Servers()), slices.Collect(maps.Values(c.bindings())))
	assert.Len(c.t, c.bought(), size+len(old))
	assert.Empty(c.t, a.orders(), "neither the pods nor the min ever lacked a Node")
}

func assertMovedToTheFirstChoice(c *cluster, a *autoscaler) {
	assertReplaced(c, a, 1, "expensive")
	assert.Equal(c.t, []string{firstChoice, secondChoice}, c.bought())
}

func TestPodMovesFromAFallbackToTheFirstChoice(t *testing.T) {
	bothWays(t, func(_ *testing.T, c *cluster) {
		a := c.deploy(startOnAFallback(c))
		assertMovedToTheFirstChoice(c, a)
	})
}

func TestNothingIsBoughtWhileADisruptionBudgetForbidsTheDrain(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		s, lift := startOnAFallback(c), c.forbidDisruption()
		a := c.deploy(s)

		c.awaitEvent("expensive", "ReplacementWaiting", "disruption budget default/app")
		a.settle()
		require.Equal(t, []string{secondChoice}, c.bought())

		lift()
		assertMovedToTheFirstChoice(c, a)
	})
}

func TestNewSnapshotRollsThroughAPoolWhoseMinIsItsMax(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		old := startFullPool(c, 2)
		a := c.deploy(setup{
			pools: []pool{{nodes: "2:2:cx23:fsn1:workers", Replace: replace{When: []string{"image"}}}},
			image: talos,
		})
		a.settle()
		require.Len(t, c.bought(), len(old), "nothing has drifted yet")

		c.allowOneSurge(len(old))
		c.cloud.AddSnapshot(newSnapshot, "x86", talosLabels)
		c.awaitServers(len(old) + 1)
		first := c.cloud.Servers()[len(old)]
		c.awaitAfter(proofTime, "the first old server to go", func() bool { return len(c.cloud.Deleted()) > 0 })
		assert.Greater(t, time.Since(first.Created), proofTime)

		assertReplaced(c, a, len(old), old...)
		for _, server := range c.cloud.Servers() {
			assert.EqualValues(t, newSnapshot, server.Image, server.Name)
		}
	})
}

func TestSnapshotWhoseNodesNeverBecomeReadyCostsOneServerAndNoNode(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		old := startFullPool(c, 3)
		bindings := c.bindings()
		c.cloud.AddSnapshot(brokenSnapshot, "x86", talosLabels)
		a := c.deploy(setup{
			pools: []pool{{nodes: "3:3:cx23:fsn1:workers", Replace: replace{When: []string{"image"}}}},
			image: talos,
			flags: []string{"--max-node-provision-time=90s"},
		})

		// Up to 1.34, the autoscaler takes a young Node for one that is starting, whatever its flags say.
		c.awaitAfter(15*time.Minute, "a deletion", func() bool { return len(c.cloud.Deleted()) > 0 })
		c.awaitServers(len(old))
		a.awaitScans(3 * scansToSettle)
		assert.EqualValues(t, brokenSnapshot, c.cloud.Deleted()[0].Image)
		assert.Equal(t, old, names(c.cloud.Servers()))
		assert.Len(t, c.bought(), len(old)+1)
		assert.Equal(t, bindings, c.bindings())
		assert.InDelta(t, 1.0, a.metric(`hetzner_autoscaler_replacing_stopped{pool="workers"}`), 0)
		if c.way == overGRPC {
			text, exitCode := a.askStatus()
			assert.Regexp(t, `Pool workers .*(image|cloudInit)`, attentionIn(text))
			assert.NotRegexp(t, `(?i)delete.*old-`, text, "it must not blame a working node")
			assert.Equal(t, 1, exitCode)
		}
	})
}

func TestServerThatIsSwitchedOffIsRepairedInAPoolWhoseMinIsItsMax(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		const size = 3
		startFullPool(c, size)
		a := c.deploy(setup{
			pools: []pool{
				{nodes: "3:3:cx23:fsn1:workers", Replace: replace{When: []string{"unhealthy"}, UnhealthyTime: "2m"}},
			},
			image: talos,
		})
		a.settle()

		c.allowOneSurge(size)
		dead, died := c.cloud.Servers()[1], time.Now()
		c.cloud.UpdateServer(dead.ID, func(s *simulator.Server) { s.Status = simulator.Off })
		c.await("the metric to count it", func() bool {
			return a.metric(`hetzner_autoscaler_unhealthy_members{pool="workers",problem="off"}`) == 1
		})
		if c.way == overGRPC {
			text, exitCode := a.askStatus()
			assert.Contains(t, attentionIn(text), dead.Name)
			assert.Equal(t, 1, exitCode)
		}

		c.awaitServers(size + 1)
		assert.Greater(t, time.Since(died), 2*time.Minute)
		assertReplaced(c, a, size, dead.Name)
	})
}

func TestAnnotatedNodeIsReplacedNewOneFirstWithoutAReplaceKey(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		old := startFullPool(c, 2)
		a := c.deploy(setup{pools: []pool{{nodes: "2:2:cx23:fsn1:workers"}}, image: talos})
		a.settle()
		require.Len(t, c.bought(), len(old))

		c.allowOneSurge(len(old))
		c.administer("kubectl", "annotate", "node", old[1], "hcloud/replace=true")
		assertReplaced(c, a, len(old), old[1])
		for _, step := range []string{"ReplacementJoining", "ReplacementSettling", "Retiring"} {
			c.awaitEvent(old[1], step, "")
		}
	})
}
