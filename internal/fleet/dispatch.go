package fleet

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// MaxSending bounds the creates of all groups together.
const MaxSending = 10

// Dispatch starts the creates whose time has come, and drops the orders that have expired.
func (f *Fleet) Dispatch() { f.change()() }

// dispatch starts as many queued creates as may run now, a group at a time in turn.
func (f *Fleet) dispatch() {
	f.settle()
	f.expireOrders()
	if !f.phase().MayWrite() {
		return
	}
	for idle := 0; idle < len(f.waiting) && f.sending < MaxSending; {
		g := f.waiting[0]
		if len(g.queue) > 0 && g.isOutdated(g.rows[g.queue[0]]) { // The autoscaler counts anew how many it needs.
			f.cancel(g, g.inQueue(g.isOutdated), "they were ordered as another type or location")
		}
		started := len(g.queue) > 0 && f.startCreate(g, time.Now())
		f.settle()
		f.waiting = f.waiting[1:]
		if len(g.queue) == 0 {
			continue
		}
		f.waiting = append(f.waiting, g)
		idle++
		if started {
			idle = 0
		}
	}
}

// expireOrders drops the orders that a long pause has held up. Their pods
// have a node by now, or else the autoscaler asks for one again.
func (f *Fleet) expireOrders() {
	for _, g := range f.waiting {
		if len(g.queue) > 0 && f.hasExpired(g.rows[g.queue[0]]) {
			f.cancel(g, g.inQueue(f.hasExpired), "the autoscaler stopped calling this replica for too long")
		}
	}
}

func (f *Fleet) hasExpired(r *row) bool {
	return f.gate.StoodBySince(r.Order.Term, f.timings, time.Now())
}

func (f *Fleet) startCreate(g *group, now time.Time) (started bool) {
	next := g.rows[g.queue[0]]
	if now.Before(next.Retry.At) || !g.slowStart.Allows(g.unanswered, g.probes, now) || f.awaitsJoin(g.pool) {
		return false
	}
	verdict, failure := f.admit(g, next.Instance)
	switch {
	case verdict == capacity.Send:
		f.apply(next, instance.Dispatched{Probe: g.slowStart.Probing(now)})
	case verdict == capacity.Hold:
	case next.Order.Replaces != 0:
		f.apply(next, instance.Refused{Failure: failure})
	default:
		f.failOrders(g, g.queued(), 0, failure)
	}
	return verdict == capacity.Send
}

// admit judges one more create. A list or a reload may have changed what its order was checked against.
func (f *Fleet) admit(g *group, r instance.Instance) (capacity.Verdict, *instance.Failure) {
	p := g.pool
	if p.census != censusComplete || f.config.MaxMonthlyCost > 0 && !f.allListed() {
		return capacity.Hold, nil
	}
	if failure := g.choice.Refusal(g.id); failure != nil {
		return capacity.Refuse, failure
	}
	verdict, saved := capacity.Admit(p.bounds(), p.states(), g.state()), 0.0
	if old := r.Order.Replaces; old != 0 {
		if !r.Role.IsAwaited() || p.surgeRoom() <= 0 || r.Role == instance.Additional && verdict == capacity.Refuse {
			return capacity.Refuse, instance.Failf(instance.CauseMaxSize,
				"the replacement is no longer wanted, or has no room")
		}
		oldCost, newCost := f.sidesOf(p, old, withoutQueue)
		verdict, saved = capacity.Send, max(oldCost-newCost, 0)
	}
	if verdict == capacity.Refuse {
		return verdict, instance.Failf(instance.CauseMaxSize,
			"pool %q has reached its max of %d since these servers were ordered", p.name, p.config.Max)
	}
	if _, failure := f.affordable(g, 1, withoutQueue, saved); failure != nil {
		return capacity.Refuse, failure
	}
	return verdict, nil
}

// MaySend judges a create once more, at the moment when its request would leave.
func (f *Fleet) MaySend(key instance.Key) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.rows[key]
	if r == nil || r.Phase != instance.Sending || f.groups[r.Group].isOutdated(r) || f.hasExpired(r) ||
		!f.phase().MayWrite() {
		return false
	}
	// admit asks about one more create, so this one is taken out of the counts meanwhile.
	in := r.Instance
	f.store(r, instance.Instance{})
	defer f.store(r, in)
	verdict, _ := f.admit(f.groups[in.Group], in)
	return verdict == capacity.Send
}

// accepted widens a group's slow start.
func (f *Fleet) accepted(g *group) {
	slowStart, pause := g.slowStart.Accepted(len(g.queue))
	g.slowStart = slowStart
	if pause > 0 {
		next := g.rows[g.queue[0]]
		retry := next.Retry
		retry.At = time.Now().Add(pause)
		f.apply(next, instance.Requeued{Retry: retry})
	}
}
