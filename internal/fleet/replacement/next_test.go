package replacement

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/diagram"
)

var (
	start   = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	timings = contract.Stock()
)

func in(phase Phase) Replacement {
	r := Replacement{Phase: phase, Since: start, Reason: "image"}
	if phase.HasServers() {
		r.New = []instance.Key{7}
	}
	return r
}

// scan is a loop in which the old server is to go and its new one has long been Ready, with one thing changed.
func scan(change func(*Scanned)) Scanned {
	s := Scanned{Reason: "image", New: Ready, ReadyFor: time.Hour, MayKeepBoth: true}
	change(&s)
	return s
}

func progress(p Progress) Scanned { return scan(func(s *Scanned) { s.New = p }) }

var (
	well       = progress(Ready)
	young      = scan(func(s *Scanned) { s.ReadyFor = 59 * time.Second })
	unproven   = scan(func(s *Scanned) { s.Unproven = true })
	repair     = scan(func(s *Scanned) { s.Unproven, s.OldIsBroken = true, true })
	stale      = scan(func(s *Scanned) { s.Stale = "stale" })
	draining   = scan(func(s *Scanned) { s.OldIsDraining = true })
	protected  = scan(func(s *Scanned) { s.Protection = "protected" })
	filled     = scan(func(s *Scanned) { s.Filled = true })
	filledMax  = scan(func(s *Scanned) { s.Filled, s.MayKeepBoth = true, false })
	hindered   = scan(func(s *Scanned) { s.Obstacle = "paused" })
	rolledBack = scan(func(s *Scanned) { s.Reason = "" })
	needed     = scan(func(s *Scanned) { s.Reason, s.Filled = "", true })
)

var steps = map[string]struct {
	from    Phase
	event   Event
	after   time.Duration
	to      Phase
	outcome Outcome
}{
	"no reason":                            {Absent, rolledBack, 0, Absent, ""},
	"a reason that must wait":              {Absent, hindered, 0, Waiting, ""},
	"and goes away":                        {Waiting, rolledBack, 0, Absent, ""},
	"ordered at once":                      {Absent, Ordered{New: []instance.Key{7}}, 0, Joining, ""},
	"ordered after a wait":                 {Waiting, Ordered{New: []instance.Key{7}}, 0, Joining, ""},
	"handed to a broken server":            {Retiring, HandedOver{}, 0, Waiting, Filled},
	"also after it was given up":           {GivenUp, HandedOver{}, 0, Waiting, Filled},
	"never ordered twice":                  {Retiring, Ordered{New: []instance.Key{8}}, 0, Retiring, ""},
	"found given up after a restart":       {Absent, Found{New: 7, GivenUp: true}, 0, GivenUp, ""},
	"found given up while it waits":        {Waiting, Found{New: 7, GivenUp: true}, 0, GivenUp, ""},
	"sold out":                             {Joining, Failed{New: 7, Outcome: Unavailable}, 0, GivenUp, Unavailable},
	"an earlier try's failure":             {Joining, Failed{New: 6, Outcome: Unavailable}, 0, Joining, ""},
	"still starting":                       {Joining, progress(Starting), time.Hour, Joining, ""},
	"never Ready":                          {Joining, progress(Broken), 0, GivenUp, NeverJoined},
	"deleted before it was Ready":          {Joining, progress(AllGone), 0, GivenUp, NotBooted},
	"Ready, and held for one loop":         {Joining, well, 0, Settling, ""},
	"filled at once":                       {Joining, filled, 0, Waiting, Filled},
	"the old one goes first":               {Joining, Ended{OldIsGone: true}, 0, Absent, ""},
	"its DaemonSets start":                 {Settling, young, 0, Settling, ""},
	"a new build proves itself":            {Settling, unproven, time.Hour, Settling, ""},
	"a broken node waits for no proof":     {Settling, repair, 0, Retiring, ""},
	"the rest follow its proof":            {Settling, Ordered{New: []instance.Key{8}}, 0, Joining, ""},
	"settled":                              {Settling, well, 0, Retiring, ""},
	"a pause lets it finish":               {Settling, hindered, 0, Retiring, ""},
	"no retiring on a stale view":          {Settling, stale, 0, Settling, ""},
	"no move in a drain":                   {Settling, draining, 0, Settling, ""},
	"Ready no longer":                      {Settling, progress(Starting), 0, Joining, ""},
	"filled while it settles":              {Settling, filled, 0, Waiting, Filled},
	"filled, with no room for both":        {Settling, filledMax, 0, Retiring, ""},
	"rolled back":                          {Settling, rolledBack, 0, GivenUp, Cancelled},
	"drained by the autoscaler itself":     {Settling, Ended{OldIsGone: true}, 0, Absent, ""},
	"waiting for the drain":                {Retiring, well, 39 * time.Minute, Retiring, ""},
	"not drained":                          {Retiring, well, 40 * time.Minute, GivenUp, NotDrained},
	"a drain that has begun may end":       {Retiring, draining, time.Hour, Retiring, ""},
	"a broken node is never taken back":    {Retiring, repair, time.Hour, Retiring, ""},
	"the new Node fails":                   {Retiring, progress(Starting), 0, GivenUp, NotDrained},
	"the new server is deleted":            {Retiring, progress(OneGone), 0, GivenUp, NotDrained},
	"protected meanwhile":                  {Retiring, protected, 0, GivenUp, NotDrained},
	"filled before the drain":              {Retiring, filled, 0, Waiting, Filled},
	"replaced":                             {Retiring, Ended{OldIsGone: true}, 0, Absent, Replaced},
	"replace is turned off":                {Retiring, Ended{}, 0, Absent, ""},
	"given up until its servers are gone":  {GivenUp, hindered, 24 * time.Hour, GivenUp, ""},
	"which they are":                       {GivenUp, progress(AllGone), 0, Waiting, ""},
	"tried again for free":                 {GivenUp, well, 0, Joining, ""},
	"given up, and pods need what is left": {GivenUp, scan(func(s *Scanned) { s.New, s.Filled = OneGone, true }), 0, Waiting, ""},
	"no free try with a part of them":      {GivenUp, progress(OneGone), 0, GivenUp, ""},
	"withdrawn":                            {GivenUp, rolledBack, 0, GivenUp, ""},
	"withdrawn, and pods need it":          {GivenUp, needed, 0, Absent, ""},
}

func TestEachStepOfAReplacement(t *testing.T) {
	for name, step := range steps {
		next, outcome := Next(in(step.from), step.event, timings, start.Add(step.after))
		require.Equal(t, step.to, next.Phase, name)
		require.Equal(t, step.outcome, outcome, name)
		require.Equal(t, next.Phase.HasServers(), len(next.New) > 0, name)
	}
}

func TestDiagramHasExactlyTheTransitions(t *testing.T) {
	made := diagram.Edges{}
	for from := Absent; from <= GivenUp; from++ {
		for _, step := range steps {
			next, _ := Next(in(from), step.event, timings, start.Add(step.after))
			made.Add(from, next.Phase)
		}
	}
	require.Equal(t, made, diagram.Read(t, "The life of a replacement"))
}

func TestOnlyOneSideIsEverOfferedForRemoval(t *testing.T) {
	for phase, want := range map[Phase][3]instance.Role{
		Joining:  {instance.Member, instance.Surge, instance.Additional},
		Settling: {instance.Predecessor, instance.Surge, instance.Additional},
		Retiring: {instance.Retiring, instance.Successor, instance.Successor},
		GivenUp:  {instance.Member, instance.Retiring, instance.Retiring},
	} {
		r := Replacement{Phase: phase, New: []instance.Key{7, 8}}
		require.Equal(t, want, [3]instance.Role{r.RoleOfOld(), r.RoleOfNew(7), r.RoleOfNew(8)}, phase)
	}
}
