package policy

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
)

// AddressesAt is how a pool's Primary IPs in one location stand.
type AddressesAt struct {
	Location string
	address.Tally
}

// Addresses returns, for each pool with primaryIPs, the tally in each location of its choices.
func (w World) Addresses() map[string][]AddressesAt {
	byPool, uses := map[string][]AddressesAt{}, w.addressUses()
	for _, pool := range w.Config.Pools {
		if pool.PrimaryIPs.Value == "" {
			continue
		}
		for _, location := range w.Config.Locations(pool) {
			byPool[pool.Name] = append(byPool[pool.Name], AddressesAt{
				location, w.Project(pool).Addresses.Count(location, uses, w.Now),
			})
		}
	}
	return byPool
}

// addressUses covers all pools, as they may share addresses. It costs nothing unless one has any.
func (w World) addressUses() address.Uses {
	uses := address.Uses{}
	if slices.ContainsFunc(w.Pools, func(p fleet.Pool) bool { return p.PrimaryIPs.Value != "" }) {
		for _, pool := range w.Pools {
			uses.Add(pool.Instances...)
		}
	}
	return uses
}

// SpokenForAddresses also sets one aside for each order that has yet to book its own.
func (w World) SpokenForAddresses() address.Uses {
	uses := w.addressUses()
	for _, pool := range w.Pools {
		listing := w.Project(pool.Pool).Addresses
		for _, in := range pool.Instances {
			if in.Phase.IsOrder() && in.Order.PrimaryIP == 0 {
				uses.Reserve(listing, in.Order.Offer.Location, w.Now)
			}
		}
	}
	return uses
}
