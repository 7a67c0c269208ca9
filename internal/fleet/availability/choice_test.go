package availability

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/diagram"
)

var (
	soldOut = instance.Failf(instance.CauseStock, "sold out")
	noImage = instance.Failf(instance.CauseConfig, "no image")

	backedOff  = AutoscalerBackedOff{Cause: instance.CauseStock, First: true}
	halfFilled = Failed{Failure: soldOut, RestMayArrive: true}
)

// history is a choice and its clock.
type history struct {
	Choice
	now time.Time
}

// passes is time without an event.
type passes time.Duration

func (passes) event() {}

func configured() history {
	return history{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}.then(Configured{})
}

func (h history) then(events ...Event) history {
	for _, e := range events {
		if d, ok := e.(passes); ok {
			h.now = h.now.Add(time.Duration(d))
		} else {
			h.Choice = Next(h.Choice, e, contract.Stock(), h.now)
		}
	}
	return h
}

func TestEachHistoryEndsInItsPhase(t *testing.T) {
	usesOurExpander := AutoscalerBackedOff{Cause: instance.CauseStock, First: true, UsesOurExpander: true}
	for name, tc := range map[string]struct {
		events     []Event
		want       Phase
		passedOver bool
	}{
		"sold out":                         {[]Event{backedOff}, BackedOff, true},
		"for as long as a backoff may be":  {[]Event{backedOff, passes(34 * time.Minute), Scanned{}}, BackedOff, true},
		"and no longer":                    {[]Event{backedOff, passes(35 * time.Minute), Scanned{}}, Open, false},
		"with the expander, for just that": {[]Event{usesOurExpander, passes(5 * time.Minute), Scanned{}}, Open, false},
		"an outage at the first choice": {
			[]Event{AutoscalerBackedOff{Cause: instance.CauseAPI, First: true}}, Open, false,
		},
		"an outage at a fallback":   {[]Event{AutoscalerBackedOff{Cause: instance.CauseAPI}}, BackedOff, true},
		"an earlier order delivers": {[]Event{backedOff, Delivered{Failures: 0}}, BackedOff, true},
		"a later order delivers":    {[]Event{backedOff, Delivered{Failures: 1}}, Open, false},
		"a reload":                  {[]Event{backedOff, Configured{}}, BackedOff, true},
		"another type":              {[]Event{backedOff, Configured{Retyped: true}}, Open, false},

		"half an order fails":   {[]Event{backedOff, halfFilled, Scanned{RestUncertain}}, HalfFilled, true},
		"and the rest does too": {[]Event{backedOff, halfFilled, Scanned{NoRest}}, BackedOff, true},
		"and the rest boots":    {[]Event{backedOff, halfFilled, Scanned{RestUpcoming}}, Closed, true},
		"closed until a loop": {
			[]Event{halfFilled, Scanned{RestUpcoming}, passes(time.Hour), Delivered{}}, Closed, false,
		},
		"for one first backoff": {
			[]Event{halfFilled, Scanned{RestUpcoming}, passes(5 * time.Minute), Scanned{}}, Open, false,
		},
		"blocked":                   {[]Event{Configured{Blocker: noImage}, halfFilled}, Blocked, true},
		"refusals leave no backoff": {[]Event{Configured{Blocker: noImage}, backedOff, Configured{}}, Open, false},
		"removed":                   {[]Event{Unconfigured{}, halfFilled, Scanned{}}, Removed, true},
	} {
		h := configured().then(tc.events...)
		require.Equal(t, tc.want, h.Phase, name)
		require.Equal(t, tc.passedOver, h.PassedOver(h.now), name)
	}
}

func TestObstaclesComeMostLastingFirst(t *testing.T) {
	type obstacle struct {
		effect Effect
		cause  instance.Cause
	}
	ceiling := instance.Failf(instance.CauseCost, "over the ceiling")
	roomy := Situation{Room: 1, InTurn: true}
	for name, tc := range map[string]struct {
		events    []Event
		situation Situation
		want      []obstacle
	}{
		"none":       {nil, roomy, nil},
		"not needed": {nil, Situation{Room: 1}, []obstacle{{Defers, instance.CauseMaxSize}}},
		"closed and sold out": {
			[]Event{halfFilled, Scanned{RestUpcoming}}, roomy,
			[]obstacle{{Defers, instance.CauseMaxSize}, {MayFail, instance.CauseStock}},
		},
		"nobody tries again":   {[]Event{Failed{Failure: soldOut}, passes(36 * time.Minute)}, roomy, nil},
		"it delivers again":    {[]Event{Failed{Failure: soldOut}, passes(time.Minute), Delivered{}}, roomy, nil},
		"a ceiling was raised": {[]Event{Failed{Failure: ceiling}}, roomy, nil},
		"servers never join": {
			nil, Situation{Room: 1, InTurn: true, UnjoinedSince: configured().now},
			[]obstacle{{MayFail, instance.CauseNeverJoined}},
		},
		"blocked, full, capped": {
			[]Event{Configured{Blocker: noImage}}, Situation{InTurn: true, Ceiling: ceiling},
			[]obstacle{{Refuses, instance.CauseConfig}, {Refuses, instance.CauseMaxSize}, {Fails, instance.CauseCost}},
		},
	} {
		h := configured().then(tc.events...)
		var got []obstacle
		for _, o := range h.Obstacles(1, tc.situation, contract.Stock(), h.now) {
			got = append(got, obstacle{o.Effect, o.Cause})
		}
		require.Equal(t, tc.want, got, name)
	}
}

// The diagram leaves out the configs, which lead from every phase to Blocked and Removed, and back.
func TestDiagramHasExactlyTheTransitions(t *testing.T) {
	made := diagram.Edges{}
	var explore func(h history, depth int)
	explore = func(h history, depth int) {
		for _, e := range []Event{
			backedOff, halfFilled, Delivered{h.Failures}, Scanned{NoRest}, Scanned{RestUpcoming},
			passes(6 * time.Minute),
		} {
			next := h.then(e)
			made.Add(h.Phase, next.Phase)
			if depth > 1 {
				explore(next, depth-1)
			}
		}
	}
	explore(configured(), 5)
	require.Equal(t, made, diagram.Read(t, "The life of a choice"))
}
