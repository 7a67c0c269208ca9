package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/require"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// choose offers the expander groups that each need so many nodes for ten pods.
func (r *rig) choose(nodes map[string]int) (kept []string) {
	var options []hetzner.ExpansionOption
	for id, n := range nodes {
		options = append(options, hetzner.ExpansionOption{NodeGroupID: id, NodeCount: n, Pods: 10})
	}
	for _, option := range r.BestOptions(options) {
		kept = append(kept, option.NodeGroupID)
	}
	return kept
}

// enforceMin is --enforce-node-group-min-size, which asks no expander.
func (r *rig) enforceMin() {
	for _, g := range r.NodeGroups() {
		if n := g.MinSize() - g.TargetSize(); n > 0 {
			r.order(g.ID(), n)
		}
	}
}

func (r *rig) typesBought() map[string]int {
	types := map[string]int{}
	for _, s := range r.cloud.Servers() {
		types[s.Type]++
	}
	return types
}

func TestWithTheExpanderEveryChoiceIsOpenAndTheEarliestOnOfferIsBought(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.options.Expander = true
		startWithFallbacks(r, "0:9")
		require.Equal(t, []string{first, second, third}, r.withRoom())
		require.NotContains(t, r.logs.String(), "stays Pending")
		require.Equal(t, []string{first}, r.choose(map[string]int{third: 1, second: 1, first: 3}))

		require.Equal(t, []string{third}, r.choose(map[string]int{third: 1}),
			"a pod whose volume is in nbg1 fits nothing else")
		r.grow(third, 1)
		require.Equal(t, "nbg1", r.members("web")[0].Location)
	})
}

func TestFallbackThatTheExpanderDidNotJustChooseIsRefused(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.options.Expander = true
		startWithFallbacks(r, "0:9")
		r.choose(map[string]int{second: 1})
		r.scan(scanInterval)
		require.ErrorContains(t, r.group(second).IncreaseSize(1), "check that the autoscaler can reach the expander")

		r.cloud.SellOut("cx23", "fsn1")
		r.orderSoldOut(first)
		r.grow(third, 1) // The autoscaler has backed off from the two before it, so it is needed.
		require.Len(t, r.running(third), 1)
	})
}

func TestFallbackStandsInOnlyForAsLongAsTheAutoscalerBacksOff(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.options.Expander = true
		startWithFallbacks(r, "2:9")
		r.cloud.SellOut("cx23", "fsn1")
		for _, backoff := range []time.Duration{5 * time.Minute, 10 * time.Minute} {
			r.orderSoldOut(first)
			r.scan(backoff - time.Minute)
			require.Equal(t, 2, r.group(second).MinSize())
			r.scan(2 * time.Minute)
			require.ErrorContains(t, r.group(second).IncreaseSize(1), "an earlier choice can deliver")
			require.Equal(t, 2, r.group(first).MinSize())
		}
	})
}

func TestOutageLengthensTheBackoffOfALaterStockOut(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.options.Expander = true
		startWithFallbacks(r, "2:9")
		r.cloud.Inject(simulator.Fault{Route: routeCreate})
		r.order(first, 1)
		r.scan(2 * time.Minute)
		r.takeFailures(first, 1, "api_error")
		r.scan(6 * time.Minute)
		r.cloud.ClearFaults()
		r.cloud.SellOut("cx23", "fsn1")
		r.orderSoldOut(first)
		r.scan(9 * time.Minute)
		require.Equal(t, 2, r.group(second).MinSize())
	})
}

func TestFallbackInAnotherLocationGetsANoticeWithoutTheExpander(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.env["HCLOUD_STRICT"] = "true"
		startWithFallbacks(r, "0:9")
		r.scan(3 * time.Hour)
		require.Equal(t, 1, r.logs.count("a pod that gets a volume in nbg1 stays Pending"))
	})
}

func TestExpanderLeavesThePoolToTheUsersUnlessAskedForTheCheapest(t *testing.T) {
	for cheapest, want := range map[bool][]string{false: {"small", "large"}, true: {"large"}} {
		simulateCase(t, fmt.Sprint(cheapest), func(t *testing.T, r *rig) {
			r.options.Expander, r.options.ExpanderCheapest = true, cheapest
			r.configure(`"small": {}, "large": {}`)
			r.start("0:9:cx23:fsn1:small", "0:9:cx43:fsn1:large")
			require.ElementsMatch(t, want, r.choose(map[string]int{"small": 4, "large": 1}))
		})
	}
}

func TestHalfFilledOrderLeavesExactlyTheShortfallToTheNextChoice(t *testing.T) {
	for _, late := range []bool{false, true} {
		simulateCase(t, fmt.Sprint("late=", late), func(t *testing.T, r *rig) {
			startWithFallbacks(r, "0:9")
			r.cloud.SetLateStockOut(late)
			r.cloud.SetStock("cx23", "fsn1", 3)
			r.order(first, 5)
			time.Sleep(scanInterval - time.Second)
			require.Empty(t, r.failed(first), "not even in mid-loop may the autoscaler see a failure")
			require.Equal(t, 5, r.size(first))

			r.scan(time.Second)
			require.Empty(t, r.failed(first))
			require.Equal(t, 3, r.size(first))
			require.Equal(t, []string{second}, r.withRoom())
			require.InDelta(t, 2, r.metric("failures_total", "out_of_stock"), 0)
		})
	}
}

func TestNoCauseOfAHalfFilledOrderHasTheExpanderBuyItAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		ceiling string
		before  func(*rig)
		arrive  int
	}{
		"one does not boot": {"", func(r *rig) {
			r.cloud.InjectAction(simulator.ActionFault{Command: "create_server", Skip: 4, Times: 1})
		}, 4},
		"the ceiling": {`, "maxMonthlyCost": 72`, func(*rig) {}, 3},
		"the fallback was sold out a while ago": {"", func(r *rig) {
			r.cloud.SellOut("cx33", "fsn1")
			r.choose(map[string]int{"web@cx33-fsn1": 1})
			r.orderSoldOut("web@cx33-fsn1")
			r.scan(10 * time.Minute)
			r.cloud.SetStock("cpx22", "fsn1", 2)
		}, 2},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.options.Expander = true
			r.configure(`"web": {"fallbacks": [{"serverType": "cx33"}]` + tc.ceiling + `}`)
			r.start("0:9:cpx22:fsn1:web")
			tc.before(r)
			r.order("web", 5)
			for range 6 {
				require.Empty(t, r.failed("web"))
				r.scan(scanInterval)
			}
			require.Equal(t, tc.arrive, r.size("web"))
			require.Equal(t, []string{"web@cx33-fsn1"}, r.withRoom())
		})
	}
}

func TestHalfFilledOrderIsReportedWhereThereIsNoNextChoice(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		startWithFallbacks(r, "0:9")
		r.cloud.SellOut("cx23", "fsn1")
		r.cloud.SellOut("cax11", "fsn1")
		r.orderSoldOut(first)
		r.orderSoldOut(second)
		r.cloud.SetStock("cx23", "nbg1", 3)
		r.order(third, 5)
		r.scan(scanInterval)
		r.takeFailures(third, 2, "out_of_stock")
	})
}

func TestAutoFallbacksAreLargeEnoughCheapEnoughAndInOrder(t *testing.T) {
	for name, tc := range map[string]struct {
		offer, entry string
		want         []string
	}{
		"the defaults": {"cx23:fsn1", `"autoFallbacks": {}`, []string{"cx33-fsn1"}},
		"by price, then by location": {
			"cx23:fsn1", `"autoFallbacks": {"locations": ["hel1", "fsn1", "nbg1"]}`,
			[]string{"cx23-hel1", "cx23-nbg1", "cx33-hel1", "cx33-fsn1", "cx33-nbg1"},
		},
		"after those that are listed": {
			"cx23:fsn1", `"fallbacks": [{"serverType": "cx43"}], "autoFallbacks": {"maxPriceFactor": 3.5}`,
			[]string{"cx43-fsn1", "cx33-fsn1", "cpx22-fsn1"},
		},
		"the same architecture": {"cax11:fsn1", `"autoFallbacks": {}`, []string{"cax21-fsn1"}},
		"dedicated if it is":    {"ccx13:fsn1", `"autoFallbacks": {"maxPriceFactor": 2.1}`, []string{"ccx23-fsn1"}},
		"no smaller disk": {
			"cpx32:fsn1", `"autoFallbacks": {"maxPriceFactor": 1}`, []string{"cx43-fsn1", "cx53-fsn1"},
		},
		"in the network's zone": {"cpx22:fsn1", `"network": "k8s", "autoFallbacks": {"locations": ["sin"]}`, nil},
		"anywhere without one": {
			"cpx22:fsn1", `"autoFallbacks": {"locations": ["sin"], "maxPriceFactor": 1.4}`, []string{"cpx22-sin"},
		},
		"in no unknown location": {"cx23:fsn1", `"autoFallbacks": {"locations": ["ber1"]}`, nil},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.configure(`"web": {` + tc.entry + `}`)
			r.start("0:9:" + tc.offer + ":web")
			want := []string{"web"}
			for _, offer := range tc.want {
				want = append(want, "web@"+offer)
			}
			require.Equal(t, want, r.groupIDs())
		})
	}
}

func TestAutoFallbacksStopAtTwelveAndFollowTheCatalogue(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.options.Expander = true
		r.configure(`"web": {"autoFallbacks": {"locations": ["fsn1", "nbg1", "hel1"], "maxPriceFactor": 100}}`)
		r.start("0:9:cx23:fsn1:web")
		require.Len(t, r.groupIDs(), 1+12)
		require.Equal(t, []string{"web@cx43-fsn1"}, r.choose(map[string]int{
			"web@cx23-nbg1": 5, "web@cx33-fsn1": 3, "web@cx43-fsn1": 1,
		}), "it is the cheapest for these pods")

		r.cloud.UpdateServerType("cx33", func(t *schema.ServerType) {
			t.Locations[0].Deprecation = &schema.DeprecationInfo{UnavailableAfter: time.Now().AddDate(1, 0, 0)}
		})
		r.scan(61 * time.Minute)
		require.Len(t, r.groupIDs(), 1+12)
		require.NotContains(t, r.groupIDs(), "web@cx33-fsn1")
	})
}

func TestAutoFallbacksOutliveTheFirstChoice(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"autoFallbacks": {}}`)
		r.start("0:9:cx23:fsn1:web")
		r.cloud.UpdateServerType("cx23", func(t *schema.ServerType) {
			t.Locations, t.Prices = t.Locations[1:], t.Prices[1:]
		})
		r.scan(2 * time.Hour)
		require.Error(t, r.group("web").IncreaseSize(1))
		r.grow("web@cx33-fsn1", 1)
		require.Equal(t, map[string]int{"cx33": 1}, r.typesBought())

		r.restart()
		require.Equal(t, 1, r.logs.count("the API has no price for cx23 in fsn1 to compare with"))
	})
}

func TestExpanderPassesOverAPoolAtItsOwnCeiling(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.options.Expander, r.options.ExpanderCheapest = true, true
		r.configure(`"capped": {"maxMonthlyCost": 12}, "web": {}`)
		r.start("0:9:cx23:fsn1:capped", "0:9:cpx32:fsn1:web")
		both := map[string]int{"capped": 1, "web": 1}
		require.Equal(t, []string{"capped"}, r.choose(both))
		r.grow("capped", 2)
		require.Equal(t, []string{"web"}, r.choose(both))
	})
}

func TestMemberThatMatchesNoChoiceGetsAClosedGroupThatCounts(t *testing.T) {
	const leftover = "web@cx43-hel1"
	simulate(t, func(t *testing.T, r *rig) {
		r.options.Expander = true
		r.addRunning("cx43", "hel1", 3)
		r.start("2:5:cx23:fsn1:web")
		require.Equal(t, []string{"web"}, r.withRoom())
		require.Equal(t, []int{0, 2}, []int{r.group("web").MinSize(), r.group("web").MaxSize()})
		require.Equal(t, 2, r.group(leftover).MinSize())

		require.NoError(t, r.remove(leftover, r.running(leftover)...))
		r.scan(2 * time.Minute)
		require.Equal(t, []string{"web"}, r.groupIDs())
	})
}

func TestPoolsOwnCeilingLeavesRoomForTheOthers(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"greedy": {"maxMonthlyCost": 20}, "web": {}`, `"maxMonthlyCost": 30`)
		r.start("0:9:cx23:fsn1:greedy", "0:9:cx23:fsn1:web")
		r.grow("greedy", 9)
		require.Contains(t, r.takeFailures("greedy", 6, "cost_limit").ErrorMessage, "nodeConfigs.greedy.maxMonthlyCost")
		r.grow("web", 3)
		require.Contains(t, r.takeFailures("web", 1, "cost_limit").ErrorMessage, "the pools cost")
		r.requireHealthy(2)
	})
}

func TestCallToTheExpanderDoesNotWakeAStandby(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		require.NoError(t, r.build("0:3:cx23:fsn1:web"))
		time.Sleep(time.Hour)
		require.Zero(t, r.spent(func() {
			r.choose(map[string]int{"web": 1})
			time.Sleep(time.Minute)
		}))
	})
}
