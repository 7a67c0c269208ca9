package capacity

import (
	"fmt"
	"math"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// roundingSlack keeps equal amounts equal.
const roundingSlack = 1e-6

// Ceiling is a monthly amount, and what is spent of it.
type Ceiling struct {
	// Pool is empty for the ceiling on all pools.
	Pool         string
	Limit, Spent float64
	Currency     string
}

// Fits returns how many of count servers at a monthly price stay under the ceiling.
func (c Ceiling) Fits(count int, price float64) int {
	if price <= roundingSlack {
		return count
	}
	return int(min(max(math.Floor((c.Limit-c.Spent+roundingSlack)/price), 0), float64(count)))
}

// IsPassed reports whether more is spent than the ceiling allows.
func (c Ceiling) IsPassed() bool { return c.Spent > c.Limit+roundingSlack }

// Key returns where the config sets it.
func (c Ceiling) Key() string {
	if c.Pool == "" {
		return "maxMonthlyCost"
	}
	return "nodeConfigs." + c.Pool + ".maxMonthlyCost"
}

func (c Ceiling) String() string {
	spending := "the pool costs"
	if c.Pool == "" {
		spending = "the pools cost"
	}
	return fmt.Sprintf("%s: %s %.2f of %.2f", c.Key(), spending, c.Spent, c.Limit)
}

// Ceilings are all those that a pool is under.
type Ceilings []Ceiling

// Fits returns how many of count servers stay under all of them, and the one that refuses the rest.
func (cs Ceilings) Fits(count int, price float64) (fit int, lowest Ceiling) {
	fit = count
	for _, c := range cs {
		if n := c.Fits(count, price); n < fit {
			fit, lowest = n, c
		}
	}
	return fit, lowest
}

// Allow reports whether the cost may rise by an amount. It may always fall.
func (cs Ceilings) Allow(rise float64) bool {
	fit, _ := cs.Fits(1, rise)
	return fit == 1
}

// Afford is Fits with the failure of the rest.
// saved is the part of each price that goes with a server that is replaced.
func (cs Ceilings) Afford(count int, price, saved float64) (fit int, failure *instance.Failure) {
	fit, lowest := cs.Fits(count, price-saved)
	if fit == count {
		return count, nil
	}
	return fit, instance.Failf(instance.CauseCost,
		"%d of %d servers at %.2f a month would pass %s %s; raise it to allow more",
		count-fit, count, price, lowest, lowest.Currency)
}

// Reached names the ceiling that one more server at a monthly price would pass, if any.
func (cs Ceilings) Reached(price float64) *instance.Failure {
	if fit, lowest := cs.Fits(1, price); fit == 0 {
		return instance.Failf(instance.CauseCost,
			"%s is %.2f %s, of which %.2f is spent", lowest.Key(), lowest.Limit, lowest.Currency, lowest.Spent)
	}
	return nil
}
