package repair

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/diagram"
)

var (
	start   = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	timings = contract.Stock()
)

const (
	joining, settling, retiring  = replacement.Joining, replacement.Settling, replacement.Retiring
	vacating, lingering, givenUp = replacement.Vacating, replacement.Lingering, replacement.GivenUp
)

func with(progress policy.Progress) Facts {
	return Facts{New: progress, Deadline: start.Add(time.Hour)}
}

func TestDiagramHasExactlyTheSteps(t *testing.T) {
	ready, protected, draining := with(policy.AllReady), with(policy.AllReady), with(policy.AllReady)
	protected.Protection.Code, draining.Draining = replacement.Protected, true
	made := diagram.Edges{}
	for name, step := range map[string]struct {
		from  replacement.Phase
		facts Facts
		after time.Duration
		to    replacement.Phase
	}{
		"still starting":             {joining, with(policy.NotYetReady), 0, joining},
		"but not for ever":           {joining, with(policy.NotYetReady), 2 * time.Hour, givenUp},
		"never Ready":                {joining, with(policy.NeverReady), 0, givenUp},
		"found dead after a restart": {joining, with(policy.NoLongerReady), 0, lingering},
		"Ready":                      {joining, ready, 0, settling},
		"no longer":                  {settling, with(policy.NotYetReady), 0, joining},
		"the new server is deleted":  {settling, with(policy.AllGone), 0, givenUp},
		"no move in a drain":         {settling, draining, 0, settling},
		"no wait for a proof":        {settling, ready, 0, retiring},
		"the new Node falls silent":  {retiring, with(policy.NotYetReady), 0, lingering},
		"the dead one is removed":    {retiring, ready, 9 * time.Minute, retiring},
		"or is not":                  {retiring, ready, 10 * time.Minute, lingering},
		"protected meanwhile":        {retiring, protected, 0, givenUp},
		"nor is one that goes first": {vacating, with(policy.AllGone), 10 * time.Minute, lingering},
		"protected, with no new one": {vacating, protected, 0, replacement.Waiting},
		"protected while it lingers": {lingering, protected, 0, replacement.Waiting},
	} {
		r := replacement.Replacement{Phase: step.from, Since: start}
		require.Equal(t, step.to, Next(r, step.facts, timings, start.Add(step.after)).Phase, name)
		made.Add(step.from, step.to)
	}
	made.Add(replacement.Waiting, joining) // Review starts a repair.
	made.Add(replacement.Waiting, vacating)
	require.Equal(t, made, diagram.Read(t, "The life of a repair"))
}

func TestEveryRepairFreesItsSlotWithinTwoHours(t *testing.T) {
	for _, phase := range []replacement.Phase{joining, settling, retiring, vacating} {
		for _, progress := range policy.Progresses {
			for _, draining := range []bool{false, true} {
				r, facts := replacement.Replacement{Phase: phase, Since: start}, with(progress)
				facts.Draining = draining
				for now := start; r.Phase != lingering && r.Phase != givenUp; now = now.Add(time.Minute) {
					require.Less(t, now.Sub(start), 2*time.Hour, "from %s with %+v", phase, facts)
					r, _ = replacement.Next(r, Next(r, facts, timings, now), now)
				}
			}
		}
	}
}

func died(name string, after time.Duration) policy.Member {
	return policy.Member{Instance: &instance.Instance{Name: name}, Health: policy.Off, HealthSince: start.Add(after)}
}

func TestRepairsInARowWaitEverLonger(t *testing.T) {
	for name, tc := range map[string]struct {
		earlier int
		gap     time.Duration
		wait    time.Duration
	}{
		"the second":                    {1, time.Hour, 0},
		"the third":                     {2, time.Hour, 30 * time.Minute},
		"the fourth":                    {3, time.Hour, time.Hour},
		"the hundredth":                 {99, time.Hour, 4 * time.Hour},
		"after a long time":             {5, 4 * time.Hour, 0},
		"one that died before the last": {5, -time.Minute, 0},
	} {
		streak, dead := Streak{Count: tc.earlier, At: start}, died("web-1", tc.gap)
		due := dead.HealthSince.Add(tc.wait)
		require.Equal(t, tc.wait > 0, streak.Pause(dead, due.Add(-time.Second)).Exists(), name)
		require.False(t, streak.Pause(dead, due).Exists(), name)
	}
}

func TestStreakCountsEachDeathOnceAndSurvivesInALabel(t *testing.T) {
	var streak Streak
	for _, dead := range []policy.Member{died("a", 0), died("a", 0), died("b", time.Hour), died("c", time.Hour)} {
		streak = streak.Repaired(dead, dead.HealthSince.Add(10*time.Minute))
	}
	require.Equal(t, 2, streak.Count, "b and c died together")
	require.Len(t, streak.Deaths, 3)

	carrier := died("d", 0)
	carrier.Server.Labels = map[string]string{streak.Label().Key: streak.Label().Value}
	recalled, recorded := Streak{}.Recall(carrier)
	require.True(t, recorded)
	require.Equal(t, 2, recalled.Count)
	require.True(t, streak.At.Equal(recalled.At))
}
