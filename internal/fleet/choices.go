package fleet

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

func (f *Fleet) stepChoice(g *group, e availability.Event) {
	g.choice = availability.Next(g.choice, e, f.timings, time.Now())
}

// configure makes a group one of its pool's choices.
func (f *Fleet) configure(g *group, retyped bool) {
	blocker := g.pool.halted
	if blocker == nil && g.spec.Blocked != nil {
		blocker = &instance.Failure{Cause: instance.CauseConfig, Err: g.spec.Blocked}
	}
	f.stepChoice(g, availability.Configured{Blocker: blocker, Retyped: retyped})
}

// halt blocks all of a pool's choices until the provider restarts.
func (f *Fleet) halt(p *pool, why *instance.Failure) {
	p.halted = why
	for _, g := range p.groups {
		if g.isChoice() {
			f.configure(g, false)
		}
	}
}

// backOff records a failure that the autoscaler will back off from.
func (f *Fleet) backOff(g *group, why instance.Cause) {
	f.stepChoice(g, availability.AutoscalerBackedOff{
		Cause: why, First: g.rank() == 0, UsesOurExpander: g.pool.usesOurExpander,
	})
}

// latchChoices settles which of a pool's choices are open for one loop.
func (f *Fleet) latchChoices(p *pool) {
	for _, g := range p.groups {
		rest := availability.NoRest
		if g.choice.Phase == availability.HalfFilled {
			rest = f.restOf(g)
		}
		f.stepChoice(g, availability.Scanned{Rest: rest})
		if rest == availability.RestUpcoming {
			f.dropShortfall(g)
		}
		g.chosen = false
	}
	for i, limits := range p.limits() {
		g := p.groups[i]
		switch {
		case i == 0 || p.usesOurExpander || limits.Needed == g.shown.Needed:
		case limits.Needed:
			f.note("Opened a fallback", "group", g.id)
		default:
			f.note("Closed a fallback", "group", g.id)
		}
		g.shown.Needed = limits.Needed
	}
	for i, limits := range p.limits() {
		p.groups[i].shown = limits
	}
}

// dropShortfall forgets the failed part of an order, so that the autoscaler orders just that elsewhere.
func (f *Fleet) dropShortfall(g *group) {
	f.note("Part of an order has failed; closing the group so that the next choice gets the rest",
		"group", g.id, "shortfall", g.tally.Failed, "for", f.timings.FirstBackoff)
	for _, r := range g.all() {
		if r.Phase == instance.Failed {
			f.apply(r, instance.Dropped{})
		}
	}
}

// restOf says how the other servers of a group that has failed stand.
func (f *Fleet) restOf(g *group) availability.Rest {
	switch {
	case !g.hasNextChoice():
		return availability.NoRest
	case slices.ContainsFunc(g.all(), func(r *row) bool { return r.IsUpcoming(g.pool.config, f.timings, time.Now()) }):
		return availability.RestUpcoming
	case g.tally.Queued+g.tally.Starting > 0:
		return availability.RestUncertain
	}
	return availability.NoRest
}

// hasNextChoice reports whether the autoscaler could turn to another of the pool's groups.
func (g *group) hasNextChoice() bool {
	for i, limits := range g.pool.limits() {
		if other := g.pool.groups[i]; other != g && limits.Open && !other.choice.PassedOver(time.Now()) {
			return true
		}
	}
	return false
}

// obstacles returns what stands in the way of count more servers, in a pool with so much room.
func (f *Fleet) obstacles(g *group, count, room int, ceiling *instance.Failure) []availability.Obstacle {
	p := g.pool
	return g.choice.Obstacles(count, availability.Situation{
		Group: g.id, Pool: p.name, Max: p.bounds().Max, Room: room,
		HasSizes: len(p.config.Sizes) > 0, Ceiling: ceiling, UnjoinedSince: p.unjoined.Since,
		InTurn: g.chosen || g.shown.Needed || g.limits().Needed, UsesOurExpander: p.usesOurExpander, Retyped: p.retyped,
	}, f.timings, time.Now())
}

// Choose returns the indexes of the options to keep. Those groups take an order until the next Refresh.
func (f *Fleet) Choose(offered []capacity.Demand, cheapestPool bool) []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	options := lo.Map(offered, func(demand capacity.Demand, _ int) capacity.Option { return f.optionFor(demand) })
	kept := capacity.Choose(options, cheapestPool)
	for _, i := range kept {
		if g := f.groups[offered[i].Group]; g != nil {
			g.chosen = true
		}
	}
	return kept
}

func (f *Fleet) optionFor(demand capacity.Demand) capacity.Option {
	g := f.groups[demand.Group]
	if g == nil {
		return capacity.Option{Pool: demand.Group, Unusable: true}
	}
	price, _ := f.config.PriceOf(g.spec)
	return capacity.Option{
		Pool: g.pool.name, Rank: g.rank(), Auto: g.spec.Auto,
		Unusable: g.choice.Refusal(g.id) != nil || g.isClosed() || !f.fitsPoolCeiling(g.pool, price.Monthly),
		Price:    price.Hourly, Nodes: demand.Nodes, Pods: demand.Pods,
		Cores: g.spec.Size(), PoolCores: demand.PoolCores, Base: g.wouldBeBase(),
	}
}

// wouldBeBase reports whether a server of this size would be left with the load that never goes away.
// That takes compact, which empties the smaller servers first, and no min, which would keep them.
func (g *group) wouldBeBase() bool {
	p := g.pool
	hasAsLarge := func(other *group) bool { return other.spec.Cores() >= g.spec.Cores() && len(other.rows) > 0 }
	return p.config.ScaleDown.Compact && p.config.Min == 0 && g.spec.Larger &&
		!slices.ContainsFunc(p.groups, hasAsLarge)
}
