package resolve

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// Notices names the addresses that are skipped, and the pools that have too few.
func (a *Addresses) Notices(p *Config) (notices config.Problems) {
	for _, pool := range p.Pools {
		ref := pool.PrimaryIPs
		if ref.Value == "" || a.missing(ref) != "" { // That the pool cannot grow is said already.
			continue
		}
		usable := map[string]int{}
		for _, ip := range a.Of(pool).Addresses {
			if reason := ip.SkipReason(); reason != "" {
				notices.Addf(config.Notice, ref.Where, "%s is skipped, because %s", ip.IP, reason)
			} else {
				usable[ip.Location]++
			}
		}
		have, locations := 0, p.Locations(pool)
		for _, location := range locations {
			have += usable[location]
			if usable[location] == 0 {
				notices.Addf(config.Notice, ref.Where,
					"no usable IPv4 Primary IP matches %q in %s, so the pool gets no server there", ref.Value, location)
			}
		}
		if need, why := p.addressesNeeded(pool); have > 0 && have < need {
			notices.Addf(config.Notice, ref.Where,
				"the usable Primary IPs that match %q in %s number %d, and %s; add %d",
				ref.Value, config.Listed(locations), have, why, need-have)
		}
	}
	return notices
}

// Locations returns the locations of a pool's choices, in their order.
func (c *Config) Locations(pool *config.Pool) []string {
	return lo.Uniq(lo.Map(c.Groups[pool.Name], func(g *Group, _ int) string { return g.Location }))
}

// addressesNeeded also counts the pools that draw on the same addresses: they have its selector,
// and only its locations.
func (c *Config) addressesNeeded(pool *config.Pool) (need int, why string) {
	sharing := lo.Filter(c.Pools, func(other *config.Pool, _ int) bool {
		return other.PrimaryIPs.Value == pool.PrimaryIPs.Value && lo.Every(c.Locations(pool), c.Locations(other))
	})
	servers, surge := 0, 0
	for _, other := range sharing {
		servers += other.Max
		if other.Replace.Enabled() {
			surge += other.Replace.MaxSurge
		}
	}
	why = fmt.Sprintf("the max of %s takes %d", config.ListedPools(sharing), servers)
	if surge > 0 {
		why += fmt.Sprintf(
			", plus %d for maxSurge: a replacement needs a free address while the old server still has its own", surge)
	}
	return servers + surge, why
}
