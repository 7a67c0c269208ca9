package replacement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Event is something that has happened to a replacement.
type Event interface{ event() }

// The events.
type (
	// Ordered starts a try, or adds the rest of its servers.
	Ordered struct {
		Reason string
		New    []instance.Key
		Rest   int
		Detail string
	}
	// Found is a new server that its label ties to the old one, as after a restart.
	Found struct {
		New     instance.Key
		GivenUp bool
	}
	// Failed is a new server that could not be had, or did not boot.
	Failed struct {
		New     instance.Key
		Outcome Outcome
		Detail  string
	}
	// HandedOver is a new server that has gone to a broken one's replacement.
	HandedOver struct{}
	// Ended is an old server that has gone, or a pool that no longer replaces any. The new servers are members.
	Ended struct{ OldIsGone bool }
	// Scanned is how things stand at the start of one of the autoscaler's loops.
	Scanned struct {
		// Reason is empty if the old server is to stay.
		Reason string
		// Obstacle says why no try may start just now.
		Obstacle string
		// Protection says why the old server must not go at all.
		Protection string
		// DrainHint names a pod or a budget that may keep the old Node from being drained.
		DrainHint string
		// Stale says why the view of the cluster cannot be trusted.
		Stale string

		OldIsBroken, OldIsDraining bool
		// New is the state of the least advanced new server, and ReadyFor the shortest time for which one has been Ready.
		New      Progress
		ReadyFor time.Duration
		// Unproven is set while no Node of their image, or of their user data, has stayed Ready for the proof time.
		Unproven bool
		// Filled is set if the pool needs both the old Node and the new ones for its pods.
		Filled bool
		// MayKeepBoth is set if they all fit under the max and the ceilings as members.
		MayKeepBoth bool
	}
)

func (Ordered) event()    {}
func (Found) event()      {}
func (Failed) event()     {}
func (HandedOver) event() {}
func (Ended) event()      {}
func (Scanned) event()    {}

// FailureOf returns the event for an order that got no server, or for a server that did not boot.
func FailureOf(in instance.Instance) Failed {
	failed := Failed{New: in.Key, Outcome: Unavailable, Detail: in.Failure.Error()}
	if in.Server.Exists() && !in.Failure.Cause.IsShortage() {
		failed.Outcome = NotBooted
	}
	return failed
}

// Progress is how far the new servers have come.
type Progress int

// The states, worst first.
const (
	AllGone Progress = iota
	OneGone
	// Broken is no Ready Node, and has had its time to become one.
	Broken
	Starting
	Ready
)

// move is the phase that follows, why, and the outcome if a try ends with it.
type move struct {
	phase   Phase
	detail  string
	outcome Outcome
}

// Next returns what an event makes of a replacement, and the outcome if that ends a try.
func Next(r Replacement, e Event, t contract.Timings, now time.Time) (Replacement, Outcome) {
	next := move{r.Phase, r.Detail, ""}
	switch e := e.(type) {
	case Ordered:
		if r.Phase <= Waiting || r.Phase == Settling {
			r.Reason, r.New, r.Rest = e.Reason, slices.Concat(r.New, e.New), e.Rest
			next = move{phase: Joining, detail: e.Detail}
		}
	case Found:
		r.New = append(slices.Clip(r.New), e.New)
		if r.Phase <= Waiting {
			next = found(e)
		}
	case Failed:
		if r.Phase == Joining && slices.Contains(r.New, e.New) {
			next = move{GivenUp, e.Detail, e.Outcome}
		}
	case HandedOver:
		if r.Phase.HasServers() {
			next = move{Waiting, "the new Node takes the place of a broken server instead", Filled}
		}
	case Ended:
		next = move{phase: Absent}
		if e.OldIsGone && r.Phase == Retiring {
			next.outcome = Replaced
		}
	case Scanned:
		r.Reason = cmp.Or(e.Reason, r.Reason)
		next = r.scanned(e, t, now)
	}
	if next.phase != r.Phase {
		r.Since = now
	}
	if next.phase <= Waiting {
		r.New, r.Rest = nil, 0
	}
	r.Phase, r.Detail = next.phase, next.detail
	return r, next.outcome
}

func found(e Found) move {
	if e.GivenUp {
		return move{phase: GivenUp, detail: NotDrainedBefore}
	}
	return move{phase: Joining, detail: "the new server is yet to be seen as a Ready Node"}
}

func (r Replacement) scanned(s Scanned, t contract.Timings, now time.Time) move {
	switch {
	case r.Phase.UnderWay():
		return r.advance(s, t, now)
	case r.Phase != GivenUp || s.New == AllGone:
		return waiting(s)
	case s.Stale != "":
	case s.New == Ready && s.Reason != "" && s.Obstacle == "":
		return move{phase: Joining, detail: "the new server is still there, so another try is free"}
	case s.MayKeepBoth && (s.Filled || s.Reason == "" && now.Sub(r.Since) >= t.DrainTime):
		return waiting(s) // Pods need it. If it is out of date, it is replaced like any other member.
	}
	return move{phase: GivenUp, detail: r.Detail}
}

func waiting(s Scanned) move {
	if s.Reason == "" {
		return move{phase: Absent}
	}
	return move{phase: Waiting, detail: s.Obstacle}
}

// advance keeps the old server whenever the new ones are in doubt. That holds in a drain too, whose deletion is then refused.
func (r Replacement) advance(s Scanned, t contract.Timings, now time.Time) move {
	switch {
	case s.New <= OneGone && r.Phase == Joining:
		return move{GivenUp, "the new server was deleted before it was Ready", NotBooted}
	case s.New <= OneGone:
		return move{GivenUp, "the new server was deleted before the old one", NotDrained}
	case s.New != Ready && r.Phase == Retiring:
		return move{GivenUp, "the new Node is gone, or no longer Ready", NotDrained}
	case s.Protection != "":
		return move{GivenUp, s.Protection, NotDrained}
	case s.Stale != "":
		return move{phase: r.Phase, detail: s.Stale}
	case s.Reason == "":
		return move{GivenUp, "the old server is to stay after all", Cancelled}
	case s.New == Broken:
		return move{GivenUp, "the new server did not become a Ready Node in time", NeverJoined}
	case s.New == Starting && r.Phase == Joining:
		return move{phase: Joining, detail: r.Detail}
	case s.New == Starting:
		return move{phase: Joining, detail: "the new Node is no longer Ready"}
	case s.OldIsDraining:
		return move{phase: r.Phase, detail: "the autoscaler is draining the old Node"}
	case s.Filled && s.MayKeepBoth:
		return move{Waiting, "other pods have filled the new Node, so it is a member now, and another is bought", Filled}
	}
	return r.retire(s, t, now)
}

func (r Replacement) retire(s Scanned, t contract.Timings, now time.Time) move {
	switch {
	case r.Phase == Retiring && now.Sub(r.Since) >= t.DrainTime && !s.OldIsBroken:
		hint := cmp.Or(s.DrainHint, "look for a disruption budget, a pod that is not safe to evict, or one that fits nowhere else")
		return move{GivenUp, fmt.Sprintf("the autoscaler did not drain it within %s; %s", t.DrainTime, hint), NotDrained}
	case r.Phase == Retiring:
	case s.Unproven && !s.OldIsBroken:
		return move{phase: Settling, detail: fmt.Sprintf("the first Node of a new image or user data must stay Ready for %s", t.ProofTime)}
	case r.Phase == Joining || s.ReadyFor < t.ReadyTime:
		return move{phase: Settling, detail: "the new Node is starting its DaemonSets"}
	}
	detail := "the autoscaler is to drain the old Node"
	switch {
	case s.Filled:
		detail += ", but other pods have filled the new one, and the pool is at its max or ceiling"
	case s.DrainHint != "":
		detail += ", but " + s.DrainHint
	}
	return move{phase: Retiring, detail: detail}
}
