package availability

import (
	"fmt"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Effect is what an obstacle does to an order.
type Effect int

// The effects.
const (
	// Refuses has the order refused until something changes.
	Refuses Effect = iota
	// Defers has it refused in favour of another choice.
	Defers
	// Fails has it taken, and failed unsent.
	Fails
	// MayFail has it sent, although the last one failed.
	MayFail
)

// Obstacle is something that keeps a choice from growing.
type Obstacle struct {
	*instance.Failure
	Effect Effect
	// Since is zero if it is not known.
	Since time.Time
}

// Situation is what a choice's pool leaves to it.
type Situation struct {
	Group, Pool string
	Max, Room   int
	HasSizes    bool
	// InTurn is set if the choice is the first, has been picked by the expander, or all before it are passed over.
	InTurn bool
	// UsesOurExpander is set if our expander is in the autoscaler's chain.
	UsesOurExpander bool
	// Retyped is set for the one loop in which the pool's first choice changes, and none takes an order.
	Retyped bool
	// Ceiling is set if one more server would pass one.
	Ceiling *instance.Failure
	// UnjoinedSince is set while the pool's servers run and never become Nodes.
	UnjoinedSince time.Time
}

// Obstacles returns all that stands in the way of count more servers, the most
// lasting first. Admission, the expander and the status all go by it.
func (c Choice) Obstacles(count int, s Situation, t contract.Timings, now time.Time) (all []Obstacle) {
	add := func(effect Effect, since time.Time, cause instance.Cause, format string, args ...any) {
		all = append(all, Obstacle{&instance.Failure{Cause: cause, Err: fmt.Errorf(format, args...)}, effect, since})
	}
	var unknown time.Time
	if failure := c.Refusal(s.Group); failure != nil {
		all = append(all, Obstacle{failure, Refuses, c.Since})
	}
	switch {
	case count <= s.Room:
	case s.HasSizes:
		add(Refuses, unknown, instance.CauseMaxSize,
			"pool %q cannot take %d more of these servers: its max is %d, and a larger size counts as several",
			s.Pool, count, s.Max)
	default:
		add(Refuses, unknown, instance.CauseMaxSize,
			"pool %q has %d servers and cannot take %d more: its max is %d", s.Pool, s.Max-s.Room, count, s.Max)
	}
	switch {
	case c.Phase == Closed, s.Retyped:
		add(Defers, c.Since, instance.CauseMaxSize,
			"node group %q is closed for now, while another choice of its pool takes the orders", s.Group)
	case s.InTurn:
	case s.UsesOurExpander:
		add(Defers, unknown, instance.CauseMaxSize,
			"fallback %q was not chosen by the provider's expander, and an earlier choice can deliver; "+
				"check that the autoscaler can reach the expander", s.Group)
	default:
		add(Defers, unknown, instance.CauseMaxSize,
			"fallback %q is closed while an earlier choice of its pool can deliver", s.Group)
	}

	failing := c.failingFor(t, now)
	if s.Ceiling != nil {
		ceiling := Obstacle{Failure: s.Ceiling, Effect: Fails}
		if failing == instance.CauseCost {
			ceiling.Since = c.Last.Since
		}
		all = append(all, ceiling)
	}
	switch failing {
	case "", instance.CauseMaxSize, instance.CauseCost, instance.CauseNeverJoined:
		// For these the present counts, not the last order.
	default:
		all = append(all, Obstacle{c.Last.Failure, MayFail, c.Last.Since})
	}
	if !s.UnjoinedSince.IsZero() {
		add(MayFail, s.UnjoinedSince, instance.CauseNeverJoined, "the pool's servers run, but never join the cluster")
	}
	return all
}

// Refusal says why no create may be sent, even for an order that was taken. It is nil if one may.
func (c Choice) Refusal(group string) *instance.Failure {
	if c.Phase == Removed {
		return instance.Failf(instance.CauseConfig, "node group %q is no longer configured", group)
	}
	return c.Blocker
}

// failingFor returns the last failure's cause while the next order is likely to end the same way.
func (c Choice) failingFor(t contract.Timings, now time.Time) instance.Cause {
	last := c.Last
	if last.Failure == nil || now.Sub(last.At) > t.RetryHorizon() {
		return ""
	}
	stillShort := last.Failure.Cause.BlamesOffer() && now.Before(c.StandInUntil)
	if last.Delivered.After(last.At) && !stillShort {
		return ""
	}
	return last.Failure.Cause
}
