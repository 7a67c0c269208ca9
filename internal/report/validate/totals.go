package validate

import (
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

// totalsOf is nil unless every first choice has a price. A fallback without one is left out.
func totalsOf(resolved *resolve.Config) *Totals {
	if len(resolved.Pools) == 0 {
		return nil
	}
	var atMin, atMax, atWorst Total
	for _, pool := range resolved.Pools {
		groups := resolved.Groups[pool.Name]
		first, err := resolved.PriceOf(groups[0])
		if err != nil {
			return nil
		}
		highest := first
		for _, g := range groups[1:] {
			price, _ := resolved.PriceOf(g)
			highest.Hourly = max(highest.Hourly, price.Hourly/g.Weight)
			highest.Monthly = max(highest.Monthly, price.Monthly/g.Weight)
		}
		atMin.add(pool.Min, first, pool.MaxMonthlyCost)
		atMax.add(pool.Max, first, pool.MaxMonthlyCost)
		atWorst.add(pool.Max, highest, pool.MaxMonthlyCost)
	}
	ceiling := resolved.MaxMonthlyCost
	return &Totals{atMin.under(ceiling).rounded(), atMax.under(ceiling).rounded(), atWorst.under(ceiling).rounded()}
}

// add takes in a number of servers at one price, under their pool's ceiling.
func (t *Total) add(servers int, each pricing.Price, ceiling float64) {
	whole := Total{Hourly: each.Hourly * float64(servers), Monthly: each.Monthly * float64(servers)}
	t.Hourly += whole.under(ceiling).Hourly
	t.Monthly += whole.under(ceiling).Monthly
	t.WithoutCeilings += whole.Monthly
}

// under lowers a total to a monthly ceiling, if there is one, and its hourly rate in proportion.
func (t Total) under(ceiling float64) Total {
	if ceiling > 0 && t.Monthly > ceiling {
		t.Hourly, t.Monthly = t.Hourly*ceiling/t.Monthly, ceiling
	}
	return t
}

func (t Total) rounded() Total {
	t = Total{wording.FourPlaces(t.Hourly), wording.Cents(t.Monthly), wording.Cents(t.WithoutCeilings)}
	if t.WithoutCeilings <= t.Monthly {
		t.WithoutCeilings = 0
	}
	return t
}
