// Package availability says whether one of a pool's choices takes orders, and if not, why.
// A choice is a server type in a location. Values go in and values come out.
package availability

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Phase is where a choice stands. Only Next assigns one.
type Phase int

// The phases.
const (
	// Removed is a group that is no choice of its pool. It only holds servers.
	Removed Phase = iota
	// Open takes orders.
	Open
	// BackedOff has failed, as when it is sold out. The autoscaler paces its retries, and the next choice stands in.
	BackedOff
	// HalfFilled has failed for part of an order, and keeps that from the autoscaler until the rest is certain.
	// Told of the failure, it would stop counting on the servers that are on their way, and buy them again.
	HalfFilled
	// Closed has dropped the failed part. It is shown no room, so that the shortfall is ordered from the next choice.
	Closed
	// Blocked cannot grow as configured.
	Blocked
)

func (p Phase) String() string {
	return [...]string{
		Removed: "Removed", Open: "Open", BackedOff: "BackedOff", HalfFilled: "HalfFilled", Closed: "Closed",
		Blocked: "Blocked",
	}[p]
}

// Choice is all that is known of one.
type Choice struct {
	Phase Phase
	// Since is when it entered the phase.
	Since time.Time
	// Blocker is set in the phase Blocked.
	Blocker *instance.Failure
	// StandInUntil is when the next choice stops standing in for this one.
	StandInUntil time.Time
	Last         LastFailure
	// Failures counts those for which the next choice has stood in.
	Failures int

	backoff contract.Backoff
}

// LastFailure is the last time that a choice did not deliver.
type LastFailure struct {
	// Failure is nil if it never failed.
	Failure *instance.Failure
	// Since is the first in the present run of failures with this cause.
	At, Since time.Time
	// Delivered is the last time that it did.
	Delivered time.Time
}

// Event is something that has happened to a choice.
type Event interface{ event() }

// The events.
type (
	// Configured makes it a choice of its pool. Retyped says that it now stands for another type or location.
	Configured struct {
		Blocker *instance.Failure
		Retyped bool
	}
	// Unconfigured is a config that lacks it.
	Unconfigured struct{}
	// Failed is a server that was asked for and not delivered.
	Failed struct {
		Failure *instance.Failure
		// RestMayArrive is set if part of the order is still on its way, and another choice could take the shortfall.
		RestMayArrive bool
	}
	// AutoscalerBackedOff starts the autoscaler's backoff. UsesOurExpander says that our expander is in its chain.
	AutoscalerBackedOff struct {
		Cause                  instance.Cause
		First, UsesOurExpander bool
	}
	// Delivered is a server that runs. Failures is the choice's count of them when it was ordered.
	Delivered struct{ Failures int }
	// Scanned is the start of one of the autoscaler's loops. Only then does a choice close or open again.
	Scanned struct{ Rest Rest }
)

func (Configured) event()          {}
func (Unconfigured) event()        {}
func (Failed) event()              {}
func (AutoscalerBackedOff) event() {}
func (Delivered) event()           {}
func (Scanned) event()             {}

// Rest is how the other part of a half-filled order stands.
type Rest int

// The states of the rest.
const (
	// NoRest also serves when no other choice could take the shortfall.
	NoRest Rest = iota
	// RestUncertain has yet to be accepted by the API.
	RestUncertain
	// RestUpcoming has a server that the autoscaler is waiting for.
	RestUpcoming
)

// Next returns what an event makes of a choice.
func Next(c Choice, e Event, t contract.Timings, now time.Time) Choice {
	next := c.Phase
	switch e := e.(type) {
	case Configured:
		next = c.configured(e)
	case Unconfigured:
		next, c.Blocker = Removed, nil
	case Failed:
		c.Last = c.Last.after(e.Failure, now)
		if e.RestMayArrive && c.Phase != Removed && c.Phase != Blocked {
			next = HalfFilled
		}
	case AutoscalerBackedOff:
		c.backOff(e, t, now)
	case Delivered:
		c.Last.Delivered = now
		// The servers of a half-filled order arrive after its failure.
		// Only a later order shows that the shortage is over.
		if e.Failures == c.Failures {
			c.StandInUntil = time.Time{}
		}
	case Scanned:
		next = c.scanned(e.Rest, t, now)
	}
	if next == Open || next == BackedOff {
		next = Open
		if now.Before(c.StandInUntil) {
			next = BackedOff
		}
	}
	if next != c.Phase {
		c.Phase, c.Since = next, now
	}
	return c
}

func (c *Choice) configured(e Configured) Phase {
	c.Blocker = e.Blocker
	if e.Retyped {
		c.StandInUntil = time.Time{}
	}
	switch {
	case e.Blocker != nil:
		return Blocked
	case e.Retyped, c.Phase == Removed, c.Phase == Blocked:
		return Open
	}
	return c.Phase
}

// backOff passes the first choice over only when its own type or location is at
// fault: an outage is no reason to buy something more expensive. A fallback is passed
// over for any failure, or the autoscaler's backoff would leave no choice at all.
func (c *Choice) backOff(e AutoscalerBackedOff, t contract.Timings, now time.Time) {
	c.backoff = c.backoff.Failed(t, now)
	if e.First && (!e.Cause.BlamesOffer() || c.Phase == Blocked) {
		return
	}
	c.Failures++
	c.StandInUntil = now.Add(t.RetryHorizon())
	if e.UsesOurExpander { // The expander can reach the next choice at any time, so no margin is needed.
		c.StandInUntil = c.backoff.Until
	}
}

func (c *Choice) scanned(rest Rest, t contract.Timings, now time.Time) Phase {
	switch {
	case c.Phase == HalfFilled && rest == RestUpcoming:
		return Closed
	case c.Phase == HalfFilled && rest == NoRest:
		return Open // The autoscaler now sees the failure.
	case c.Phase == Closed && now.Sub(c.Since) >= t.FirstBackoff:
		// That stands in for the backoff that the autoscaler never began.
		return Open
	}
	return c.Phase
}

func (l LastFailure) after(failure *instance.Failure, now time.Time) LastFailure {
	// A server that never joins has been delivered first, so a delivery does not end that run.
	recovered := l.Delivered.After(l.At) && failure.Cause != instance.CauseNeverJoined
	if l.Failure == nil || l.Failure.Cause != failure.Cause || recovered {
		l.Since = now
	}
	l.Failure, l.At = failure, now
	return l
}

// PassedOver reports whether the next choice should stand in for this one.
func (c Choice) PassedOver(now time.Time) bool {
	return c.Phase == Removed || c.Phase == Blocked || now.Before(c.StandInUntil)
}
