package replace

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// strandedAge is when a new server that was given up, and that the autoscaler has not removed, is offered to the
// pool's other old servers.
const strandedAge = 2 * time.Hour

// handOver gives a server the new Node of another replacement, and reports whether it did. That costs nothing.
func (p *poolReview) handOver(to member) bool {
	i := slices.IndexFunc(p.donors, func(from member) bool { return p.mayTakeOver(to, from) })
	if i < 0 {
		return false
	}
	from := p.donors[i]
	p.decisions.Handovers = append(p.decisions.Handovers,
		replacement.Handover{New: from.Replacement.New[0], From: subject(from), To: subject(to)})
	p.donors = slices.Delete(p.donors, i, i+1)
	p.takeSlot(to)
	return true
}

func (p *poolReview) mayTakeOver(to, from member) bool {
	added := p.newOf(from)[0]
	switch {
	case added.Server.Offer.Location != to.Server.Offer.Location:
		return false
	case to.Health.IsBroken():
		// It has taken the last room. The dead node's pods would fill it, and then neither replacement could end.
		return p.spare.repairs > 0 && p.spare.surge <= 0
	}
	stranded := from.Replacement.Phase == replacement.GivenUp && p.Now.Sub(added.Server.Created) >= strandedAge
	return stranded && len(added.Drift) == 0 && !p.blockerOf(to).Exists() && p.podsHaveRoom(to, added)
}

// noteDonor remembers a replacement whose one new Node could as well serve another old server.
func (p *poolReview) noteDonor(old member, added []member) {
	if len(old.Replacement.New) == 1 && len(added) == 1 && !old.Health.IsBroken() && !old.Draining &&
		added[0].Health == policy.Working && !added[0].Draining {
		p.donors = append(p.donors, old)
	}
}
