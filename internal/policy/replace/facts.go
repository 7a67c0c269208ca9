package replace

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/repair"
)

// advance gathers the facts about a replacement that is not idle, and has its state machine take the next step.
func (p *poolReview) advance(old member) {
	record, added := old.Replacement, p.newOf(old)
	method, wanted := p.methodOf(old)
	f := facts{wanted: wanted, Facts: repair.Facts{
		Protection: protectionOf(old), DrainHint: p.drainHint(old), Draining: old.Draining,
		New: p.progressOf(record, added), Deadline: offerDeadline(p.pool, record),
	}}
	var verdict replacement.Verdict
	switch {
	case record.Phase == replacement.GivenUp:
		verdict = next(record, p.withGivenUp(f, old, method, added), p.Timings, p.Now)
	case wanted && old.Health.IsBroken():
		verdict = repair.Next(record, f.Facts, p.Timings, p.Now)
	case !record.Phase.HasServers(): // The dead node has recovered, and nothing was bought for it.
	case f.New == policy.AllReady:
		f = p.withReady(f, old, added)
		if awaitsRest(record, f) && added[0].Choice != nil {
			p.start(old, method.reason, purchase{spec: added[0].Choice, count: record.Rest})
			return
		}
		if f.filled && f.mayKeepBoth {
			p.spare.members -= p.roomToKeep(old, added)
		}
		fallthrough
	default:
		verdict = next(record, f, p.Timings, p.Now)
	}
	if verdict.Phase == record.Phase {
		p.noteDonor(old, added)
	}
	verdict.Reason = method.reason
	p.decide(old, verdict)
}

// awaitsRest reports whether the proof is over, and the old Node's pods still need the rest of its new servers.
func awaitsRest(r replacement.Replacement, f facts) bool {
	goesOn := f.wanted && !f.Protection.Exists() && !f.Draining
	return r.Phase == replacement.Settling && r.Rest > 0 && f.filled && goesOn
}

// newOf returns the servers that were bought for an old one, and that boot or run.
func (p *poolReview) newOf(old member) (added []member) {
	for _, key := range old.Replacement.New {
		if m := p.Member(key); m != nil {
			added = append(added, *m)
		}
	}
	return added
}

func (p *poolReview) progressOf(record replacement.Replacement, added []member) policy.Progress {
	present := lo.CountBy(record.New, func(key instance.Key) bool {
		phase := p.Instance(key).Phase
		return phase != instance.Absent && phase != instance.Deleting
	})
	running := lo.CountBy(added, func(m member) bool { return m.Phase == instance.Running })
	isLate := func(m member) bool {
		return m.Health != policy.Working && m.Health != policy.Starting && p.Now.After(m.JoinBy)
	}
	switch {
	case present == 0:
		return policy.AllGone
	case present < len(record.New):
		return policy.OneGone
	case slices.ContainsFunc(added, member.HasFailedYoung):
		return policy.NeverReady
	case slices.ContainsFunc(added, isLate):
		return policy.NoLongerReady
	case running < present || !allWork(added):
		return policy.NotYetReady
	}
	return policy.AllReady
}

func allWork(members []member) bool {
	return lo.EveryBy(members, func(m member) bool { return m.Health == policy.Working })
}

// withGivenUp judges the new servers that are left, as the autoscaler may have removed all but one that pods need.
func (p *poolReview) withGivenUp(f facts, old member, method method, added []member) facts {
	if f.wanted {
		f.wait = p.whyNotNow(old, method)
	}
	f.DrainHint = ""
	for _, m := range added {
		switch {
		case slices.Contains(p.builds.failed[m.Server.Build()], p.Name):
			f.wait = cmp.Or(f.wait, stopped)
		case m.Draining:
			f.wait = cmp.Or(f.wait, replacement.Causef(replacement.Progress, "the autoscaler is removing the new Node"))
		}
		f.DrainHint = cmp.Or(f.DrainHint, protectionOf(m).Message, p.drainHint(m))
		f.filled = f.filled || !p.podsHaveRoom(m)
	}
	hasRoom := p.spare.members >= policy.RoundUp(p.weightOf(added...))
	f.mayKeepBoth = allWork(added) && hasRoom && !slices.ContainsFunc(p.Ceilings, capacity.Ceiling.IsPassed)
	return f
}

func (p *poolReview) withReady(f facts, old member, added []member) facts {
	f.readyFor = math.MaxInt64
	for _, m := range added {
		f.readyFor = min(f.readyFor, p.Now.Sub(m.HealthSince))
		f.proof = cmp.Or(f.proof, p.builds.proofOf(m.Server.Build(), old))
	}
	cheaperSide := min(p.costOf(old), p.costOf(added...))
	f.mayKeepBoth = p.spare.members >= p.roomToKeep(old, added) && p.Ceilings.Allow(cheaperSide)
	// A Node that has yet to prove its build stays in the replacement, which is what notices a failure.
	if f.proof.Exists() || added[0].Seen == nil || p.podsHaveRoom(old) {
		return f
	}
	// The real Node counts, and not the template. If a pod fits none such, no further server would help.
	needed, misfit := old.Seen.NodesLike(added[0].Seen)
	if misfit != "" {
		f.DrainHint = cmp.Or(f.DrainHint, "the new Node does not do: "+misfit)
		return f
	}
	hasPods := func(m member) bool { return m.Seen != nil && !m.Seen.Empty() }
	f.filled = needed > len(added) || slices.ContainsFunc(added, hasPods)
	return f
}

// roomToKeep returns how much more of the pool's max the old server and the new ones take as members.
func (p *poolReview) roomToKeep(old member, added []member) int {
	return policy.RoundUp(max(p.weightOf(old), p.weightOf(added[0])))
}

// podsHaveRoom reports whether a server's pods fit on the Nodes of its pool that are to stay, and on any others given.
func (p *poolReview) podsHaveRoom(of member, also ...member) bool {
	if of.Seen == nil || of.Seen.Empty() {
		return true
	}
	others := lo.Map(also, func(m member, _ int) *kubeview.Node { return m.Seen })
	for i := range p.Members {
		if role := p.Members[i].Role; !role.IsOffered() && role != instance.Predecessor {
			others = append(others, p.Members[i].Seen)
		}
	}
	return of.Seen.FitsOn(others...)
}

func (p *poolReview) costOf(members ...member) float64 {
	return lo.SumBy(members, func(m member) float64 { return m.Server.MonthlyCost(p.Config.Prices) })
}

// weightOf returns how much of the pool's max some servers take.
func (p *poolReview) weightOf(members ...member) float64 {
	return lo.SumBy(members, func(m member) float64 { return p.Config.Weight(p.Pool.Pool, m.Server.Offer.ServerType) })
}
