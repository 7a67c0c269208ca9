// Package waste measures how much of a pool's bill its pods use, and says what keeps the rest. It changes nothing.
package waste

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/hold"
)

// Use is a pool's bill for an hour. The costs are zero without prices.
type Use struct {
	Paid float64
	// Requested is the part of Paid that pods ask for. Each server counts by the larger of its CPU and memory shares.
	Requested float64
	Underused []Underused
}

// Underused is a Ready Node below the autoscaler's utilisation threshold.
type Underused struct {
	Node  string
	Share float64
	policy.Keeper
}

// Of measures a pool. Without a current view, it knows only what is paid.
func Of(w policy.World, pool fleet.Pool, members []policy.Member, holds *hold.Rules) (use Use) {
	threshold := w.Timings.Defaults.With(pool.Pool).ScaleDownUtilizationThreshold
	for _, m := range members {
		paid := hourlyCost(w, m)
		use.Paid += paid
		if m.Seen == nil {
			continue
		}
		share := m.Seen.RequestedShare()
		use.Requested += paid * share
		if share < threshold && m.Seen.Ready && !m.Seen.Draining {
			use.Underused = append(use.Underused, Underused{m.Seen.Name, share, keeperOf(w, pool, m, holds)})
		}
	}
	return use
}

// hourlyCost goes by the server's own price, which may be older than its type's.
func hourlyCost(w policy.World, m policy.Member) float64 {
	switch prices := w.Config.Prices; {
	case prices == nil:
		return 0
	case m.Server.PublicIPv4:
		return m.Server.Price.Hourly + prices.IPv4(m.Server.Offer.Location).Hourly
	}
	return m.Server.Price.Hourly
}

// keeperOf names the min first: while that holds, moving a pod would not help.
func keeperOf(w policy.World, pool fleet.Pool, m policy.Member, holds *hold.Rules) policy.Keeper {
	group := pool.Groups[slices.IndexFunc(pool.Groups, func(g fleet.Group) bool { return g.Spec.ID == m.Group })]
	switch own := w.KeeperOf(m); {
	case group.Size <= group.Min && !m.IsNew():
		return policy.Keeper{By: policy.KeptByMin, Detail: "the pool's min keeps it"}
	case own != policy.Keeper{}:
		return own
	case holds.OfMember(w, pool, m) == hold.ForPaidHour:
		return policy.Keeper{By: policy.KeptByPaidHour, Detail: "it is kept until its paid hour is nearly over"}
	}
	return policy.Keeper{By: policy.KeptByNothing, Detail: "the autoscaler will remove it, if its pods fit elsewhere"}
}
