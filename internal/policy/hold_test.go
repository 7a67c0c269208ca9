package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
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

func TestNewNodeStaysWhileAnotherPoolsReplacementMayNeedItsRoom(t *testing.T) {
	for name, tc := range map[string]struct {
		age   time.Duration
		other replacement.Phase
		want  Hold
	}{
		"under way":          {5 * time.Minute, replacement.Retiring, ForReplacement},
		"given up":           {5 * time.Minute, replacement.GivenUp, ""},
		"only for one drain": {40 * time.Minute, replacement.Retiring, ""},
	} {
		s := newScene(t)
		done := s.add("small", newImage).aged(tc.age).running(0)
		done.Server.Labels[config.ReplacesLabel] = "99"
		s.addPool("ci")
		s.addPair(tc.other, time.Minute)
		require.Equal(t, tc.want, Remember(s.world()).HoldOf(done.Instance, s.Groups[0], nil, s.Timings, sceneTime), name)
	}
}
