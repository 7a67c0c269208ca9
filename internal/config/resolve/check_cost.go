package resolve

import (
	"math"
	"slices"
	"strings"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
)

// checkCeilings finds a ceiling that buys the pool no server. It blocks no group: the
// ceiling itself refuses each order, and a reload may well lower it to stop all buying.
func (b *builder) checkCeilings(pool *config.Pool) {
	cheapest := math.Inf(1)
	for _, g := range b.Groups[pool.Name] {
		price, err := b.PriceOf(g)
		if err == nil && g.Blocked == nil {
			cheapest = min(cheapest, price.Monthly)
		}
	}
	if pool.Max == 0 || math.IsInf(cheapest, 1) {
		return
	}
	check := func(where string, limit float64) {
		if limit == 0 || (capacity.Ceiling{Limit: limit}).Fits(1, cheapest) == 1 {
			return
		}
		// The notice that asks whether a thousand was meant would say the same.
		*b.problems = slices.DeleteFunc(*b.problems, func(p config.Problem) bool {
			return p.Where == where && p.Severity == config.Notice
		})
		b.problems.Addf(config.CannotGrow, where, "pool %q cannot grow: "+
			"%.2f %s a month buys no server, as its cheapest costs %.2f; raise it, and write a thousand as 1000",
			pool.Name, limit, b.Prices.Currency, cheapest)
	}
	check("maxMonthlyCost", b.MaxMonthlyCost)
	check("nodeConfigs."+pool.Name+".maxMonthlyCost", pool.MaxMonthlyCost)
}

// isCostOptimized reports whether a type is of the cx or cax line. Those run on older hardware, and sell out together.
func isCostOptimized(serverType string) bool {
	return strings.HasPrefix(serverType, "cx") || strings.HasPrefix(serverType, "cax")
}

// checkLines points out a pool that has only cx and cax types, and names the cheapest fallback of another line.
func (b *builder) checkLines(pool *config.Pool) {
	groups := b.Groups[pool.Name]
	first := groups[0]
	base, priced := b.listPrice(first.Type, first.Location, pool.PublicIPv4)
	isOfOtherLine := func(g *Group) bool { return !isCostOptimized(g.ServerType) }
	if !priced || pool.Max == 0 || slices.ContainsFunc(groups, isOfOtherLine) {
		return
	}
	const risk = "every choice of pool %q is a cx or cax type, and those sell out together; "
	anyPrice := config.AutoFallbacks{Locations: []string{first.Location}, MaxPriceFactor: math.Inf(1)}
	if pool.AutoFallbacks != nil {
		anyPrice.Locations = pool.AutoFallbacks.Locations
	}
	offers := b.standIns(first, first.Type, anyPrice)
	i := slices.IndexFunc(offers, func(o config.Offer) bool { return !isCostOptimized(o.ServerType) })
	if i < 0 {
		b.Advice.Addf(config.Notice, first.Where, risk+"no other line has its architecture and size, "+
			"so list a fallback of the cpx line if its pods can run there", pool.Name)
		return
	}
	other := offers[i]
	price, _ := b.listPrice(b.Type(other.ServerType), other.Location, pool.PublicIPv4)
	factor := math.Ceil(price/base*10) / 10
	cheaper := slices.DeleteFunc(offers[:i], func(o config.Offer) bool {
		return slices.ContainsFunc(pool.Choices, func(c config.Choice) bool { return c.Offer == o })
	})
	if len(cheaper) >= maxAutoFallbacks { // No factor would reach it.
		b.Advice.Addf(config.Notice, first.Where, risk+"list %s in %s under fallbacks, at %g times the price",
			pool.Name, other.ServerType, other.Location, factor)
		return
	}
	b.Advice.Addf(config.Notice, first.Where, risk+"autoFallbacks with a maxPriceFactor of %g would reach %s, "+
		"or list that under fallbacks", pool.Name, factor, other.ServerType)
}
