package replace

import (
	"cmp"
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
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
	Servers  []Outlook
	Ceilings capacity.Ceilings
	AboveMax int
}

// Preview returns the outlook of each pool, by its name. It is Review, with each replacement done as soon as it starts.
func Preview(w policy.World) map[string]PoolOutlook {
	r := newReview(w, Memory{})
	r.isPreview = true
	outlooks := map[string][]Outlook{}
	for _, p := range r.pools {
		var members []*member
		for i, m := range p.members {
			if !m.IsNew() {
				members = append(members, &p.members[i])
			}
		}
		slices.SortStableFunc(members, mostUrgentFirst)
		for _, m := range members {
			outlooks[p.Name] = append(outlooks[p.Name], Outlook{Member: *m})
		}
		p.spare.surge = p.spare.members + p.Replace.MaxSurge
	}
	// What one replacement saves may bring another under a ceiling or the max.
	for progress := true; progress; {
		progress = false
		for _, p := range r.pools {
			for i, o := range outlooks[p.Name] {
				if o.Target == nil {
					bought, verdict := p.consider(o.Member)
					cost := cmp.Or(bought.cost, p.costOf(o.Member))
					outlooks[p.Name][i] = Outlook{o.Member, verdict.Reason, bought.spec, verdict.Cause, cost}
					progress = progress || bought.spec != nil
				}
			}
		}
	}
	pools := map[string]PoolOutlook{}
	for _, p := range r.pools {
		pools[p.Name] = PoolOutlook{outlooks[p.Name], p.Ceilings, max(-p.spare.members, 0)}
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
