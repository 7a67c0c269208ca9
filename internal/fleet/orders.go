package fleet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

// maxUnfilled bounds a group's queued and failed orders. The autoscaler asks for at most 1,000 by default.
const maxUnfilled = 10_000

// ErrMoved refuses one deletion. The autoscaler tries again a little later, and that try succeeds.
var ErrMoved = errors.New("may have changed node groups while it was drained; " +
	"deleting it now would stop all further drains, so it is kept until the next try")

// Order queues count servers, and fails at once those that would cost too much.
func (f *Fleet) Order(groupID string, count int) error {
	defer f.change()()
	g := f.groups[groupID]
	if g == nil {
		return fmt.Errorf("node group %q no longer exists", groupID)
	}
	size, room, asked := g.tally.Size(), g.pool.room().For(g.spec.Weight), count
	// With --salvo-scale-up, one loop fills several groups, each up to the max that it was shown.
	// The autoscaler has done nothing wrong then, and a refusal would back a healthy group off.
	if count > room && count <= g.shown.Max-size {
		room = max(room, 0)
		count = room
	}
	if failure := f.refusal(g, count, room); failure != nil {
		f.tell(event.NotDelivered{
			Pool: g.pool.name, Group: g.id, Count: min(asked, maxUnfilled), Failure: failure, Refused: true,
		})
		f.backOff(g, failure.Cause)
		return failure
	}
	if count < asked {
		f.note("The pool's room was taken earlier in this loop, so part of an order is left out",
			"group", g.id, "count", asked-count)
	}
	if count > 0 {
		f.note("Scaling up", "group", g.id, "delta", count, "size", size+count)
	}
	affordable, tooExpensive := f.affordable(g, count, withQueue, 0)
	order := instance.Order{
		Placed: time.Now(), Size: count, Failures: g.choice.Failures, Term: f.gate.Term, Offer: g.spec.Offer,
	}
	if g.tally.Failed > 0 {
		order.Failures = -1
	}
	rows := make([]*row, count)
	for i := range rows {
		rows[i] = f.newRow(g, f.freshName(g.pool))
		rows[i].Order = order
		f.apply(rows[i], instance.Ordered{})
	}
	if affordable < count {
		f.failOrders(g, rows[affordable:], 0, tooExpensive)
	}
	return nil
}

// refusal says why the group cannot take an order, if it cannot.
func (f *Fleet) refusal(g *group, count, room int) *instance.Failure {
	for _, obstacle := range f.obstacles(g, count, room, nil) {
		if obstacle.Effect == availability.Refuses || obstacle.Effect == availability.Defers {
			return obstacle.Failure
		}
	}
	if count > maxUnfilled-len(g.queue)-g.tally.Failed {
		return instance.Failf(instance.CauseMaxSize,
			"%d more servers would pass the limit of %d that %q may have on order; ask for fewer at a time",
			count, maxUnfilled, g.id)
	}
	return nil
}

// Cancel drops up to count of a group's newest queued orders, and returns how many there were.
func (f *Fleet) Cancel(groupID string, count uint) int {
	defer f.change()()
	g := f.groups[groupID]
	if g == nil {
		return 0
	}
	f.backOff(g, instance.CauseTimeout) // The autoscaler asks this when it has given up waiting, and backs off.
	queued := g.queued()
	cancelled := queued[len(queued)-int(min(count, uint(len(queued)))):]
	f.cancel(g, cancelled, "the autoscaler no longer wants them")
	return len(cancelled)
}

func (f *Fleet) cancel(g *group, orders []*row, reason string) {
	for _, r := range slices.Backward(orders) {
		f.dropOrder(g.pool, r, reason)
	}
	if len(orders) > 0 {
		f.note("Cancelled queued servers", "group", g.id, "count", len(orders), "reason", reason)
	}
}

// dropOrder also ends the replacement that the order was placed for, if any.
func (f *Fleet) dropOrder(p *pool, r *row, reason string) {
	f.stepReplacement(p, r.Order.Replaces, replacement.Failed{
		New: r.Key, Outcome: replacement.Cancelled, Message: reason,
	})
	f.apply(r, instance.Dropped{})
}

// Removal is an instance that the autoscaler wants gone.
type Removal struct {
	Key instance.Key
	// Unregistered is set if that is because it never became a Node, and Drained if it is a real one.
	Unregistered, Drained bool
	// DrainStart is zero if it is not known.
	DrainStart time.Time
}

// Release notes that the autoscaler wants instances gone, which is all that a failed order needs.
// It refuses them all if one may have changed groups in its drain; contract.Moves says why.
func (f *Fleet) Release(removals []Removal) error {
	defer f.change()()
	var refusal error
	for _, removal := range removals {
		if r := f.rows[removal.Key]; r != nil && removal.Drained && f.moves.Refuse(r.Server.ID, removal.DrainStart) {
			refusal = fmt.Errorf("server %s %w", r.Name, ErrMoved)
		}
	}
	if refusal != nil {
		return refusal
	}
	for _, removal := range removals {
		switch r := f.rows[removal.Key]; {
		case r == nil:
		case r.Phase == instance.Failed:
			f.backOff(f.groups[r.Group], r.Failure.Cause) // The autoscaler's backoff runs from now.
			f.apply(r, instance.Dropped{})
		case r.Phase == instance.Booting, r.Phase == instance.Running:
			f.released(f.groups[r.Group], r, removal.Unregistered)
		}
	}
	return nil
}

func (f *Fleet) released(g *group, r *row, unregistered bool) {
	switch {
	case r.HasJoined(), r.Released, r.Role.IsOffered():
	case r.Role.IsAwaited():
		f.stepReplacement(g.pool, r.Replaces(), replacement.Failed{
			New: r.Key, Outcome: replacement.NeverJoined, Message: "the new server never became a Node",
		})
	case r.Order.Replaces != 0 && unregistered: // Its old server has gone first.
		f.stopReplacing(g.pool, nil, r.Instance)
	default:
		f.backOff(g, instance.CauseTimeout) // The autoscaler backs off from a server that never became a Node.
		if unregistered && r.Server.Booted() {
			f.neverJoined(g, r)
		}
	}
	f.apply(r, instance.Released{})
}
