package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

// noteOutcome takes in how a try has gone, and writes what must outlast a restart to the old server.
func (f *Fleet) noteOutcome(p *pool, change event.ReplacementChanged) {
	old := f.rows[change.Old.Key]
	switch change.Outcome {
	case replacement.NeverJoined:
		// The least advanced of them is the one that failed.
		byJoining := func(a, b instance.Instance) int { return a.Joined.Compare(b.Joined) }
		f.stopReplacing(p, old, slices.MinFunc(change.New, byJoining))
		return
	case replacement.NotBooted, replacement.Unavailable:
		return
	case replacement.NotDrained:
		f.label(old, p.backoffs.GaveUp(change.Old.Server.ID, change.To.Cause.Message, time.Now()))
	default:
	}
	if change.Outcome != "" || change.To.RoleOfOld().IsOffered() || change.To.Phase == replacement.Absent {
		for _, in := range change.New {
			p.backoffs.Worked(in.Server)
		}
	}
}

// label has a label written to a server that runs, unless it has that already.
func (f *Fleet) label(r *row, label instance.Label) {
	if r != nil && r.Phase == instance.Running && r.Label(label.Key) != label.Value {
		f.apply(r, label)
	}
}

// noteBought counts a replacement as wasted until it works.
func (f *Fleet) noteBought(p *pool, in instance.Instance) {
	if in.Role.IsAwaited() {
		f.label(p.servers[in.Replaces()], p.backoffs.Bought(in.Server, cmp.Or(in.Order.Placed, in.Server.Created)))
	}
}

// noteLeft takes in a server that no longer runs in its pool.
func (f *Fleet) noteLeft(p *pool, in instance.Instance) {
	f.stepReplacementOf(p, in, replacement.Ended{OldIsGone: in.Phase == instance.Deleting})
	delete(p.backoffs.NotDrained, in.Server.ID)
	if build := in.Label(config.ReplacementFailedLabel); build != "" && !in.Role.IsOffered() {
		f.markFailed(p, nil, build)
	}
}

// stopReplacing keeps the pool from replacing with the image and user data of a server that never worked.
func (f *Fleet) stopReplacing(p *pool, old *row, failed instance.Instance) {
	p.backoffs.Failed(failed.Server.Offer, instance.CauseNeverJoined, time.Now())
	f.learnFromFailed(p, failed.Server, time.Now())
	if f.addresses.MayExplain(p.config, failed.Server) {
		return // The next try takes another address.
	}
	f.tell(event.NeverJoined(failed, event.ReplacingStopped))
	f.markFailed(p, old, failed.Server.Build().String())
}

// markFailed writes a failed build to the carrier's label, which is the only record of the stop.
// If carrier is nil, any member serves.
func (f *Fleet) markFailed(p *pool, carrier *row, build string) {
	for _, r := range p.all() {
		if carrier == nil && r.Phase == instance.Running && r.HasJoined() && r.Role == instance.Member && !r.Released {
			carrier = r
		}
	}
	f.label(carrier, instance.Label{Key: config.ReplacementFailedLabel, Value: build})
}

// replacementFailed ends a try of which the autoscaler learns nothing.
func (f *Fleet) replacementFailed(g *group, in instance.Instance) {
	p, failure, now := g.pool, in.Failure, time.Now()
	switch old := p.servers[in.Replaces()]; {
	case failure.Cause == instance.CauseStock:
		f.stock.TryFailed(g.spec.Offer, in.Server, f.timings, now)
		if in.Server.Gone() {
			p.backoffs.Worked(in.Server)
		}
	case failure.Symptom == instance.NameInUse && old != nil: // That must not hold up the other servers.
		f.label(old, p.backoffs.GaveUp(old.Server.ID,
			"someone has taken its replacement "+in.Name+" out of the pool; delete or rename that server", now))
	case in.Role.IsAwaited():
		p.backoffs.Failed(g.spec.Offer, failure.Cause, now)
	}
	if failure.Cause.IsShortage() {
		f.stepChoice(g, availability.Failed{Failure: failure})
	}
	f.stepReplacement(p, in.Replaces(), replacement.FailureOf(in))
	for _, r := range g.all() {
		// Whatever refused this create would refuse the next.
		if r.Order.Replaces != 0 && (r.Phase == instance.Queued || r.Phase == instance.Failed) {
			f.dropOrder(p, r, failure.Error())
		}
	}
}
