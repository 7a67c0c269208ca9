package policy

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
)

// oversizedTime outlasts a lull. Swapping nodes for every small saving evicts many pods, and can raise the bill.
const oversizedTime = 6 * time.Hour

// shrink is a server, and a smaller choice that could take its place.
type shrink struct {
	server int64
	offer  config.Offer
}

// shrinks returns the servers that are larger than the pool would buy for its load, each
// with every choice of at most half the price of which one would hold its pods.
func (p poolReview) shrinks() (all []shrink) {
	if !p.asksFor(config.ReplaceOversized) || len(p.Choices()) == 0 {
		return nil
	}
	wanted := p.coresOfNextServer()
	for _, in := range p.Instances {
		_, seen := nodeOf(in, p.Pool.Pool, p.Cluster)
		if seen == nil || p.coresOf(in) <= wanted {
			continue
		}
		for _, spec := range p.Specs() {
			if price := p.monthly(spec); price == 0 || 2*price > in.Server.MonthlyCost(p.Config.Prices)+roundingSlack {
				continue
			}
			if count, misfit := seen.NodesNeeded(spec.Template()); count <= 1 && misfit == "" {
				all = append(all, shrink{in.Server.ID, spec.Offer})
			}
		}
	}
	return all
}

// coresOfNextServer returns the least that the pool would buy for one more pod, if all were in stock.
func (p poolReview) coresOfNextServer() int {
	var options []capacity.Option
	inUse := p.coresInUse(p.Pool)
	for _, spec := range p.Specs() {
		options = append(options, capacity.Option{Pool: p.Name, Price: p.monthly(spec), Nodes: 1, Cores: spec.Size(), PoolCores: inUse})
	}
	return max(p.Groups[0].Spec.Cores(), capacity.SmallestSizes(options)[p.Name])
}

// smallerChoices returns those that the server's pods have fitted for so long.
func (p poolReview) smallerChoices(m Member, atLeast time.Duration) []*resolve.Group {
	return slices.DeleteFunc(p.Specs(), func(spec *resolve.Group) bool {
		since, fits := p.Memory.fitsSince[shrink{m.Server.ID, spec.Offer}]
		return !fits || p.Now.Sub(since) < atLeast
	})
}

func isOversized(p poolReview, m Member) bool {
	if !p.asksFor(config.ReplaceOversized) {
		return false
	}
	// One that has begun goes on after a restart or a stale view, which lose the time.
	if r := m.Replacement; r.Phase.UnderWay() && (r.Reason == "" || r.Reason == string(config.ReplaceOversized)) {
		return m.Seen == nil || len(p.smallerChoices(m, 0)) > 0
	}
	return len(p.smallerChoices(m, oversizedTime)) > 0
}

func smallerChoice(p poolReview, m Member) (target, string) {
	smaller := p.smallerChoices(m, oversizedTime)
	if len(smaller) == 0 {
		return target{}, "its pods are not known to fit a smaller choice"
	}
	return p.firstOf(smaller, m, func(target) string { return "" })
}
