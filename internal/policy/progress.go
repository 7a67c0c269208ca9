package policy

import (
	"cmp"
	"math"
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// advance takes a replacement that has new servers one step further.
func (p poolReview) advance(old Member) {
	record, added := old.Replacement, p.newOf(old)
	s := p.scan(old, added)
	if record.Phase == replacement.GivenUp {
		p.step(old, p.scanGivenUp(s, added))
		return
	}
	if s.New == replacement.Ready {
		s = p.scanReady(s, old, added)
	}
	if record.AwaitsRest(s) && added[0].Choice != nil {
		p.start(old, s.Reason, target{spec: added[0].Choice, count: record.Rest})
		return
	}
	if s.Filled && s.MayKeepBoth {
		p.spare.members -= p.roomToKeep(old, added)
	}
	p.step(old, s)
}

// newOf returns the servers that were bought for an old one, and that boot or run.
func (p poolReview) newOf(old Member) (added []Member) {
	for _, m := range p.members {
		if slices.Contains(old.Replacement.New, m.Key) {
			added = append(added, m)
		}
	}
	return added
}

func (p poolReview) scan(old Member, added []Member) replacement.Scanned {
	s := replacement.Scanned{
		Protection: protectionOf(old), Stale: p.staleness(), OldIsBroken: old.Health.IsBroken(), New: p.progressOf(old.Replacement, added),
	}
	if old.Seen != nil {
		s.DrainHint, s.OldIsDraining = old.Seen.DrainBlocker(p.DrainFlags), old.Seen.Draining
	}
	if applicable := p.methodsFor(old); len(applicable) > 0 {
		method := applicable[max(slices.IndexFunc(applicable, func(m method) bool { return m.reason == old.Replacement.Reason }), 0)]
		s.Reason, s.Obstacle = method.reason, p.whyNotNow(old, method)
	}
	return s
}

// scanGivenUp judges the new servers that are left, as the autoscaler may have removed all but one that pods need.
func (p poolReview) scanGivenUp(s replacement.Scanned, added []Member) replacement.Scanned {
	allWork := !slices.ContainsFunc(added, func(m Member) bool { return m.Health != Working })
	hasRoom := p.spare.members >= roundUp(p.weightOf(added...)) && !slices.ContainsFunc(p.Ceilings, capacity.Ceiling.IsPassed)
	s.Obstacle = cmp.Or(s.Obstacle, p.whyNotAgain(added))
	s.Filled = slices.ContainsFunc(added, func(m Member) bool { return !p.podsHaveRoom(m) })
	s.MayKeepBoth = len(added) > 0 && allWork && hasRoom
	return s
}

func (p poolReview) scanReady(s replacement.Scanned, old Member, added []Member) replacement.Scanned {
	s.ReadyFor = math.MaxInt64
	for _, m := range added {
		s.ReadyFor = min(s.ReadyFor, p.Now.Sub(m.HealthSince))
		s.Unproven = s.Unproven || !p.builds.isProven(m.Server.Build())
	}
	s.MayKeepBoth = p.spare.members >= p.roomToKeep(old, added) && p.Ceilings.Allow(min(p.costOf(old), p.costOf(added...)))
	// A Node that has yet to prove its build stays in the replacement, which is what notices a failure.
	if s.Unproven || s.OldIsBroken || added[0].Seen == nil || p.podsHaveRoom(old) {
		return s
	}
	// The real Node counts, and not the template. If a pod fits none such, no further server would help.
	needed, misfit := old.Seen.NodesLike(added[0].Seen)
	if misfit != "" {
		s.DrainHint = cmp.Or(s.DrainHint, "the new Node does not do: "+misfit)
		return s
	}
	s.Filled = needed > len(added) || slices.ContainsFunc(added, func(m Member) bool { return m.Seen != nil && !m.Seen.Empty() })
	return s
}

// roomToKeep returns how much more of the pool's max the old server and the new ones take as members.
func (p poolReview) roomToKeep(old Member, added []Member) int {
	return roundUp(max(p.weightOf(old), p.weightOf(added[0])))
}

func (p poolReview) progressOf(record replacement.Replacement, added []Member) replacement.Progress {
	progress, present := replacement.Ready, 0
	for _, in := range p.Instances {
		if !slices.Contains(record.New, in.Key) || in.Phase == instance.Deleting {
			continue
		}
		present++
		if in.Phase != instance.Running {
			progress = replacement.Starting
		}
	}
	for _, m := range added {
		switch young := p.Now.Sub(m.Server.Created) < p.Timings.JoinTime(p.Pool.Pool); {
		case m.Health == Working:
		case m.Health == Starting || young:
			progress = min(progress, replacement.Starting)
		default:
			progress = replacement.Broken
		}
	}
	switch present {
	case 0:
		return replacement.AllGone
	case len(record.New):
		return progress
	}
	return replacement.OneGone
}

func (p poolReview) whyNotAgain(added []Member) string {
	for _, m := range added {
		switch {
		case slices.Contains(p.builds.failed[m.Server.Build()], p.Name):
			return stoppedWords
		case m.isDraining():
			return "the autoscaler is removing the new Node"
		}
	}
	return ""
}

// podsHaveRoom reports whether a Node's pods fit on those of its pool that are to stay. Without a view they are taken to.
func (p poolReview) podsHaveRoom(of Member) bool {
	if of.Seen == nil {
		return true
	}
	var others []*kubeview.Node
	for _, m := range p.members {
		if m.Role != instance.Retiring && m.Role != instance.Predecessor {
			others = append(others, m.Seen)
		}
	}
	return of.Seen.FitsOn(others...)
}

func (p poolReview) costOf(members ...Member) (cost float64) {
	for _, m := range members {
		cost += m.Server.MonthlyCost(p.Config.Prices)
	}
	return cost
}
