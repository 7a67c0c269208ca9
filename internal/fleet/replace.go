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

// Policy decides about replacements from a copy of the state. It runs outside the fleet's lock.
type Policy func(State) replacement.Decisions

// tidyReplacements ends those that their pool no longer allows, and ties new servers to their old ones.
// It reports whether there is anything for the policy to decide.
func (f *Fleet) tidyReplacements() (needed bool) {
	_, stale := f.view.Stale()
	for _, p := range f.inOrder {
		for old := range p.replacements {
			switch {
			case stale:
				f.stepReplacement(p, old, replacement.Suspended{})
			case !f.mayReplace(p.servers[old]), f.endedElsewhere(old, p.replacements[old]):
				f.stepReplacement(p, old, replacement.Ended{})
			}
		}
		if stale {
			continue
		}
		for _, r := range p.servers {
			needed = needed || f.mayReplace(r)
			switch old := p.servers[r.Replaces()]; {
			case f.mayReplace(old):
				f.pairUp(p, r)
			case old != nil && old.Phase == instance.Running && time.Since(r.Server.Created) > f.timings.FirstHour:
				f.label(r, instance.Label{Key: config.ReplacesLabel}) // The pool has kept both, for good.
			}
		}
	}
	return needed
}

// endedElsewhere reports whether another leader has made a member of a replacement's new server, or handed it over.
func (f *Fleet) endedElsewhere(old int64, record replacement.Replacement) bool {
	return slices.ContainsFunc(record.New, func(key instance.Key) bool {
		r := f.rows[key]
		if r == nil || r.Order.Replaces != 0 && r.Order.Term == f.gate.Term {
			return false
		}
		return r.Phase == instance.Running && r.Replaces() != old
	})
}

// mayReplace reports whether the pool, or the Node's annotation, allows a server to be replaced at all.
func (f *Fleet) mayReplace(r *row) bool {
	if r == nil || r.Phase != instance.Running || f.view == nil {
		return false
	}
	p := f.pools[r.Pool]
	return p.listed && !p.isRemoved() && (p.config.Replace.Enabled() || r.Node.ReplaceRequested)
}

// record carries out the decisions whose subjects have not changed while the policy ran.
func (f *Fleet) record(decisions replacement.Decisions) {
	for _, step := range decisions.Steps {
		if old := f.unchanged(step.Subject); old != nil {
			f.stepReplacement(f.pools[old.Pool], old.Server.ID, step.Verdict)
		}
	}
	for _, start := range decisions.Starts {
		if f.unchanged(start.Subject) != nil && f.groups[start.Group] != nil {
			f.start(start)
		}
	}
	for _, h := range decisions.Handovers {
		if from, to := f.unchanged(h.From), f.unchanged(h.To); from != nil && to != nil && f.rows[h.New] != nil {
			f.handOver(f.rows[h.New], from, to)
		}
	}
	for _, relabel := range decisions.Labels {
		f.label(f.rows[relabel.Server], relabel.Label)
	}
	for _, key := range decisions.Lifted {
		if r := f.rows[key]; r != nil {
			f.label(r, instance.Label{Key: config.ReplacementFailedLabel})
			f.note("A server of the image and user data that had failed works, so replacing goes on", "pool", r.Pool)
		}
	}
	for _, p := range f.inOrder {
		if streak, decided := decisions.Streaks[p.name]; decided {
			p.backoffs.Repairs = streak
		}
	}
}

// unchanged returns a decision's old server, or nil if the decision has been overtaken.
func (f *Fleet) unchanged(s replacement.Subject) *row {
	r := f.rows[s.Old]
	if r == nil || r.Phase != instance.Running || !s.IsStill(f.pools[r.Pool].replacements[r.Server.ID]) {
		return nil
	}
	return r
}

func (f *Fleet) start(s replacement.Start) {
	g, old := f.groups[s.Group], f.rows[s.Old].Server.ID
	ordered := replacement.Ordered{Reason: s.Reason, Rest: s.Rest, Cause: s.Cause}
	for nth := 0; len(ordered.New) < s.Count; nth++ {
		name := instance.ReplacementName(g.pool.namePrefix, old, nth)
		if taken := f.named(name); taken != nil && taken.Phase != instance.Deleting {
			continue // An earlier try has become a member.
		}
		r := f.newRow(g, name)
		r.Order = instance.Order{
			Placed: time.Now(), Size: s.Count, Replaces: old, TriesStock: s.TriesStock,
			Failures: -1, Term: f.gate.Term, Offer: g.spec.Offer,
		}
		f.apply(r, instance.Ordered{})
		ordered.New = append(ordered.New, r.Key)
	}
	f.stepReplacement(g.pool, old, ordered)
}

func (f *Fleet) handOver(r, from, to *row) {
	p := f.pools[r.Pool]
	verdict := replacement.Enter(replacement.Waiting, replacement.Turn, "its new Node takes the place of %s", to.Name)
	verdict.Outcome = replacement.Filled
	f.stepReplacement(p, from.Server.ID, verdict)
	f.label(r, instance.Label{Key: config.ReplacesLabel, Value: strconv.FormatInt(to.Server.ID, 10)})
	f.pairUp(p, r)
}

// pairUp ties a server to the old one that its label names, as after a restart.
func (f *Fleet) pairUp(p *pool, r *row) {
	old := p.servers[r.Replaces()]
	if old == nil || !p.replacements.MayPair(old.Instance, r.Instance) {
		return
	}
	givenUp := p.backoffs.WasGivenUp(old.Instance, r.Server)
	f.stepReplacement(p, old.Server.ID, replacement.Found{New: r.Key, GivenUp: givenUp})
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
	next, outcome := replacement.Next(before, e, time.Now())
	p.replacements.Put(old.Server.ID, next)
	if next.Phase == before.Phase && next.Cause == before.Cause && len(next.New) == len(before.New) {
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

// assignRole gives a new server its role.
// If the replacement has ended, as when the old server has gone, its label stays.
func (f *Fleet) assignRole(r *row, role instance.Role, ended bool) {
	f.setRole(r, role)
	switch {
	case r.Phase == instance.Queued && !role.IsAwaited():
		f.apply(r, instance.Dropped{})
	case role == instance.Member && r.Phase == instance.Running && !ended:
		f.apply(r, instance.Label{Key: config.ReplacesLabel}) // Or a restart would tie it to the old one again.
	}
}

func (f *Fleet) setRole(r *row, role instance.Role) {
	in := r.Instance
	in.Role = role
	f.store(r, in)
}
