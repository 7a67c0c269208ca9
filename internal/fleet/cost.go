package fleet

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
)

// scope says whether a cost includes the queued orders.
type scope bool

const withQueue, withoutQueue scope = true, false

// costOf returns what a row costs a month, or will.
func (f *Fleet) costOf(r *row, of scope) float64 {
	if r == nil || !r.Phase.IsBilled() && (r.Phase != instance.Queued || of == withoutQueue) {
		return 0
	}
	if cost := r.Server.MonthlyCost(f.config.Prices); cost > 0 {
		return cost
	}
	// A group without a price cannot order under a ceiling, so zero hides nothing from it.
	ordered, _ := f.config.PriceOf(f.groups[r.Group].spec)
	return ordered.Monthly
}

func (f *Fleet) monthlyCost(p *pool, of scope) (cost float64) {
	for _, g := range p.groups {
		for _, r := range g.rows {
			cost += f.costOf(r, of)
		}
	}
	return cost
}

// sidesOf returns what an old server costs, and what its new ones do.
func (f *Fleet) sidesOf(p *pool, old int64, of scope) (oldCost, newCost float64) {
	newCost = lo.SumBy(p.replacements[old].New, func(key instance.Key) float64 { return f.costOf(f.rows[key], of) })
	return f.costOf(p.servers[old], of), newCost
}

// spent is a pool's cost as ceilings count it. They leave out the cheaper side of a replacement, as only one will stay.
func (f *Fleet) spent(p *pool, of scope) float64 {
	cost := f.monthlyCost(p, of)
	for old, record := range p.replacements {
		if record.Phase.UnderWay() {
			oldCost, newCost := f.sidesOf(p, old, of)
			cost -= min(oldCost, newCost)
		}
	}
	return cost
}

// ceilings returns those that a pool is under, with what is spent.
func (f *Fleet) ceilings(p *pool, of scope) (ceilings capacity.Ceilings) {
	currency := cmp.Or(f.config.Prices, &pricing.List{}).Currency
	if limit := p.config.MaxMonthlyCost; limit > 0 {
		ceilings = append(ceilings, capacity.Ceiling{
			Pool: p.name, Limit: limit, Spent: f.spent(p, of), Currency: currency,
		})
	}
	if limit := f.config.MaxMonthlyCost; limit > 0 {
		spent := lo.SumBy(f.inOrder, func(each *pool) float64 { return f.spent(each, of) })
		ceilings = append(ceilings, capacity.Ceiling{Limit: limit, Spent: spent, Currency: currency})
	}
	return ceilings
}

// fitsPoolCeiling reports whether the pool's own ceiling leaves room for one more server at a monthly price.
func (f *Fleet) fitsPoolCeiling(p *pool, price float64) bool {
	limit := p.config.MaxMonthlyCost
	return limit == 0 || capacity.Ceiling{Limit: limit, Spent: f.spent(p, withQueue)}.Fits(1, price) == 1
}

// unpriced is the failure of a choice that is under a ceiling and has no price.
func (f *Fleet) unpriced(g *group) *instance.Failure {
	if !g.isChoice() || f.config.MaxMonthlyCost == 0 && g.pool.config.MaxMonthlyCost == 0 {
		return nil
	}
	if _, err := f.config.PriceOf(g.spec); err != nil {
		return instance.Failf(instance.CauseCost, "maxMonthlyCost cannot be checked, so nothing is ordered: %w", err)
	}
	return nil
}

// affordable returns how many of count servers fit under the ceilings.
func (f *Fleet) affordable(g *group, count int, of scope, saved float64) (fit int, failure *instance.Failure) {
	if failure := f.unpriced(g); failure != nil {
		return 0, failure
	}
	price, _ := f.config.PriceOf(g.spec)
	return f.ceilings(g.pool, of).Afford(count, price.Monthly, saved)
}
