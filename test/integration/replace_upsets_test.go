package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestServersThatOnceReplacedOthersAreOrdinaryMembersToTheNextLeader(t *testing.T) {
	for _, builtBefore := range []bool{false, true} {
		simulateCase(t, fmt.Sprint("built before the roll=", builtBefore), func(t *testing.T, r *rig) {
			c := startRoll(r, 3, 1)
			next := r.standby()
			c.run(20 * time.Minute)
			require.Equal(t, 3, c.bought())
			if !builtBefore {
				next = r.standby()
			}
			r.stop()
			time.Sleep(leaseDuration)

			require.NoError(t, next.Refresh())
			time.Sleep(scanInterval / 2)
			g := next.group("web")
			require.Equal(t, []int{3, 3, 3}, []int{g.MinSize(), g.TargetSize(), g.MaxSize()})
			require.ErrorContains(t, g.IncreaseSize(1), "its max is 3")
		})
	}
}

func TestSnapshotWhoseNodeNeverBecomesReadyCostsOneServer(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.compiledIn = true
		c := startRoll(r, 4, 3)
		c.ready = func(s simulator.Server) bool { return s.Image != 9010 }
		c.run(time.Hour)
		require.Equal(t, 1, c.bought())
		require.InDelta(t, 1, r.metric("replacing_stopped"), 0)
	})
}

func TestOldNodeIsTakenBackWhenItsReplacementStopsBeingReady(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.compiledIn = true
		c := startRoll(r, 1, 1)
		old := r.members("web")[0].ID
		c.drains(false)
		c.run(25 * time.Minute)
		require.Equal(t, retiring, r.NodeGroupForNode(nodeOf(old)).ID())

		c.ready = func(s simulator.Server) bool { return s.ID == old }
		c.run(2 * scanInterval)
		require.Equal(t, "web", r.NodeGroupForNode(nodeOf(old)).ID())
		require.Zero(t, r.metric("replacing_stopped"), "it did join, so its image is not to blame")
		require.Contains(t, r.status().text, "for now: the new Node is gone, or no longer Ready.")
	})
}

func TestAutoscalerThatIgnoresTheHoldStartsNoBuyingLoop(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		c.add(1, "cx33")
		c.drains(false)
		r.configure(backFromFallbacks)
		r.start("0:3:cx23:fsn1:web")
		for range 9 {
			c.run(11 * time.Minute)
			for _, s := range r.members("web")[1:] {
				require.NoError(t, r.group("web").DeleteNodes(r.ctx, []*corev1.Node{nodeOf(s.ID)}))
			}
		}
		require.Equal(t, 1, c.bought())
	})
}

func TestPairThatWasGivenUpCountsAgainstTheSurgeEvenAcrossARestart(t *testing.T) {
	isSlow(t)
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		c.add(3, "cx33")
		c.drains(false)
		r.configure(backFromFallbacks)
		r.start("0:9:cx23:fsn1:web")
		c.run(100 * time.Minute)
		require.Equal(t, 1, c.bought())
		r.restart()
		c.run(5 * time.Minute)
		require.Equal(t, 1, r.size(retiring))
		require.Equal(t, 1, c.bought())
	})
}

func TestPoolThatAsksAgainAfterAReloadKeepsTheReplacementThatItBought(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		c.add(1, "cx33")
		c.drains(false)
		file := mountConfig(t, r, backFromFallbacks)
		r.start("0:3:cx23:fsn1:web")
		c.run(3 * time.Minute)
		file.swap(clusterConfig(`"web": {"fallbacks": [{"serverType": "cx33"}]}`))
		c.run(30 * time.Minute)
		file.swap(clusterConfig(backFromFallbacks))
		c.drains(true)
		c.run(5*time.Minute + recheckTime)
		require.Equal(t, []string{"cx23"}, c.types())
		require.Equal(t, 2, c.mostServers)
	})
}

func TestChangedTypeIsTriedAtOnceHoweverTheOldOneFared(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		const pool = `"web": {"serverType": %q, "location": "fsn1", "max": 3, "replace": {"when": ["serverType"]}}`
		c := newCluster(r)
		c.add(1, "cx43")
		r.cloud.SellOut("cx23", "fsn1")
		file := mountConfig(t, r, fmt.Sprintf(pool, "cx23"))
		r.start()
		c.run(time.Minute)
		file.swap(clusterConfig(fmt.Sprintf(pool, "cx33")))
		c.run(time.Minute)
		require.Equal(t, []string{"cx43", "cx33"}, c.types())
		c.run(4*time.Minute + recheckTime)
		require.Equal(t, []string{"cx33"}, c.types())
	})
}

func TestReplacementThatAPersonTookHoldsUpNoOtherServer(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := startRoll(r, 3, 1)
		c.await("a replacement", func() bool { return c.bought() > 0 && len(r.members("web")) > 3 })
		r.cloud.UpdateServer(r.members("web")[3].ID, func(s *simulator.Server) { s.Labels = nil })
		c.run(time.Hour)
		require.InDelta(t, 2, r.metric("replacements_total", "replaced"), 0)
		require.Len(t, r.members("web"), 3)
	})
}

// awaitReplacement runs until the first new server has been bought, and returns it.
func (c *cluster) awaitReplacement() simulator.Server {
	c.await("a replacement", func() bool { return c.bought() > 0 })
	c.run(scanInterval)
	members := c.members("web")
	return members[len(members)-1]
}

func (c *cluster) awaitReady(server int64) {
	c.await("a Ready Node", func() bool { return c.node(server) != nil && c.node(server).IsReady() })
}

func (r *rig) withdrawSnapshot(id int64) {
	r.cloud.UpdateImage(id, func(i *schema.Image) { i.Labels = nil })
}

func TestNoHealthyNodeMayGoInFavourOfAReplacementThatNeverBecameReady(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.compiledIn = true
		c := startRoll(r, 2, 1)
		c.ready = func(s simulator.Server) bool { return s.Image != 9010 }
		c.drains(false)
		c.run(30 * time.Minute)
		require.Equal(t, []int{2, 2}, []int{r.size("web"), r.group("web").MinSize()})

		c.drains(true)
		c.run(time.Minute)
		require.Len(t, r.cloud.Deleted(), 1)
		require.EqualValues(t, 9010, r.cloud.Deleted()[0].Image)
	})
}

func TestOldNodeStaysIfTheNewNodeIsDeleted(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := startRoll(r, 2, 1)
		replacement := c.awaitReplacement()
		c.awaitReady(replacement.ID)
		require.True(t, r.IsHeld(nodeOf(replacement.ID)), "it has joined")
		c.kube().DeleteNode(replacement.Name)
		c.run(time.Hour)
		require.Equal(t, 2, c.fewestNodes())
		require.Len(t, r.members("web"), 2)
	})
}

func TestRollbackKeepsTheOldServerAndHasTheNewOneRemoved(t *testing.T) {
	for name, after := range map[string]time.Duration{
		"while it drains": 5 * time.Minute, "once it was given up": time.Hour,
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			c := startRoll(r, 1, 1)
			old := r.members("web")[0].ID
			c.drains(false)
			c.awaitReplacement()
			c.run(after)
			r.withdrawSnapshot(9010)
			c.run(3 * time.Minute)
			c.drains(true)
			c.run(3 * time.Hour)
			require.Len(t, r.members("web"), 1)
			require.Equal(t, old, r.members("web")[0].ID)
			require.Equal(t, 1, c.bought())
			r.requireAttention()
		})
	}
}

func TestRollbackOfATypeKeepsTheOldServer(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		const pool = `"web": {"serverType": %q, "location": ` +
			`"fsn1", "min": 1, "max": 1, "replace": {"when": ["serverType"]}}`
		c := newCluster(r)
		c.add(1, "cx23")
		old := r.members("web")[0].ID
		file := mountConfig(t, r, fmt.Sprintf(pool, "cx33"))
		r.start()
		c.run(40 * time.Second)
		require.Len(t, r.members("web"), 2)
		file.swap(clusterConfig(fmt.Sprintf(pool, "cx23")))
		c.run(time.Hour)
		require.Len(t, r.members("web"), 1)
		require.Equal(t, old, r.members("web")[0].ID)
		require.Equal(t, 1, c.bought())
	})
}

func TestFullPoolRollsOnAfterAPairThatWasGivenUpIsOutdated(t *testing.T) {
	isSlow(t)
	simulate(t, func(t *testing.T, r *rig) {
		c := startRoll(r, 3, 1)
		c.drains(false)
		c.run(time.Hour)
		r.cloud.AddSnapshot(9011, "x86", map[string]string{"os": "talos"})
		c.drains(true)
		c.run(3 * time.Hour)
		require.Equal(t, []int64{9011, 9011, 9011}, r.images())
	})
}

// startRollWithRoom is startRoll for a pool that may shrink and grow.
func startRollWithRoom(r *rig, servers int) *cluster {
	c := newCluster(r)
	c.add(servers, "cx23")
	r.configure(`"web": {"replace": {"when": ["image"]}}`)
	r.start("0:9:cx23:fsn1:web")
	r.cloud.AddSnapshot(9010, "x86", map[string]string{"os": "talos"})
	return c
}

func TestBrokenSnapshotCostsOneServerAlthoughTheOldOneGoesMeanwhile(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := startRollWithRoom(r, 4)
		c.joins = func(s simulator.Server) bool { return s.Image != 9010 }
		c.awaitReplacement()
		old := r.members("web")[0].ID
		require.Empty(t, r.scaleDown(old))
		c.await("the old Node to go", func() bool { return c.node(old) == nil })
		c.kube().Scale("service", 3)
		c.run(time.Hour)
		require.Equal(t, 1, c.bought())
	})
}

func TestReplacementThatStayedBesideAPinnedNodeIsReplacedInItsTurn(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := startRollWithRoom(r, 1)
		replacement := c.awaitReplacement()
		c.pin(r.members("web")[0].ID)
		c.awaitReady(replacement.ID)
		c.kube().Scale("service", 2)
		c.run(time.Hour)
		r.cloud.AddSnapshot(9011, "x86", map[string]string{"os": "talos"})
		c.run(time.Hour)
		require.Equal(t, []int64{simulator.SnapshotX86, 9011}, r.images())
	})
}

func TestReplacementGetsAsLongToJoinAsTheAutoscalerAllows(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.flags.Defaults.MaxNodeProvisionTime = 30 * time.Minute
		c := startRoll(r, 1, 1)
		c.joins = func(s simulator.Server) bool { return time.Since(s.Created) > 20*time.Minute }
		c.run(30*time.Minute + proofTime)
		require.Equal(t, []int64{9010}, r.images())
	})
}

func TestOnlyATryForStockGoesByTheLastKnownImage(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		c.add(3, "cx33")
		r.cloud.AddSnapshot(9010, "x86", map[string]string{"os": "talos"})
		r.cloud.SellOut("cx23", "fsn1")
		r.configure(backFromFallbacks)
		r.start("0:9:cx23:fsn1:web")
		c.run(time.Minute)
		require.Contains(t, r.status().text, "sold out")

		r.withdrawSnapshot(9010)
		r.cloud.SetStock("cx23", "fsn1", simulator.Unlimited)
		c.run(30*time.Minute + 2*proofTime)
		require.Equal(t, []int64{9010, simulator.SnapshotX86, simulator.SnapshotX86}, r.images())
		require.NotContains(t, r.status().text, "cannot grow")
	})
}

func (r *rig) images() (ids []int64) {
	for _, s := range r.members("web") {
		ids = append(ids, s.Image)
	}
	return ids
}
