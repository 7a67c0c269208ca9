package policy

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
)

// AddressCount counts a pool's Primary IPs in one location.
type AddressCount struct {
	Location string `json:"location"`
	Free     int    `json:"free"`
	InUse    int    `json:"inUse"`
	// Ordered is the part of those in use that is kept for orders without a server.
	Ordered int `json:"ordered"`
	// Skipped are blocked, or have auto_delete.
	Skipped int `json:"skipped"`
}

// Addresses counts them in each location of the pool's choices, if it has primaryIPs.
func (p *Pool) Addresses(uses address.Uses) (counts []AddressCount) {
	if p.PrimaryIPs.Value == "" {
		return nil
	}
	for _, location := range p.Config.Locations(p.Pool.Pool) {
		t := p.Project.Addresses.Count(location, uses, p.Now)
		counts = append(counts,
			AddressCount{location, t[address.Free], t.InUse(), t[address.Booked], t[address.Skipped]})
	}
	return counts
}

// AddressUses covers all pools, as they may share addresses. It costs nothing unless one has any.
func (w World) AddressUses() address.Uses {
	uses := address.Uses{}
	if slices.ContainsFunc(w.Pools, func(p fleet.Pool) bool { return p.PrimaryIPs.Value != "" }) {
		for _, pool := range w.Pools {
			uses.Add(pool.Instances...)
		}
	}
	return uses
}
