package fleet

import (
	"slices"
	"strconv"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

// Policy decides about replacements from a copy of the state. It runs under
// the fleet's lock, so nothing is stale by the time its decisions are carried out.
type Policy func(State) replacement.Decisions

func (f *Fleet) maintain(policy Policy) {
	needed := false
	for _, p := range f.inOrder {
		for old := range p.replacements {
			if !p.mayReplace(p.servers[old]) {
				f.stepReplacement(p, old, replacement.Ended{})
			}
		}
		for _, r := range p.servers {
			needed = needed || p.mayReplace(r)
			switch old := p.servers[r.Replaces()]; {
			case p.mayReplace(old):
				f.pairUp(p, r)
			case old != nil && old.Phase == instance.Running && time.Since(r.Server.Created) > f.timings.FirstHour:
				f.label(r, replacement.Label{Key: config.ReplacesLabel}) // The pool has kept both, so they must not be paired again.
			}
		}
	}
	if !needed {
		return
	}
	decisions := policy(f.state())
	for _, step := range decisions.Steps {
		old := f.rows[step.Old]
		f.stepReplacement(f.pools[old.Pool], old.Server.ID, step.Scanned)
	}
	for _, start := range decisions.Starts {
		f.start(start)
	}
	for _, handover := range decisions.Handovers {
		f.handOver(handover)
	}
	for _, key := range decisions.Lifted {
		f.apply(f.rows[key], instance.LabelWanted{Key: config.ReplacementFailedLabel})
		f.tell(event.PoolChanged{Pool: f.rows[key].Pool, Change: event.StopLifted})
	}
}

// mayReplace reports whether the pool, or the Node's annotation, allows a server to be replaced at all.
func (p *pool) mayReplace(r *row) bool {
	return r != nil && r.Phase == instance.Running && p.listed && !p.isRemoved() && (p.config.Replace.Enabled() || r.Node.ReplaceRequested)
}

func (f *Fleet) start(s replacement.Start) {
	g, old := f.groups[s.Group], f.rows[s.Old].Server.ID
	ordered := replacement.Ordered{Reason: s.Reason, Rest: s.Rest, Detail: s.Detail}
	for nth := 0; len(ordered.New) < s.Count; nth++ {
		name := instance.ReplacementName(g.pool.name, old, nth)
		if taken := f.named(name); taken != nil && taken.Phase != instance.Deleting {
			continue // An earlier try has become a member.
		}
		r := f.newRow(g, name)
		r.Order = instance.Order{Placed: time.Now(), Size: s.Count, Replaces: old, TriesStock: s.TriesStock, Failures: -1, Term: f.gate.Term, Offer: g.spec.Offer}
		f.apply(r, instance.Ordered{})
		ordered.New = append(ordered.New, r.Key)
	}
	f.stepReplacement(g.pool, old, ordered)
}

func (f *Fleet) handOver(h replacement.Handover) {
	r := f.rows[h.New]
	p := f.pools[r.Pool]
	f.stepReplacement(p, f.rows[h.From].Server.ID, replacement.HandedOver{})
	f.label(r, replacement.Label{Key: config.ReplacesLabel, Value: strconv.FormatInt(f.rows[h.To].Server.ID, 10)})
	f.pairUp(p, r)
}

// pairUp ties a server to the old one that its label names, as after a restart.
func (f *Fleet) pairUp(p *pool, r *row) {
	old := p.servers[r.Replaces()]
	if old == nil || !p.replacements.MayPair(old.Instance, r.Instance) {
		return
	}
	f.stepReplacement(p, old.Server.ID, replacement.Found{New: r.Key, GivenUp: p.backoffs.WasGivenUp(old.Instance, r.Server)})
	f.noteBought(p, r.Instance)
}

// stepReplacement is the one way in which a replacement changes.
func (f *Fleet) stepReplacement(p *pool, oldID int64, e replacement.Event) {
	if old := p.servers[oldID]; old != nil {
		f.stepReplacementOf(p, old.Instance, e)
	}
}

func (f *Fleet) stepReplacementOf(p *pool, old instance.Instance, e replacement.Event) {
	before := p.replacements[old.Server.ID]
	next, outcome := replacement.Next(before, e, f.timings, time.Now())
	p.replacements.Put(old.Server.ID, next)
	if next.Phase == before.Phase && next.Detail == before.Detail && len(next.New) == len(before.New) {
		return
	}
	change := event.ReplacementChanged{Old: old, From: before.Phase, To: next, Outcome: outcome}
	_, ended := e.(replacement.Ended)
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.New, next.New)))) {
		if r := f.rows[key]; r != nil {
			change.New = append(change.New, r.Instance)
			f.assignRole(r, next.RoleOfNew(key), ended)
		}
	}
	if r := f.rows[old.Key]; r != nil && r.Phase == instance.Running && before.RoleOfOld() != next.RoleOfOld() {
		f.setRole(r, next.RoleOfOld())
	}
	f.tell(change)
	f.noteOutcome(p, change)
}

// assignRole gives a new server its role. If the replacement has ended, as when the old server has gone, its label stays.
func (f *Fleet) assignRole(r *row, role instance.Role, ended bool) {
	f.setRole(r, role)
	switch {
	case r.Phase == instance.Queued && !role.IsAwaited():
		f.apply(r, instance.Dropped{})
	case role == instance.Member && r.Phase == instance.Running && !ended:
		f.apply(r, instance.LabelWanted{Key: config.ReplacesLabel}) // Or a restart would tie it to the old one again.
	}
}

func (f *Fleet) setRole(r *row, role instance.Role) {
	in := r.Instance
	in.Role = role
	f.store(r, in)
}
