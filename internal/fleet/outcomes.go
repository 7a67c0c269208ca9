package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// created gives an order the server that its create made.
func (f *Fleet) created(r *row, e instance.Created) {
	s, p := e.Server, f.pools[r.Pool]
	delete(f.strangers, s.ID)
	if twin := f.byServer[s.ID]; twin != nil && twin != r {
		f.apply(twin, instance.Dropped{}) // A list found it under another name.
	}
	mislabelled := !r.Server.Exists() && !f.isLabelledAsOrdered(r, s)
	// Found only later, so a person may have taken it out of the pool.
	if mislabelled && r.Phase == instance.Unconfirmed {
		lost := r.Instance
		lost.Server, lost.Failure = s, instance.TakenOutFailure()
		f.apply(r, instance.Dropped{})
		f.giveUp(f.groups[lost.Group], lost)
		return
	}
	f.apply(r, e)
	if mislabelled { // No list would show this server as ours, so each further one would leak too.
		f.halt(p, instance.MislabelledFailure(p.name, s))
		f.apply(r, instance.DiscardOrdered{Until: time.Now().Add(r.Timeout), Failure: p.halted})
	}
}

// react draws the consequences of one instance's change for its group and its pool.
func (f *Fleet) react(before, in instance.Instance) {
	g := f.groups[in.Group]
	switch {
	case before.Phase == instance.Sending && in.Server.Exists():
		f.accepted(g)
	case before.Phase == instance.Sending && in.Phase != instance.Sending:
		g.slowStart = g.slowStart.Refused()
	}
	if !maps.Equal(before.Server.Labels, in.Server.Labels) {
		f.recallImages(before, in)
		g.pool.backoffs.Relabelled(before.Server, in.Server)
	}
	if before.Phase != instance.Absent && !before.Server.Exists() && in.Server.Exists() {
		f.noteBought(g.pool, in)
	}
	if before.Phase == instance.Booting && before.Failure == nil && in.Failure != nil && !in.Released {
		g.slowStart = capacity.ProbeUntil(time.Now().Add(f.timings.RetryHorizon()))
	}
	if before.Phase != in.Phase && before.Phase != instance.Absent {
		f.changedPhase(g, before, in)
	}
}

func (f *Fleet) changedPhase(g *group, before, in instance.Instance) {
	switch {
	case in.Phase == instance.Running:
		f.beganToRun(g, before.Phase, in)
	case in.Phase == instance.Failed && in.Order.Replaces != 0:
		f.replacementFailed(g, in)
	case in.Phase == instance.Failed && before.Phase != instance.Queued:
		// Whatever refused this create would refuse the next.
		hasAddress := func(r *row) bool { return in.Failure.Cause == instance.CauseAddress && r.Order.PrimaryIP != 0 }
		f.failOrders(g, slices.DeleteFunc(g.queued(), hasAddress), 1, in.Failure)
	case in.FailedToBoot(before.Phase):
		f.giveUp(g, in)
	}
	if before.Phase == instance.Running {
		f.noteLeft(g.pool, in)
	}
}

func (f *Fleet) beganToRun(g *group, from instance.Phase, in instance.Instance) {
	switch {
	case from == instance.Deleting:
		if _, paired := g.pool.replacements[in.Replaces()]; !paired && f.rows[in.Key] != nil {
			f.setRole(f.rows[in.Key], instance.Member) // Its replacement ended when it seemed to be gone.
		}
	case from != instance.Discarding && !in.Order.Placed.IsZero():
		f.stepChoice(g, availability.Delivered{Failures: in.Order.Failures})
		f.stock.Delivered(in.Server.Offer, in.Order.Placed)
		if in.Order.Probe {
			g.slowStart = capacity.SlowStart{}
		}
	}
}

// giveUp puts a failed order in the place of a server that did not boot. That
// has an id of its own, because the autoscaler deletes failed instances undrained.
func (f *Fleet) giveUp(g *group, in instance.Instance) {
	if in.Role != instance.Member || in.Order.Replaces != 0 {
		f.replacementFailed(g, in)
		return
	}
	offer := in.Server.Offer
	failure := instance.Failf(in.Failure.Cause, "bring up %s, a %s in %s: %w",
		in.Name, offer.ServerType, offer.Location, in.Failure.Err)
	orders := []*row{f.newRow(g, f.freshName(g.pool))}
	if failure.Cause.IsShortage() || failure.Cause == instance.CauseLabel ||
		in.Failure.Symptom == instance.StartCanceled {
		orders = append(orders, g.queued()...)
	}
	f.failOrders(g, orders, 0, failure)
}

// failOrders fails the autoscaler's orders without sending them, beside those that have failed already.
func (f *Fleet) failOrders(g *group, orders []*row, already int, failure *instance.Failure) {
	for _, r := range slices.Backward(orders) {
		f.apply(r, instance.Refused{Failure: failure})
	}
	f.tell(event.NotDelivered{Pool: g.pool.name, Group: g.id, Count: already + len(orders), Failure: failure})
	f.backOff(g, failure.Cause)
	f.stepChoice(g, availability.Failed{Failure: failure, RestMayArrive: f.restOf(g) != availability.NoRest})
	if failure.Cause == instance.CauseStock {
		f.stock.SoldOut(g.spec.Offer, time.Now())
	} else if !failure.Cause.IsLimit() {
		g.pool.backoffs.Failed(g.spec.Offer, failure.Cause, time.Now())
	}
}
