package metrics

import (
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/waste"
)

var (
	hourlyCost    = gauge("hourly_cost", "Net cost of an hour of a pool's servers.", "pool", "currency")
	requestedCost = gauge("requested_hourly_cost", "The part of the hourly cost that pods request.", "pool", "currency")
	underused     = gauge("underused_nodes", "Nodes below the utilisation threshold.", "pool", "kept_by")
)

func (s scrape) use(p fleet.Pool, members []policy.Member) {
	use := waste.Of(s.World, p, members, s.holds)
	prices := s.Config.Prices
	if prices != nil {
		s.set(hourlyCost, use.Paid, p.Name, prices.Currency)
	}
	if !s.Cluster.Current() {
		return
	}
	if prices != nil {
		s.set(requestedCost, use.Requested, p.Name, prices.Currency)
	}
	for _, by := range policy.KeptByKinds {
		nodes := count(use.Underused, func(u waste.Underused) bool { return u.By == by })
		s.set(underused, nodes, p.Name, string(by))
	}
}
