package capacity_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
)

var (
	now   = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	later = now.Add(time.Minute)
)

type groups = []capacity.GroupState

func TestMinAndMaxHoldAcrossGroups(t *testing.T) {
	plain := capacity.Bounds{Min: 3, Max: 10, Surge: 1}
	usesOurExpander := capacity.Bounds{Min: 3, Max: 10, UsesOurExpander: true}
	for name, tc := range map[string]struct {
		pool        capacity.Bounds
		groups      groups
		mins, maxes []int
	}{
		"an empty pool grows its first choice": {plain, groups{{}, {}}, []int{3, 0}, []int{10, 0}},
		"running servers get the min first":    {plain, groups{{Queued: 3}, {Running: 2}}, []int{1, 2}, []int{8, 2}},
		"failed orders take room, and no min": {
			plain, groups{{Failed: 4, PassedOver: true}, {}}, []int{0, 3}, []int{10, 6},
		},
		"a blocked choice is passed over": {
			plain, groups{{Blocked: true, PassedOver: true}, {Blocked: true, PassedOver: true}, {}, {}},
			[]int{0, 0, 3, 0}, []int{10, 10, 10, 0},
		},
		"all are open when all have failed": {
			plain, groups{{PassedOver: true}, {PassedOver: true}}, []int{3, 0}, []int{10, 10},
		},
		"a fallback stays open for its loop": {plain, groups{{}, {WasNeeded: true}}, []int{3, 0}, []int{10, 10}},
		"a closed choice has no room": {
			plain, groups{{Starting: 3, Closed: true, PassedOver: true}, {}}, []int{3, 0}, []int{3, 7},
		},
		"a removed group counts, and is closed": {
			usesOurExpander, groups{{}, {Running: 4, Removed: true}}, []int{0, 3}, []int{6, 4},
		},
		"the expander opens what is usable": {
			usesOurExpander, groups{{}, {Blocked: true}, {}}, []int{3, 0, 0}, []int{10, 0, 10},
		},
		"an unlisted pool orders no min": {
			capacity.Bounds{Min: 3, Max: 10, Unlisted: true}, groups{{Running: 1}}, []int{1}, []int{10},
		},
		"nor does a closed choice": {
			usesOurExpander, groups{{Starting: 2, Closed: true}, {}}, []int{2, 0}, []int{2, 8},
		},
		"a large server counts as several": {
			usesOurExpander, groups{{Running: 1}, {Weight: 2}, {Weight: 4, Running: 1}}, []int{2, 0, 1}, []int{6, 2, 2},
		},
		"large ones leave room for the min": {
			capacity.Bounds{Min: 5, Max: 8, UsesOurExpander: true}, groups{{}, {Weight: 2}, {Weight: 4}},
			[]int{5, 0, 0}, []int{8, 3, 1},
		},
		"the min passes a size that is too large": {
			plain, groups{{PassedOver: true}, {Weight: 4}, {}}, []int{0, 0, 3}, []int{10, 2, 10},
		},
		"thirds add up": {
			capacity.Bounds{Max: 4, UsesOurExpander: true}, groups{{}, {Weight: 4.0 / 3, Running: 2}}, []int{0, 0},
			[]int{1, 3},
		},
		"a pool above its max": {
			plain, groups{{Running: 8}, {Running: 4}}, []int{3, 0}, []int{6, 4},
		},
		"a replacement frees no member": {
			plain, groups{{Running: 3, Surge: 1, Awaited: 1}}, []int{4}, []int{11},
		},
		"a retiring server can go": {
			plain, groups{{Running: 3}, {Surge: 1, Removed: true}}, []int{3, 0}, []int{10, 1},
		},
		"an additional server has no min": {
			plain, groups{{Additional: 1}, {Running: 3}}, []int{0, 3}, []int{7, 3},
		},
	} {
		var mins, maxes []int
		for _, limits := range capacity.Share(tc.pool, tc.groups) {
			mins, maxes = append(mins, limits.Min), append(maxes, limits.Max)
		}
		require.Equal(t, [][]int{tc.mins, tc.maxes}, [][]int{mins, maxes}, name)
	}
}

func TestCreateIsJudgedByTheServersThatExist(t *testing.T) {
	pool := capacity.Bounds{Max: 5, Surge: 1}
	for name, tc := range map[string]struct {
		groups    groups
		verdict   capacity.Verdict
		surgeRoom int
	}{
		"orders are no servers":         {groups{{Queued: 1, Failed: 9, Running: 4}}, capacity.Send, 1},
		"a large server must fit whole": {groups{{Weight: 2}, {Weight: 4, Running: 1}}, capacity.Refuse, 2},
		"a large replacement counts as one": {
			groups{{Running: 0}, {Weight: 4, Running: 1, Surge: 1}}, capacity.Send, 1,
		},
		"a full pool":                   {groups{{Running: 3}, {Starting: 2}}, capacity.Refuse, 1},
		"a clean-up keeps its place":    {groups{{Running: 4, Discarding: 1}}, capacity.Hold, 1},
		"a replacement takes no place":  {groups{{Running: 4, Surge: 1}}, capacity.Send, 1},
		"the surge is a hard limit":     {groups{{Running: 4, Surge: 1, SurgeOrders: 1}}, capacity.Hold, 0},
		"an additional server takes it": {groups{{Running: 5, Additional: 1}}, capacity.Refuse, 0},
	} {
		require.Equal(t, tc.verdict, capacity.Admit(pool, tc.groups, tc.groups[0]), name)
		require.Equal(t, tc.surgeRoom, capacity.SurgeRoom(pool, tc.groups), name)
	}
}

func TestSlowStartWidensWithEachAcceptedCreate(t *testing.T) {
	width := func(s capacity.SlowStart, probes int) (n int) {
		for s.Allows(n, probes, now) {
			n++
		}
		return n
	}
	var start capacity.SlowStart
	one, smallPause := start.Accepted(9)
	_, largePause := start.Accepted(10)
	two, laterPause := one.Accepted(50)
	drained, _ := two.Accepted(0)
	require.Equal(t, []time.Duration{0, 5 * time.Second, 0}, []time.Duration{smallPause, largePause, laterPause})
	require.Equal(t, []int{1, 2, 3, 1, 1}, []int{
		width(start, 0), width(one, 0), width(two, 0), width(drained, 0), width(two.Refused(), 0),
	})

	probing := capacity.ProbeUntil(later)
	require.Equal(t, []int{1, 0, 0, 1}, []int{
		width(probing, 0), width(probing, 1), width(probing.Refused(), 1), width(capacity.ProbeUntil(now), 1),
	})
}

func TestCeilingTakesWhatFitsToTheCent(t *testing.T) {
	for name, tc := range map[string]struct {
		ceiling capacity.Ceiling
		price   float64
		want    int
	}{
		"exactly":      {capacity.Ceiling{Limit: 17.97}, 5.99, 3},
		"a cent short": {capacity.Ceiling{Limit: 17.96}, 5.99, 2},
		"already over": {capacity.Ceiling{Limit: 10, Spent: 50}, 5.99, 0},
		"plenty":       {capacity.Ceiling{Limit: 1e300}, 5.99, 5},
		"free":         {capacity.Ceiling{Limit: 1, Spent: 1}, 0, 5},
	} {
		require.Equal(t, tc.want, tc.ceiling.Fits(5, tc.price), name)
	}
}

func TestServerTakesAnotherPoolsPlaceOnlyWhenItsOwnAreGone(t *testing.T) {
	for want, candidates := range [][]capacity.PlacementGroup{
		{{Free: 0, Reserved: 1}, {Free: 0}},
		{{Free: 0, Reserved: 1}, {Free: 1}, {Free: 1}},
		{{Free: 5}, {Free: 0, Reserved: 1}, {Free: 1, Reserved: 1}},
	} {
		require.Equal(t, want, capacity.Place(candidates))
	}
}

func TestExpanderKeepsOneOptionOfEachPool(t *testing.T) {
	option := func(pool string, rank int, price float64, nodes, pods int) capacity.Option {
		return capacity.Option{Pool: pool, Rank: rank, Price: price, Nodes: nodes, Pods: pods, Auto: rank >= 10}
	}
	unusable := capacity.Option{Pool: "a", Unusable: true}
	for name, tc := range map[string]struct {
		options        []capacity.Option
		each, cheapest []int
	}{
		"the earliest, at any price": {
			[]capacity.Option{option("a", 2, 1, 1, 1), option("a", 1, 9, 1, 1)}, []int{1}, []int{1},
		},
		"a listed one before any auto": {
			[]capacity.Option{option("a", 10, 1, 1, 1), option("a", 1, 9, 1, 1)}, []int{1}, []int{1},
		},
		"the cheapest auto": {
			[]capacity.Option{option("a", 10, 1, 4, 4), option("a", 11, 3, 1, 4), option("a", 12, 3, 1, 4)}, []int{1},
			[]int{1},
		},
		"none that would refuse":       {[]capacity.Option{unusable, option("a", 1, 9, 1, 1)}, []int{1}, []int{1}},
		"unless there is nothing else": {[]capacity.Option{unusable}, []int{0}, []int{0}},
		"nor a pool that would":        {[]capacity.Option{unusable, option("b", 0, 0, 1, 1)}, []int{1}, []int{1}},
		"pools by their cost for a pod": {
			[]capacity.Option{option("a", 0, 1, 1, 1), option("b", 0, 2, 1, 3)}, []int{0, 1}, []int{1},
		},
		"a tie is left to the next": {
			[]capacity.Option{option("a", 0, .1, 3, 3), option("b", 0, .3, 1, 3)}, []int{0, 1}, []int{0, 1},
		},
		"so are unknown prices": {
			[]capacity.Option{option("a", 0, 0, 1, 1), option("b", 0, 0, 1, 1)}, []int{0, 1}, []int{0, 1},
		},
	} {
		require.Equal(t, tc.each, capacity.Choose(tc.options, false), name)
		require.Equal(t, tc.cheapest, capacity.Choose(tc.options, true), name)
	}
}
