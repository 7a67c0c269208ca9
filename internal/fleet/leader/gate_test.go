package leader

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/diagram"
)

// history is a gate and its clock.
type history struct {
	Gate
	now time.Time
}

// passes is time without an event.
type passes time.Duration

func (passes) event() {}

func startedUp() history {
	return history{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}.then(Listed{})
}

func (h history) then(events ...Event) history {
	for _, e := range events {
		if d, ok := e.(passes); ok {
			h.now = h.now.Add(time.Duration(d))
		}
		h.Gate = Next(h.Gate, e, contract.Stock(), h.now)
	}
	return h
}

func (h history) phase() Phase { return h.Phase(contract.Stock(), h.now) }

// scannedAt returns a gate whose autoscaler has scanned at these gaps.
func scannedAt(gaps ...time.Duration) history {
	h := startedUp()
	for _, gap := range append([]time.Duration{0}, gaps...) {
		h = h.then(passes(gap), Called{}, Scanned{})
		h = h.then(Listed{h.Term}, FilesRead{h.Term})
	}
	return h
}

func TestGateClosesAScanAndAHalfAfterTheLastCall(t *testing.T) {
	every := func(gap time.Duration, n int) []time.Duration { return slices.Repeat([]time.Duration{gap}, n) }
	pendingPods := slices.Repeat([]time.Duration{7 * time.Second, 21 * time.Second, 12 * time.Second}, 10)
	for name, tc := range map[string]struct {
		gaps  []time.Duration
		lease time.Duration
	}{
		"one scan":           {nil, 15 * time.Second},
		"the usual interval": {every(10*time.Second, 20), 15 * time.Second},
		"a short interval":   {every(time.Second, 20), 15 * time.Second},
		"a long interval":    {every(time.Minute, 5), 90 * time.Second},
		"a few pauses":       {every(2*time.Minute, 4), 15 * time.Second},
		"a crash loop": {
			slices.Concat(every(time.Minute, 4), every(5*time.Minute, 20)), 15 * time.Second,
		},
		"a burst among long ones": {slices.Concat(every(time.Minute, 9), every(0, 4)), 90 * time.Second},
		"a long burst": {
			slices.Concat(every(time.Minute, 9), every(time.Second, 50)), 90 * time.Second,
		},
		"loops that pending pods wake": {slices.Concat(every(time.Minute, 9), pendingPods), 90 * time.Second},
		"a shortened interval": {
			slices.Concat(every(time.Minute, 20), every(10*time.Second, 5)), 15 * time.Second,
		},
	} {
		h := scannedAt(tc.gaps...).then(passes(tc.lease))
		require.True(t, h.phase().MayWrite(), name)
		require.False(t, h.then(passes(1)).phase().MayWrite(), name)
	}
}

func TestGateTrustsStartUpOnlyForACallThatFollowsAtOnce(t *testing.T) {
	for after, want := range map[time.Duration]Phase{
		0: Leading, startUpGrace: Leading, startUpGrace + 1: CatchingUp, time.Hour: CatchingUp,
	} {
		h := startedUp().then(passes(after))
		require.Equal(t, Standby, h.phase(), "nobody has called")
		require.Equal(t, want, h.then(Called{}).phase(), after)
	}
}

func TestGateOpensAfterAPauseOnceServersAndFilesHaveBeenRead(t *testing.T) {
	twoPauses := scannedAt().then(passes(time.Minute), Called{}, Called{}, passes(time.Minute), Called{}, Called{})
	require.Equal(t, Term(2), twoPauses.Term, "only the first call ends a pause")
	for name, tc := range map[string]struct {
		events []Event
		want   Phase
	}{
		"neither":                         {nil, CatchingUp},
		"only the list":                   {[]Event{Listed{2}}, CatchingUp},
		"only the files":                  {[]Event{FilesRead{2}}, CatchingUp},
		"a list begun between two pauses": {[]Event{Listed{1}, FilesRead{2}}, CatchingUp},
		"files read between two pauses":   {[]Event{Listed{2}, FilesRead{1}}, CatchingUp},
		"both":                            {[]Event{Listed{2}, FilesRead{2}}, AwaitingNodes},
		"and a loop that was abandoned": {
			[]Event{Listed{2}, FilesRead{2}, Scanned{Abandoned: true}, passes(10 * time.Second)}, AwaitingNodes,
		},
		"and a whole loop": {
			[]Event{Listed{2}, FilesRead{2}, Scanned{}, passes(10 * time.Second)}, Leading,
		},
	} {
		require.Equal(t, tc.want, twoPauses.then(tc.events...).phase(), name)
	}
}

func TestSlowLoopIsAPauseOnlyIfItHeldWorkUp(t *testing.T) {
	slow := scannedAt().then(passes(29 * time.Second))
	require.Equal(t, Leading, slow.then(Called{Idle: true}).phase())
	require.Equal(t, CatchingUp, slow.then(Called{}).phase())
	require.Equal(t, CatchingUp, slow.then(passes(time.Second), Called{Idle: true}).phase())
}

func TestDiagramHasExactlyTheTransitions(t *testing.T) {
	made := diagram.Edges{}
	var explore func(h history, depth int)
	explore = func(h history, depth int) {
		events := []Event{
			Called{}, Called{Idle: true}, Scanned{}, Listed{h.Term}, FilesRead{h.Term}, passes(10 * time.Second),
		}
		if h.phase() == Paused {
			events = append(events, passes(time.Hour))
		}
		for _, e := range events {
			next := h.then(e)
			made.Add(h.phase(), next.phase())
			if depth > 1 && next != h {
				explore(next, depth-1)
			}
		}
	}
	explore(startedUp(), 9)
	require.Equal(t, made, diagram.Read(t, "The gate"))
}
