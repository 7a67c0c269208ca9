package validate

import (
	"math"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// Totals are what all pools cost together, net.
type Totals struct {
	// AtMin and AtMax have every pool on its first choice.
	AtMin Total `json:"atMin"`
	AtMax Total `json:"atMax"`
	// AtWorst has every pool at its max, on its most expensive choice.
	AtWorst Total `json:"atWorst"`
}

// Total is a cost, lowered to the ceilings if it would pass them.
type Total struct {
	Hourly  float64 `json:"hourly"`
	Monthly float64 `json:"monthly"`
	// WithoutCeilings is the monthly cost before that. It is missing if no ceiling lowers it.
	WithoutCeilings float64 `json:"monthlyWithoutCeilings,omitempty"`
}

// purchase is a number of servers at one price, under their pool's ceiling.
type purchase struct {
	servers int
	price   pricing.Price
	ceiling float64
}

// totalsOf is nil unless every first choice has a price. A fallback without one is left out.
func totalsOf(resolved *resolve.Config) *Totals {
	if len(resolved.Pools) == 0 {
		return nil
	}
	var atMin, atMax, atWorst []purchase
	for _, pool := range resolved.Pools {
		groups := resolved.Groups[pool.Name]
		first, err := resolved.PriceOf(groups[0])
		if err != nil {
			return nil
		}
		highest := first
		for _, g := range groups[1:] {
			price, _ := resolved.PriceOf(g)
			highest = pricing.Price{Hourly: max(highest.Hourly,
				price.Hourly/g.Weight), Monthly: max(highest.Monthly, price.Monthly/g.Weight)}
		}
		atMin = append(atMin, purchase{pool.Min, first, pool.MaxMonthlyCost})
		atMax = append(atMax, purchase{pool.Max, first, pool.MaxMonthlyCost})
		atWorst = append(atWorst, purchase{pool.Max, highest, pool.MaxMonthlyCost})
	}
	ceiling := resolved.MaxMonthlyCost
	return &Totals{sum(atMin, ceiling), sum(atMax, ceiling), sum(atWorst, ceiling)}
}

func sum(purchases []purchase, ceiling float64) Total {
	var all pricing.Price
	var uncut float64
	for _, p := range purchases {
		whole := pricing.Price{
			Hourly: p.price.Hourly * float64(p.servers), Monthly: p.price.Monthly * float64(p.servers),
		}
		allowed := cut(whole, p.ceiling)
		all.Hourly, all.Monthly, uncut = all.Hourly+allowed.Hourly, all.Monthly+allowed.Monthly, uncut+whole.Monthly
	}
	all = cut(all, ceiling)
	total := Total{Hourly: math.Round(all.Hourly*1e4) / 1e4, Monthly: wording.Cents(all.Monthly)}
	if wording.Cents(uncut) > total.Monthly {
		total.WithoutCeilings = wording.Cents(uncut)
	}
	return total
}

// cut lowers a price to a monthly ceiling, if there is one, and its hourly rate in proportion.
func cut(price pricing.Price, ceiling float64) pricing.Price {
	if ceiling == 0 || price.Monthly <= ceiling {
		return price
	}
	return pricing.Price{Hourly: price.Hourly * ceiling / price.Monthly, Monthly: ceiling}
}
