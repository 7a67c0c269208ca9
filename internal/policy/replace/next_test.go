package replace

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/repair"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/diagram"
)

const (
	absent, waiting, joining    = replacement.Absent, replacement.Waiting, replacement.Joining
	settling, retiring, givenUp = replacement.Settling, replacement.Retiring, replacement.GivenUp
	deadline                    = 80 * time.Minute
)

var timings = contract.Stock()

func in(phase replacement.Phase) replacement.Replacement {
	r := replacement.Replacement{Phase: phase, Since: sceneTime, Reason: "image"}
	if phase.HasServers() {
		r.New = []instance.Key{7}
	}
	return r
}

// scan is a loop in which the old server is to go and its new one has long been Ready, with one thing changed.
func scan(change func(*facts)) facts {
	f := facts{
		Facts:  repair.Facts{New: policy.AllReady, Deadline: sceneTime.Add(deadline)},
		wanted: true, readyFor: time.Hour, mayKeepBoth: true,
	}
	change(&f)
	return f
}

func progress(p policy.Progress) facts { return scan(func(f *facts) { f.New = p }) }

var (
	well       = progress(policy.AllReady)
	starting   = progress(policy.NotYetReady)
	young      = scan(func(f *facts) { f.readyFor = 59 * time.Second })
	unproven   = scan(func(f *facts) { f.proof.Code = replacement.Proof })
	draining   = scan(func(f *facts) { f.Draining = true })
	protected  = scan(func(f *facts) { f.Protection.Code = replacement.Protected })
	filled     = scan(func(f *facts) { f.filled = true })
	filledMax  = scan(func(f *facts) { f.filled, f.mayKeepBoth = true, false })
	hindered   = scan(func(f *facts) { f.wait.Code, f.mayKeepBoth = replacement.Paused, false })
	rolledBack = scan(func(f *facts) { f.wanted = false })
	needed     = scan(func(f *facts) { f.wanted, f.filled = false, true })
	partNeeded = scan(func(f *facts) { f.New, f.filled = policy.OneGone, true })
	ordered    = replacement.Ordered{New: []instance.Key{8}}
	soldOut    = replacement.Failed{New: 7, Outcome: replacement.Unavailable}
	oldIsGone  = replacement.Ended{OldIsGone: true}
)

type step[Input any] struct {
	from    replacement.Phase
	input   Input
	after   time.Duration
	to      replacement.Phase
	outcome replacement.Outcome
}

var decided = map[string]step[facts]{
	"still starting":                 {joining, starting, time.Hour, joining, ""},
	"but not for ever":               {joining, starting, 2 * time.Hour, givenUp, replacement.NotDrained},
	"never Ready":                    {joining, progress(policy.NeverReady), 0, givenUp, replacement.NeverJoined},
	"deleted before it was Ready":    {joining, progress(policy.AllGone), 0, givenUp, replacement.NotBooted},
	"Ready, and held for one loop":   {joining, well, 0, settling, ""},
	"filled at once":                 {joining, filled, 0, waiting, replacement.Filled},
	"its DaemonSets start":           {settling, young, 0, settling, ""},
	"a new build proves itself":      {settling, unproven, time.Hour, settling, ""},
	"settled":                        {settling, well, 0, retiring, ""},
	"a pause lets it finish":         {settling, hindered, 0, retiring, ""},
	"no move in a drain":             {settling, draining, 0, settling, ""},
	"Ready no longer":                {settling, starting, 0, joining, ""},
	"filled while it settles":        {settling, filled, 0, waiting, replacement.Filled},
	"filled, with no room for both":  {settling, filledMax, 0, retiring, ""},
	"rolled back":                    {settling, rolledBack, 0, givenUp, replacement.Cancelled},
	"waiting for the drain":          {retiring, well, 39 * time.Minute, retiring, ""},
	"not drained":                    {retiring, well, 40 * time.Minute, givenUp, replacement.NotDrained},
	"a drain that has begun may end": {retiring, draining, time.Hour, retiring, ""},
	"the new Node fails":             {retiring, starting, 0, givenUp, replacement.NotDrained},
	"the new server is deleted":      {retiring, progress(policy.OneGone), 0, givenUp, replacement.NotDrained},
	"protected meanwhile":            {retiring, protected, 0, givenUp, replacement.NotDrained},
	"filled before the drain":        {retiring, filled, 0, waiting, replacement.Filled},
	"given up until they are gone":   {givenUp, hindered, time.Hour, givenUp, ""},
	"which they are":                 {givenUp, progress(policy.AllGone), 0, waiting, ""},
	"tried again for free":           {givenUp, well, 0, joining, ""},
	"pods need what is left":         {givenUp, partNeeded, 0, waiting, ""},
	"no free try with a part":        {givenUp, progress(policy.OneGone), 0, givenUp, ""},
	"withdrawn":                      {givenUp, rolledBack, 0, givenUp, ""},
	"withdrawn, and pods need it":    {givenUp, needed, 0, absent, ""},
}

var recorded = map[string]step[replacement.Event]{
	"a reason that must wait":  {absent, replacement.Verdict{Phase: waiting}, 0, waiting, ""},
	"and goes away":            {waiting, replacement.Verdict{}, 0, absent, ""},
	"ordered at once":          {absent, ordered, 0, joining, ""},
	"ordered after a wait":     {waiting, ordered, 0, joining, ""},
	"the rest follow a proof":  {settling, ordered, 0, joining, ""},
	"found given up":           {absent, replacement.Found{New: 7, GivenUp: true}, 0, givenUp, ""},
	"found while it waits":     {waiting, replacement.Found{New: 7, GivenUp: true}, 0, givenUp, ""},
	"sold out":                 {joining, soldOut, 0, givenUp, replacement.Unavailable},
	"an earlier try's failure": {joining, replacement.Failed{New: 6}, 0, joining, ""},
	"the old one goes first":   {joining, oldIsGone, 0, absent, ""},
	"drained unasked":          {settling, oldIsGone, 0, absent, ""},
	"replaced":                 {retiring, oldIsGone, 0, absent, replacement.Replaced},
	"replace is turned off":    {retiring, replacement.Ended{}, 0, absent, ""},
	"a stale view":             {settling, replacement.Suspended{}, 0, settling, ""},
}

func TestDiagramHasExactlyTheSteps(t *testing.T) {
	made := diagram.Edges{}
	check := func(name string, s step[replacement.Event]) {
		r, outcome := replacement.Next(in(s.from), s.input, sceneTime.Add(s.after))
		require.Equal(t, s.to, r.Phase, name)
		require.Equal(t, s.outcome, outcome, name)
		require.Equal(t, r.Phase.HasServers(), len(r.New) > 0, name)
		made.Add(s.from, r.Phase)
	}
	for name, s := range decided {
		verdict := next(in(s.from), s.input, timings, sceneTime.Add(s.after))
		check(name, step[replacement.Event]{s.from, verdict, s.after, s.to, s.outcome})
	}
	for name, s := range recorded {
		check(name, s)
	}
	require.Equal(t, made, diagram.Read(t, "The life of a replacement"))
}

// everyFact returns every combination of what next goes by.
func everyFact() (all []facts) {
	some := func(bit bool) cause { return because(bit, replacement.Turn, "") }
	for _, p := range policy.Progresses {
		for bits := range 1 << 8 {
			bit := func(i int) bool { return bits>>i&1 == 1 }
			f := facts{
				wanted: bit(0), wait: some(bit(1)), proof: some(bit(4)), filled: bit(5), mayKeepBoth: bit(6),
			}
			f.New, f.Deadline, f.Protection, f.Draining = p, sceneTime.Add(deadline), some(bit(2)), bit(3)
			if bit(7) {
				f.readyFor = time.Hour
			}
			all = append(all, f)
		}
	}
	return all
}

func TestEveryTryEndsWithinThreeHoursWhateverTheFacts(t *testing.T) {
	for _, phase := range []replacement.Phase{joining, settling, retiring} {
		for _, f := range everyFact() {
			r, now := in(phase), sceneTime
			for ; r.Phase.UnderWay(); now = now.Add(10 * time.Minute) {
				if now.Sub(sceneTime) > 3*time.Hour {
					t.Fatalf("from %s it is still %s with %+v", phase, r.Phase, f)
				}
				r, _ = replacement.Next(r, next(r, f, timings, now), now)
			}
		}
	}
}

func TestNewServerThatWasGivenUpStaysOnlyWhileThePoolHasNoUseForIt(t *testing.T) {
	for _, f := range everyFact() {
		if next(in(givenUp), f, timings, sceneTime.Add(strandedAge)).Phase == givenUp {
			require.NotEqual(t, policy.AllGone, f.New)
			require.False(t, f.mayKeepBoth, "%+v", f)
		}
	}
}

func TestOnlyOneSideIsEverOfferedForRemoval(t *testing.T) {
	for _, phase := range replacement.Phases {
		r := in(phase)
		require.False(t, r.RoleOfOld().IsOffered() && r.RoleOfNew(7).IsOffered(), phase)
		require.Equal(t, phase == givenUp, r.RoleOfNew(7).IsOffered(), phase)
	}
}
