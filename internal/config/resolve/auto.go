package resolve

import (
	"cmp"
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
)

// maxAutoFallbacks bounds the node groups that the autoscaler must simulate for each pool.
const maxAutoFallbacks = 12

// addAutoFallbacks gives a pool the offers that can stand in for its first choice, cheapest first.
func (b *builder) addAutoFallbacks(ctx context.Context, pool *config.Pool) {
	auto, first := pool.AutoFallbacks, b.Groups[pool.Name][0]
	if auto == nil {
		return
	}
	for _, name := range auto.Locations {
		if !slices.ContainsFunc(b.locations, func(l *hcloud.Location) bool { return l.Name == name }) {
			b.problems.Addf(config.Notice, auto.Where+".locations",
				"the API lists no location %q, so it adds no fallback; correct it", name)
		}
	}
	first.model = b.modelOf(first)
	if first.model == nil {
		b.problems.Addf(config.Notice, auto.Where, "pool %q gets no automatic fallback: "+
			"the API has no price for %s in %s to compare with; give the pool a type that is offered there",
			pool.Name, first.ServerType, first.Location)
		return
	}
	added := 0
	for _, offer := range b.standIns(first, first.model, *auto) {
		if added == maxAutoFallbacks ||
			slices.ContainsFunc(b.Groups[pool.Name], func(g *Group) bool { return g.Offer == offer }) {
			continue
		}
		// One that does not suit the pool's image or network is no mistake of the user's.
		g := b.group(ctx, pool, first.Resources, config.Choice{Offer: offer, Where: auto.Where}, new(config.Problems))
		if g.Blocked == nil {
			g.Auto, b.Groups[pool.Name] = true, append(b.Groups[pool.Name], g)
			added++
		}
	}
	if added == 0 {
		b.problems.Addf(config.Notice, auto.Where, "pool %q gets no automatic fallback: "+
			"nothing else in %s is as large as %s at up to %g times its price; add locations, or raise maxPriceFactor",
			pool.Name, config.Listed(auto.Locations), first.ServerType, auto.MaxPriceFactor)
	}
}

// modelOf returns the first choice's type as it last had a price. Fallbacks are needed most once it is withdrawn.
func (b *builder) modelOf(first *Group) *hcloud.ServerType {
	if _, priced := b.listPrice(first.Type, first.Location, false); priced {
		return first.Type
	}
	if before := b.previous.Groups[first.Pool.Name]; len(before) > 0 && before[0].Offer == first.Offer {
		return before[0].model
	}
	return nil
}

// standIns returns the offers that are large and cheap enough, by price and then by the order of the locations.
func (c *Config) standIns(first *Group, model *hcloud.ServerType, auto config.AutoFallbacks) (offers []config.Offer) {
	const roundingSlack = 1e-6
	base, _ := c.listPrice(model, first.Location, first.Pool.PublicIPv4)
	prices := map[config.Offer]float64{}
	for _, location := range auto.Locations {
		for _, t := range c.Types {
			offer := config.Offer{ServerType: t.Name, Location: location}
			price, priced := c.listPrice(t, location, first.Pool.PublicIPv4)
			isCheap := priced && price <= base*auto.MaxPriceFactor+roundingSlack
			if isCheap && isAtLeast(t, model) && isCurrent(t, location) {
				offers, prices[offer] = append(offers, offer), price
			}
		}
	}
	slices.SortStableFunc(offers, func(a, b config.Offer) int { return cmp.Compare(prices[a], prices[b]) })
	return offers
}

// listPrice is monthly. Until prices have been read it leaves out the IPv4 address,
// so that a pool still gets its automatic fallbacks if that request fails.
func (c *Config) listPrice(t *hcloud.ServerType, location string, publicIPv4 bool) (monthly float64, ok bool) {
	if t == nil {
		return 0, false
	}
	price, err := pricing.OfType(t, location)
	if publicIPv4 && c.Prices != nil {
		price.Monthly += c.Prices.IPv4(location).Monthly
	}
	return price.Monthly, err == nil
}

func isAtLeast(t, model *hcloud.ServerType) bool {
	return t.Architecture == model.Architecture && t.Cores >= model.Cores &&
		t.Memory >= model.Memory && t.Disk >= model.Disk &&
		(t.CPUType == hcloud.CPUTypeDedicated || model.CPUType != hcloud.CPUTypeDedicated)
}

func isCurrent(t *hcloud.ServerType, location string) bool {
	return slices.ContainsFunc(t.Locations, func(l hcloud.ServerTypeLocation) bool {
		return l.Location.Name == location && !l.IsDeprecated()
	})
}
