package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	retiring = "web@retiring"
	// recheckTime is how long the autoscaler ignores a half-empty Node whose pods had no room elsewhere.
	recheckTime = 5 * time.Minute
	// proofTime is how long the first Node of a new image must stay Ready.
	proofTime = 10 * time.Minute
)

const backFromFallbacks = `"web": {"fallbacks": [{"serverType": "cx33"}, {"serverType": "cpx32"}], ` +
	`"replace": {"when": ["fallback"]}}`

func TestNothingIsReplacedUnlessThePoolAsks(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		c.add(1, "cx33")
		c.add(1, "cx43")
		r.cloud.AddSnapshot(9010, "x86", map[string]string{"os": "talos"})
		r.configure(`"web": {"fallbacks": [{"serverType": "cx33"}]}`)
		r.start("0:9:cx23:fsn1:web")
		c.run(time.Hour)
		require.Zero(t, c.bought())
		for want, series := range map[float64][][]string{
			1: {{"fallback_servers"}, {"drifted_servers", "serverType"}},
			2: {{"drifted_servers", "image"}}, 3: {{"fallback_extra_monthly_cost"}},
			0: {{"drifted_servers", "cloudInit"}, {"held_nodes"}},
		} {
			for _, s := range series {
				require.InDelta(t, want, r.metric(s[0], s[1:]...), 1e-6, s)
			}
		}
	})
}

func TestFallbacksAreLeftMostExpensiveFirstOnceAnEarlierChoiceDelivers(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		c.add(1, "cx33")
		mostExpensive := c.add(1, "cpx32")[0]
		r.cloud.SellOut("cx23", "fsn1")
		r.cloud.SellOut("cx33", "fsn1")
		r.configure(backFromFallbacks, `"maxMonthlyCost": 45`) // No more than the two cost now.
		r.start("2:2:cx23:fsn1:web")
		c.run(time.Minute)
		lists, first := r.cloud.Requests(routeList), c.bought()
		spent := r.spent(func() { c.run(54 * time.Minute) })
		require.Equal(t, 2*6, c.bought(), "each earlier choice is tried every ten minutes")
		require.Equal(t, c.bought()-first, spent-(r.cloud.Requests(routeList)-lists), "a failed try costs one request")
		require.Zero(t, r.metric("failures_total"))

		r.cloud.SetStock("cx23", "fsn1", simulator.Unlimited)
		c.run(15 * time.Minute)
		require.Equal(t, []string{"cx23", "cx23"}, c.types())
		require.Equal(t, mostExpensive, r.cloud.Deleted()[0].ID)
		require.Equal(t, []int{2, 3}, []int{c.fewestNodes(), c.mostServers})
		require.InDelta(t, 2, r.metric("replacements_total", "replaced"), 0)
		require.NotContains(t, r.groupIDs(), retiring)
	})
}

func TestReplacementIsHeldAndNoMemberMayGoInItsFavour(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		old := c.add(1, "cx33")[0]
		c.drains(false)
		r.configure(backFromFallbacks)
		r.start("1:1:cx23:fsn1:web")
		c.run(time.Minute)
		replacement := r.members("web")[1]
		require.Equal(t, fmt.Sprint(old), replacement.Labels[replacesLabel])
		require.True(t, r.IsHeld(nodeOf(replacement.ID)))
		require.Equal(t, 1, r.NodeGroupForNode(nodeOf(old)).MinSize())

		c.run(time.Minute)
		require.True(t, r.IsHeld(nodeOf(replacement.ID)))
		g := r.NodeGroupForNode(nodeOf(old))
		require.Equal(t, retiring, g.ID())
		require.Equal(t, []int{0, 1, 1}, []int{g.MinSize(), g.TargetSize(), g.MaxSize()})
		options := g.GetOptions(stockOptions, true)
		require.Greater(t, options.ScaleDownUtilizationThreshold, 1.0)
		require.Less(t, options.ScaleDownUnneededTime, time.Minute)
	})
}

func TestEachReasonReplacesWhatItNamesAndNothingElse(t *testing.T) {
	for name, tc := range map[string]struct {
		replace string
		want    []string
	}{
		"image":      {`"when": ["image"]`, []string{"old-image"}},
		"cloudInit":  {`"when": ["cloudInit"]`, []string{"old-user-data"}},
		"serverType": {`"when": ["serverType"]`, []string{"other-type"}},
		"maxAge":     {`"maxAge": "30d"`, []string{"aged"}},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			for name, change := range map[string]func(*simulator.Server){
				"current":       func(*simulator.Server) {},
				"no-hash":       func(s *simulator.Server) { delete(s.Labels, userDataLabel) },
				"later-hash":    func(s *simulator.Server) { s.Labels[userDataLabel] = "v2-0123" },
				"old-user-data": func(s *simulator.Server) { s.Labels[userDataLabel] = "v1-0123456789ab" },
				"old-image":     func(s *simulator.Server) { s.Image = ubuntuX86 },
				"other-type":    func(s *simulator.Server) { s.Type = "cx43" },
				"aged":          func(s *simulator.Server) { s.Created = time.Now().AddDate(0, 0, -31) },
			} {
				s := simulator.Server{
					Name: name, Image: simulator.SnapshotX86,
					Labels: map[string]string{poolLabel: "web", userDataLabel: noUserData},
				}
				change(&s)
				r.cloud.AddServer(s)
			}
			c := newCluster(r)
			c.occupy(7)
			r.configure(`"web": {"replace": {` + tc.replace + `}}`)
			r.start("0:9:cx23:fsn1:web")
			c.run(30 * time.Minute)
			var replaced []string
			for _, s := range r.cloud.Deleted() {
				replaced = append(replaced, s.Name)
			}
			require.Equal(t, tc.want, replaced)
			require.Len(t, r.members("web"), 7)
		})
	}
}

func startRoll(r *rig, servers, surge int) *cluster {
	c := newCluster(r)
	c.add(servers, "cx23")
	r.configure(fmt.Sprintf(`"web": {"replace": {"when": ["image"], "maxSurge": %d}}`, surge))
	r.start(fmt.Sprintf("%d:%d:cx23:fsn1:web", servers, servers))
	c.run(time.Minute)
	r.cloud.AddSnapshot(9010, "x86", map[string]string{"os": "talos"})
	return c
}

func TestNewSnapshotRollsThroughAFullPoolBySurgeAtATime(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := startRoll(r, 7, 3)
		pinned := r.members("web")[0].ID
		c.pin(pinned)
		c.run(20*time.Minute + proofTime)
		require.Equal(t, 6, c.bought())
		require.Equal(t, []int{7, 10}, []int{c.fewestNodes(), c.mostServers})
		for _, s := range r.members("web") {
			require.Equal(t, s.ID != pinned, s.Image == 9010)
		}
	})
}

func TestBrokenSnapshotCostsOneServerEvenAcrossARestart(t *testing.T) {
	isSlow(t)
	simulate(t, func(t *testing.T, r *rig) {
		c := startRoll(r, 4, 3)
		c.joins = func(s simulator.Server) bool { return s.Image != 9010 }
		c.run(time.Hour)
		require.Equal(t, 1, r.logs.count("A replacement never joined"))
		r.restart()
		c.run(time.Hour)
		require.Equal(t, 1, c.bought())
		require.Len(t, r.members("web"), 4)
		require.InDelta(t, 1, r.metric("replacing_stopped"), 0)

		r.cloud.AddSnapshot(9011, "x86", map[string]string{"os": "talos"})
		c.run(15*time.Minute + proofTime)
		require.Zero(t, r.metric("drifted_servers", "image"))
		require.Equal(t, 4, c.fewestNodes())
	})
}

func TestRestartAtAnyPointBuysNoSecondReplacement(t *testing.T) {
	for at := time.Minute; at < 4*time.Minute; at += scanInterval {
		simulateCase(t, at.String(), func(t *testing.T, r *rig) {
			c := startRoll(r, 1, 2)
			c.run(at)
			r.restart()
			c.run(10*time.Minute + proofTime)
			require.Equal(t, 1, c.bought())
			require.Len(t, r.members("web"), 1)
			require.Equal(t, 1, c.fewestNodes())
		})
	}
}

func TestNodeThatIsNotDrainedIsGivenUpAndTriedEverMoreRarely(t *testing.T) {
	isSlow(t)
	simulate(t, func(t *testing.T, r *rig) {
		r.logAt(0)
		c := startRoll(r, 1, 1)
		c.drains(false)
		var bought []time.Time
		for len(bought) < 3 {
			c.run(time.Minute)
			if servers := r.members("web"); len(servers) > 1 && r.isRetiring(servers[1].ID) {
				require.False(t, r.IsHeld(nodeOf(servers[1].ID)))
				require.False(t, r.isRetiring(servers[0].ID))
				c.drains(true)
				c.await("the new server to go", func() bool { return len(r.members("web")) == 1 })
				c.drains(false)
				bought = append(bought, servers[1].Created)
			}
		}
		require.Greater(t, bought[2].Sub(bought[1]), bought[1].Sub(bought[0])+time.Hour)
		require.InDelta(t, 3, r.metric("replacements_total", "not_drained"), 0)
		require.Equal(t, 3, r.logs.count("look for a disruption budget"))
	})
}

func TestRetiringNodeStaysIfItsReplacementGoesOrThePoolStopsAsking(t *testing.T) {
	for name, upset := range map[string]func(*rig, mount){
		"a person deletes the new server": func(r *rig, _ mount) {
			r.cloud.SellOut("cx23", "fsn1")
			r.cloud.RemoveServer(r.members("web")[1].ID)
		},
		"a reload": func(_ *rig, file mount) {
			file.swap(clusterConfig(`"web": {"fallbacks": [{"serverType": "cx33"}]}`))
		},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			c := newCluster(r)
			old := c.add(1, "cx33")[0]
			c.drains(false)
			file := mountConfig(t, r, backFromFallbacks)
			r.start("0:3:cx23:fsn1:web")
			c.run(3 * time.Minute)
			require.Equal(t, retiring, r.NodeGroupForNode(nodeOf(old)).ID())
			upset(r, file)
			c.run(2 * time.Minute)
			require.Equal(t, "web@cx33-fsn1", r.NodeGroupForNode(nodeOf(old)).ID())
		})
	}
}

func TestPoolWhoseServersNeverJoinBuysOneAtATimeUntilOneDoes(t *testing.T) {
	for name, mend := range map[string]func(*cluster, mount){
		"one joins": func(c *cluster, _ mount) { c.joins = func(simulator.Server) bool { return true } },
		"its config changes": func(_ *cluster, file mount) {
			file.swap(clusterConfig(`"web": {"cloudInit": "mended"}`))
		},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			c := newCluster(r)
			c.joins = func(simulator.Server) bool { return false }
			file := mountConfig(t, r, `"web": {}`)
			r.start("0:9:cx23:fsn1:web")
			for range 2 {
				r.order("web", 5)
				c.run(16 * time.Minute)
			}
			require.InDelta(t, 10, r.metric("failures_total", "never_joined"), 0)
			require.Contains(t, r.logs.String(), "Check the join token")

			r.order("web", 5)
			c.run(20 * time.Minute)
			require.Equal(t, 10+2, c.bought())
			r.order("web", 3) // The autoscaler has cancelled the rest.
			c.run(time.Minute)
			require.Equal(t, 10+2, c.bought())
			mend(c, file)
			c.run(time.Minute)
			require.Equal(t, 10+5, c.bought())
		})
	}
}
