package hold

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

func TestNodeOfUnknownHealthGoesWithinThreeHoursOfDying(t *testing.T) {
	timings := contract.Stock()
	for _, unready := range []time.Duration{time.Minute, 20 * time.Minute, 45 * time.Minute, time.Hour, 2 * time.Hour} {
		options := contract.Options{ScaleDownUnreadyTime: unready}
		for died := time.Duration(0); died < deadNodeCycle; died += time.Minute {
			age, unheld := died, time.Duration(0)
			for ; unheld < unready+timings.RemovalTime; age += time.Minute {
				unheld += time.Minute
				if !mayBeDead(age, instance.ReadinessUnknown, options, timings) {
					unheld = 0
				}
			}
			require.LessOrEqual(t, age-died, 3*time.Hour, "unreadyTime %s, died at %s", unready, died)
		}
	}
}

func TestLargeBurstIsReleasedEarlyEnoughForTenDeletionsAScan(t *testing.T) {
	at := func(minute int) time.Time { return time.Date(2026, 1, 1, 9, minute, 0, 0, time.UTC) }
	for name, tc := range map[string]struct {
		// bought is by the minute of the hour. The server in question is of minute 59.
		bought map[int]int
		want   time.Duration
	}{
		"one scan takes ten":              {map[int]int{59: 10}, 0},
		"a burst":                         {map[int]int{59: 400}, 390 * time.Second},
		"a burst over several minutes":    {map[int]int{59: 1, 60: 200, 61: 200}, 280 * time.Second},
		"one that is due much later":      {map[int]int{59: 1, 80: 400}, 0},
		"one that was due before":         {map[int]int{59: 1, 58: 400}, 0},
		"as many as it deletes, for long": {map[int]int{59: 60, 60: 60, 61: 60, 62: 60}, 50 * time.Second},
	} {
		var ends hourEnds
		for minute, servers := range tc.bought {
			for range servers {
				ends.add(at(minute))
			}
		}
		require.Equal(t, tc.want, ends.queueTime(at(59), contract.Stock()), name)
	}
}

func TestHoldsOfAMember(t *testing.T) {
	now := time.Now()
	view := func(node kubeview.Node) *kubeview.Snapshot {
		node.ServerID, node.Ready = 1, true
		return kubeview.NewSnapshot([]kubeview.Node{node}, nil, nil)
	}
	plain, claims := view(kubeview.Node{}), []string{"shop/data"}
	for name, tc := range map[string]struct {
		view *kubeview.Snapshot
		// age is that of the member, which was bought as a replacement. other is the phase of another replacement.
		age   time.Duration
		other replacement.Phase
		want  Reason
	}{
		"another may need its room": {plain, 5 * time.Minute, replacement.Retiring, ForReplacement},
		"not one that was given up": {plain, 5 * time.Minute, replacement.GivenUp, ""},
		"only for one drain":        {plain, 40 * time.Minute, replacement.Retiring, ""},
		"a local volume":            {view(kubeview.Node{LocalClaims: claims}), time.Hour, "", ForVolume},
		"unless it is annotated": {
			view(kubeview.Node{LocalClaims: claims, ReplaceRequested: true}), time.Hour, "", "",
		},
		"a stale view": {
			plain.WithStaleness(kubeview.Staleness{Reason: "timeout"}), time.Hour, "", ForStaleView,
		},
		"no view": {nil, time.Hour, "", ""},
	} {
		in := instance.Instance{Phase: instance.Running, Joined: now, Node: instance.Node{Readiness: instance.Ready}}
		in.Server = instance.Server{
			ID: 1, Created: now.Add(-tc.age), Labels: map[string]string{config.ReplacesLabel: "9"},
		}
		rules := RulesFor(fleet.State{Pools: []fleet.Pool{{Replacements: replacement.Records{2: {Phase: tc.other}}}}})
		group := fleet.Group{Spec: &resolve.Group{Pool: &config.Pool{}}}
		require.Equal(t, tc.want, rules.Of(in, group, tc.view, contract.Stock(), now), name)
	}
}
