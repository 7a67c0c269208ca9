package replacement

import (
	"cmp"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Event is something that has happened to a replacement, or has been decided about it.
type Event interface{ event() }

// The events.
type (
	// Ordered starts a try, or adds the rest of its servers.
	Ordered struct {
		Reason Reason
		New    []instance.Key
		Rest   int
		Cause  Cause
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
		Message string
	}
	// Suspended is a loop in which the view of the cluster cannot be trusted. The replacement's clocks start again.
	Suspended struct{}
	// Ended is an old server that has gone, or a pool that no longer replaces any. The new servers are members.
	Ended struct{ OldIsGone bool }
	// Verdict is a policy's decision. Outcome is set if it ends a try.
	Verdict struct {
		Phase   Phase
		Reason  Reason
		Cause   Cause
		Outcome Outcome
	}
)

func (Ordered) event()   {}
func (Found) event()     {}
func (Failed) event()    {}
func (Suspended) event() {}
func (Ended) event()     {}
func (Verdict) event()   {}

// Enter returns the verdict that a replacement is to be in a phase.
func Enter(phase Phase, code Code, format string, args ...any) Verdict {
	return Verdict{Phase: phase, Cause: Causef(code, format, args...)}
}

// GiveUp returns the verdict that ends a try, and keeps the old server.
func GiveUp(outcome Outcome, message string) Verdict {
	return Verdict{Phase: GivenUp, Cause: Cause{TryFailed, message}, Outcome: outcome}
}

// Stay returns the verdict that changes nothing.
func (r Replacement) Stay() Verdict { return Verdict{Phase: r.Phase, Cause: r.Cause} }

// FailureOf returns the event for an order that got no server, or for a server that did not boot.
func FailureOf(in instance.Instance) Failed {
	failed := Failed{New: in.Key, Outcome: Unavailable, Message: in.Failure.Error()}
	if in.Server.Exists() && !in.Failure.Cause.IsShortage() {
		failed.Outcome = NotBooted
	}
	return failed
}

// Next returns what an event makes of a replacement, and the outcome if that ends a try.
func Next(r Replacement, e Event, now time.Time) (Replacement, Outcome) {
	next := r.Stay()
	switch e := e.(type) {
	case Ordered:
		r.Began, r.New, r.Rest = now, slices.Concat(r.New, e.New), e.Rest
		next = Verdict{Phase: Joining, Reason: e.Reason, Cause: e.Cause}
	case Found:
		r.New = append(slices.Clip(r.New), e.New)
		if !r.Phase.HasServers() {
			next = e.verdict()
		}
	case Failed:
		if r.Phase == Joining && slices.Contains(r.New, e.New) {
			next = GiveUp(e.Outcome, e.Message)
		}
	case Suspended:
		r.Since, r.Began = now, now
		if r.Phase != GivenUp {
			next.Cause = Cause{StaleView, "the view of the cluster is stale"}
		}
	case Ended:
		next = Verdict{Phase: Absent}
		if e.OldIsGone && r.RoleOfOld().IsOffered() {
			next.Outcome = Replaced
		}
	case Verdict:
		next = e
	}
	if next.Phase != r.Phase {
		r.Since = now
	}
	if next.Phase == Joining && !r.Phase.UnderWay() {
		r.Began = now
	}
	if !next.Phase.HasServers() {
		r.New, r.Rest = nil, 0
	}
	r.Phase, r.Cause, r.Reason = next.Phase, next.Cause, cmp.Or(next.Reason, r.Reason)
	return r, next.Outcome
}

func (e Found) verdict() Verdict {
	if e.GivenUp {
		return GiveUp("", NotDrainedBefore)
	}
	return Enter(Joining, Progress, "the new server is yet to be seen as a Ready Node")
}
