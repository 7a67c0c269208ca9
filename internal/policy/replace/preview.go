package replace

import (
	"cmp"
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// Outlook is what becomes of a server once all has passed that passes with time.
type Outlook struct {
	policy.Member
	// Reason is empty if its pool does not want it replaced.
	Reason replacement.Reason
	// Target is the choice that replaces it. Without one, Cause says why not.
	Target *resolve.Group
	Cause  replacement.Cause
	// Cost is what it, or what replaces it, costs a month.
	Cost float64
}

// PoolOutlook is a pool once its servers' outlooks have come true.
type PoolOutlook struct {
	// Pool has the ceilings as they will be, and all else as it is.
	*policy.Pool
	Servers  []Outlook
	AboveMax int
}

// Preview returns the outlook of each pool. It is Review, with each replacement done as soon as it starts.
func Preview(w policy.World) []PoolOutlook {
	r := newReview(w, Memory{})
	r.isPreview = true
	pools := make([]PoolOutlook, len(r.pools))
	for i, p := range r.pools {
		for _, m := range p.Members {
			if !m.IsNew() {
				pools[i].Servers = append(pools[i].Servers, Outlook{Member: m})
			}
		}
		slices.SortStableFunc(pools[i].Servers, func(a, b Outlook) int { return mostUrgentFirst(&a.Member, &b.Member) })
		p.spare.surge = p.spare.members + p.Replace.MaxSurge
	}
	// What one replacement saves may bring another under a ceiling or the max.
	for progress := true; progress; {
		progress = false
		for i, p := range r.pools {
			for j, o := range pools[i].Servers {
				if o.Target == nil {
					bought, verdict := p.consider(o.Member)
					cost := cmp.Or(bought.cost, p.costOf(o.Member))
					pools[i].Servers[j] = Outlook{o.Member, verdict.Reason, bought.spec, verdict.Cause, cost}
					progress = progress || bought.spec != nil
				}
			}
			pools[i].Pool, pools[i].AboveMax = p.pool, max(-p.spare.members, 0)
		}
	}
	return pools
}

// supposeReplaced gives back the old server's place, cost and address.
func (p *poolReview) supposeReplaced(m member, b purchase) {
	before := policy.RoundUp(p.grown)
	p.grown += float64(b.count)*p.Config.Weight(p.Pool.Pool, b.spec.ServerType) - p.weightOf(m)
	p.spare.members -= policy.RoundUp(p.grown) - before
	p.spare.surge -= policy.RoundUp(p.grown) - before
	p.spend(b.cost - p.costOf(m))
	p.addresses[m.Server.PrimaryIP] = address.Use{Holder: address.GoingServer, Since: p.Now}
}
