package policy

import (
	"fmt"
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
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
			byPool[pool.Name] = append(byPool[pool.Name], AddressesAt{location, w.Project(pool).Addresses.Count(location, uses, w.Now)})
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

// spokenForAddresses also sets one aside for each order that has yet to book its own.
func (w World) spokenForAddresses() address.Uses {
	uses := w.addressUses()
	for _, pool := range w.Pools {
		listing := w.Project(pool.Pool).Addresses
		for _, in := range pool.Instances {
			if in.Phase < instance.Booting && in.Order.PrimaryIP == 0 {
				uses.Reserve(listing, in.Order.Offer.Location, w.Now)
			}
		}
	}
	return uses
}

// whyNoAddress holds a replacement back, as the old server keeps its own address until it is gone.
func (p poolReview) whyNoAddress(t target) string {
	tally := p.Project(p.Pool.Pool).Addresses.Count(t.spec.Location, p.addresses, p.Now)
	if p.PrimaryIPs.Value == "" || tally.Spare() >= t.count {
		return ""
	}
	return fmt.Sprintf("needs a free Primary IP that matches %q for each new server (%s)", p.PrimaryIPs.Value, tally)
}

func (p poolReview) reserveAddresses(t target) {
	for range t.count {
		p.addresses.Reserve(p.Project(p.Pool.Pool).Addresses, t.spec.Location, p.Now)
	}
}

// releaseAddress supposes that a server has been replaced, so that the next replacement can have its address.
func (p poolReview) releaseAddress(m Member) {
	p.addresses[m.Server.PrimaryIP] = address.Use{Holder: address.GoingServer, Since: p.Now}
}
