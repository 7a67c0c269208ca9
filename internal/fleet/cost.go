package fleet

import (
	"cmp"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
)

// costOf returns what a row costs a month, or will, if it has come as far as the given phase.
func (f *Fleet) costOf(r *row, from instance.Phase) float64 {
	if r == nil || r.Phase < from || r.Phase == instance.Failed || r.Phase == instance.Deleting {
		return 0
	}
	if cost := r.Server.MonthlyCost(f.plan.Prices); cost > 0 {
		return cost
	}
	// A group without a price cannot order under a ceiling, so zero hides nothing from it.
	ordered, _ := f.plan.PriceOf(f.groups[r.Group].spec)
	return ordered.Monthly
}

func (f *Fleet) monthlyCost(p *pool, from instance.Phase) (cost float64) {
	for _, g := range p.groups {
		for _, r := range g.rows {
			cost += f.costOf(r, from)
		}
	}
	return cost
}

// sidesOf returns what an old server costs, and what its new ones do.
func (f *Fleet) sidesOf(p *pool, old int64, from instance.Phase) (oldCost, newCost float64) {
	for _, key := range p.replacements[old].New {
		newCost += f.costOf(f.rows[key], from)
	}
	return f.costOf(p.servers[old], from), newCost
}

// spent is a pool's cost as ceilings count it. They leave out the cheaper side of a replacement, as only one will stay.
func (f *Fleet) spent(p *pool, from instance.Phase) float64 {
	cost := f.monthlyCost(p, from)
	for old, record := range p.replacements {
		if record.Phase.UnderWay() {
			oldCost, newCost := f.sidesOf(p, old, from)
			cost -= min(oldCost, newCost)
		}
	}
	return cost
}

// ceilings returns those that a pool is under, with what is spent from the given phase on.
func (f *Fleet) ceilings(p *pool, from instance.Phase) (ceilings capacity.Ceilings) {
	currency := cmp.Or(f.plan.Prices, &pricing.List{}).Currency
	if limit := p.config.MaxMonthlyCost; limit > 0 {
		ceilings = append(ceilings, capacity.Ceiling{Pool: p.name, Limit: limit, Spent: f.spent(p, from), Currency: currency})
	}
	if limit := f.plan.MaxMonthlyCost; limit > 0 {
		overall := capacity.Ceiling{Limit: limit, Currency: currency}
		for _, each := range f.inOrder {
			overall.Spent += f.spent(each, from)
		}
		ceilings = append(ceilings, overall)
	}
	return ceilings
}

// fitsPoolCeiling reports whether the pool's own ceiling leaves room for one more server at a monthly price.
func (f *Fleet) fitsPoolCeiling(p *pool, price float64) bool {
	limit := p.config.MaxMonthlyCost
	return limit == 0 || capacity.Ceiling{Limit: limit, Spent: f.spent(p, instance.Queued)}.Fits(1, price) == 1
}

// unpriced is the failure of a choice that is under a ceiling and has no price.
func (f *Fleet) unpriced(g *group) *instance.Failure {
	if !g.isChoice() || f.plan.MaxMonthlyCost == 0 && g.pool.config.MaxMonthlyCost == 0 {
		return nil
	}
	if _, err := f.plan.PriceOf(g.spec); err != nil {
		return instance.Failf(instance.CauseCost, "maxMonthlyCost cannot be checked, so nothing is ordered: %w", err)
	}
	return nil
}

// affordable returns how many of count servers fit under the ceilings, beside those that have come as far as the given phase.
func (f *Fleet) affordable(g *group, count int, from instance.Phase, saved float64) (fit int, failure *instance.Failure) {
	if failure := f.unpriced(g); failure != nil {
		return 0, failure
	}
	price, _ := f.plan.PriceOf(g.spec)
	return f.ceilings(g.pool, from).Afford(count, price.Monthly, saved)
}
