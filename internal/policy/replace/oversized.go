package replace

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

const (
	// oversizedTime outlasts a lull. Swapping nodes for every small saving evicts many pods, and can raise the bill.
	oversizedTime = 6 * time.Hour
	// recordAfter is when the clock is written to the server. Shorter lulls cost no request.
	recordAfter = 30 * time.Minute
)

// shrink is a server, and a smaller choice that could take its place.
type shrink struct {
	server int64
	offer  config.Offer
}

// rememberFits runs a clock for each shrink, and keeps each server's oldest in a label.
func (p *poolReview) rememberFits(restarted bool) {
	before := p.memory.fitsSince
	p.memory.fitsSince = map[shrink]time.Time{}
	if !p.asksFor(config.ReplaceOversized) || len(p.Choices()) == 0 {
		return
	}
	wanted := p.coresOfNextServer()
	for _, m := range p.Members {
		label, oldest := instance.Label{Key: config.OversizedLabel}, p.Now.Add(-recordAfter)
		for _, spec := range p.smallerThatFit(m, wanted) {
			s := shrink{m.Server.ID, spec.Offer}
			prefix := spec.ServerType + "_" + spec.Location + "_"
			since := cmp.Or(before[s], p.Now)
			var seconds int64
			if _, err := fmt.Sscanf(m.Label(label.Key), prefix+"%d", &seconds); restarted && err == nil {
				since = time.Unix(seconds, 0)
			}
			p.memory.fitsSince[s] = since
			if since.Before(oldest) {
				oldest, label.Value = since, fmt.Sprint(prefix, since.Unix())
			}
		}
		p.label(m, label)
	}
}

// smallerThatFit returns, for a server that is larger than the pool would buy for its load, every choice of at most
// half the price of which one would hold its pods.
func (p *poolReview) smallerThatFit(m member, wantedCores int) []*resolve.Group {
	if m.Seen == nil || p.CoresOf(*m.Instance) <= wantedCores {
		return nil
	}
	return slices.DeleteFunc(p.Specs(), func(spec *resolve.Group) bool {
		if price := p.Monthly(spec); price == 0 || 2*price > p.costOf(m)+policy.RoundingSlack {
			return true
		}
		count, misfit := m.Seen.NodesNeeded(spec.Template())
		return count > 1 || misfit != ""
	})
}

// coresOfNextServer returns the least that the pool would buy for one more pod, if all were in stock.
func (p *poolReview) coresOfNextServer() int {
	var options []capacity.Option
	inUse := p.CoresInUse(p.Pool)
	for _, spec := range p.Specs() {
		options = append(options,
			capacity.Option{Pool: p.Name, Price: p.Monthly(spec), Nodes: 1, Cores: spec.Size(), PoolCores: inUse})
	}
	return max(p.Groups[0].Spec.Cores(), capacity.SmallestSizes(options)[p.Name])
}

// smallerChoices returns those that the server's pods have fitted for so long.
func (p *poolReview) smallerChoices(m member, atLeast time.Duration) []*resolve.Group {
	return slices.DeleteFunc(p.Specs(), func(spec *resolve.Group) bool {
		since, fits := p.memory.fitsSince[shrink{m.Server.ID, spec.Offer}]
		return !fits || p.Now.Sub(since) < atLeast
	})
}

func isOversized(p *poolReview, m member) bool {
	if !p.asksFor(config.ReplaceOversized) {
		return false
	}
	if r := m.Replacement; r.Phase.UnderWay() && r.Reason == config.ReplaceOversized {
		return len(p.smallerChoices(m, 0)) > 0 // The pods have changed, if only by leaving.
	}
	return len(p.smallerChoices(m, oversizedTime)) > 0
}

func smallerChoice(p *poolReview, m member) (purchase, cause) {
	smaller := p.smallerChoices(m, oversizedTime)
	if len(smaller) == 0 {
		return purchase{}, replacement.Causef(replacement.Unsuitable, "its pods are not known to fit a smaller choice")
	}
	return p.firstOf(smaller, m, noLimit)
}
