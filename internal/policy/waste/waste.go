// Package waste measures how much of a pool's bill its pods use, and says what keeps the rest. It changes nothing.
package waste

import (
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
	Node           string  `json:"node"`
	RequestedShare float64 `json:"requestedShare"`
	policy.Keeper
}

// Of measures a pool. Without a current view, it knows only what is paid.
func Of(pool *policy.Pool, holds *hold.Rules) (use Use) {
	threshold := pool.Options().ScaleDownUtilizationThreshold
	for _, m := range pool.Members {
		paid := m.Server.Cost(pool.Config.Prices).Hourly
		use.Paid += paid
		if m.Seen == nil {
			continue
		}
		share := m.Seen.RequestedShare()
		use.Requested += paid * share
		if share < threshold && m.Seen.Ready && !m.Seen.Draining {
			use.Underused = append(use.Underused, Underused{m.Seen.Name, share, keeperOf(pool, m, holds)})
		}
	}
	return use
}

// keeperOf names the min first: while that holds, moving a pod would not help.
func keeperOf(pool *policy.Pool, m policy.Member, holds *hold.Rules) policy.Keeper {
	switch group, own := pool.Group(m.Group), pool.KeeperOf(m); {
	case group.Size <= group.Min && !m.IsNew():
		return policy.Keeper{By: policy.KeptByMin, Detail: "the pool's min keeps it"}
	case own != policy.Keeper{}:
		return own
	case holds.OfMember(pool, m) == hold.ForPaidHour:
		return policy.Keeper{By: policy.KeptByPaidHour, Detail: "it is kept until its paid hour is nearly over"}
	}
	return policy.Keeper{By: policy.KeptByNothing, Detail: "the autoscaler will remove it, if its pods fit elsewhere"}
}
