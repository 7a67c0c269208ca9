package hetzner

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/plan"
)

// setbackTTL outlasts cluster-autoscaler's longest backoff, of 30 minutes, so
// the next choice stays open for as long as this one may be shut out.
const setbackTTL = 35 * time.Minute

// pool is one --nodes flag. Its min and max hold across its groups.
type pool struct {
	name     string
	min, max int
	// groups are the first choice, the fallbacks in order, then retired groups.
	groups []*NodeGroup
	// halted is set when the endpoint changed a label that marks a server as ours.
	halted error
	// warnedLabels are the configured labels that a real Node was seen to lack.
	warnedLabels map[string]bool
}

// standing is what decides whether a group, and the choices after it, are open.
type standing struct {
	// setbackUntil is when the group's last failure stops counting.
	setbackUntil time.Time
	setbacks     int
	// openAtRefresh keeps a fallback open for a whole loop. The autoscaler
	// would take a refusal in mid-loop for a failure, and back off.
	openAtRefresh bool
	// retired is a fallback that a reload removed while it had servers.
	retired bool
}

func (g *NodeGroup) blocked() error {
	switch {
	case g.pool.halted != nil:
		return g.pool.halted
	case g.retired:
		return causedError{causeConfig, fmt.Errorf("fallback %q is no longer configured", g.id)}
	case g.spec.Blocked != nil:
		return causedError{causeConfig, g.spec.Blocked}
	}
	return nil
}

// passedOver reports whether the next choice should stand in for the group.
func (g *NodeGroup) passedOver() bool {
	return g.blocked() != nil || time.Now().Before(g.setbackUntil)
}

// setBack records a failure that the autoscaler will back off from.
//
// The first choice is passed over only when its own offer is at fault: an
// outage is no reason to buy something dearer. A fallback is passed over for
// any failure, or the autoscaler's backoff would leave no choice at all.
func (g *NodeGroup) setBack(why cause) {
	if g != g.pool.groups[0] || why.isOffersFault() {
		g.setbackUntil = time.Now().Add(setbackTTL)
		g.setbacks++
	}
}

// isOpen reports whether g may grow. The first choice always may: the
// autoscaler's backoff paces its retries.
func (p *pool) isOpen(g *NodeGroup) bool {
	return g.openAtRefresh || p.isNeeded(g)
}

// isNeeded reports whether every choice before g is passed over.
func (p *pool) isNeeded(g *NodeGroup) bool {
	for _, earlier := range p.groups {
		if earlier == g {
			return !g.retired
		}
		if !earlier.passedOver() {
			break
		}
	}
	return false
}

func (p *pool) latchFallbacks(log klog.Logger) {
	for _, g := range p.groups[1:] {
		switch open := p.isNeeded(g); {
		case open && !g.openAtRefresh:
			log.Info("Opened a fallback", "group", g.id)
		case !open && g.openAtRefresh:
			log.Info("Closed a fallback", "group", g.id)
		default:
			continue
		}
		g.openAtRefresh = !g.openAtRefresh
	}
}

func (p *pool) count(phases ...phase) (n int) {
	for _, g := range p.groups {
		for _, ph := range phases {
			n += g.members.count[ph]
		}
	}
	return n
}

func (p *pool) size() int { return p.count(queued, creating, running, failed) }

func (p *pool) maxOf(g *NodeGroup) int {
	if !p.isOpen(g) {
		return g.members.size()
	}
	others := p.size() - g.members.size()
	return max(p.max-others, p.minOf(g))
}

// minOf deals the pool's min out to its groups. The autoscaler shrinks several
// groups in one loop, each down to its own min, so the shares must add up.
// Running servers are dealt first, lest they go in favour of orders that then fail.
func (p *pool) minOf(g *NodeGroup) (share int) {
	left := p.min
	deal := func(to *NodeGroup, n int) {
		n = min(n, left)
		left -= n
		if to == g {
			share += n
		}
	}
	for _, each := range p.groups {
		deal(each, each.members.count[running])
	}
	for _, each := range p.groups {
		deal(each, each.members.count[queued]+each.members.count[creating])
	}
	next := slices.IndexFunc(p.groups, func(each *NodeGroup) bool { return !each.passedOver() })
	deal(p.groups[max(next, 0)], left)
	return share
}

// groupFor returns the group of a member: the one with its offer, or else the first choice.
func (p *pool) groupFor(offer config.Offer) *NodeGroup {
	i := slices.IndexFunc(p.groups, func(g *NodeGroup) bool { return g.spec.Offer == offer })
	return p.groups[max(i, 0)]
}

// apply puts a plan into effect. Groups keep their identity and their rows.
func (m *manager) apply(next *plan.Plan) {
	m.plan = next
	for i, p := range m.pools {
		previous := p.groups
		p.groups = nil
		for _, spec := range next.Groups[i] {
			g := &NodeGroup{manager: m, id: spec.ID, pool: p, members: members{rows: map[*instance]struct{}{}}}
			if j := slices.IndexFunc(previous, func(old *NodeGroup) bool { return old.id == spec.ID }); j >= 0 {
				g = previous[j]
				previous = slices.Delete(previous, j, j+1)
			}
			if g.spec != nil && g.spec.Network == nil {
				g.networkSince = time.Now()
			}
			g.spec, g.retired = spec, false
			p.groups = append(p.groups, g)
		}
		for _, g := range previous {
			g.retired = true
			p.groups = append(p.groups, g)
		}
		m.regroup(p)
	}
}

// regroup hands a new fallback the members that the first choice held for want of it.
func (m *manager) regroup(p *pool) {
	first := p.groups[0]
	for in := range first.members.rows {
		if g := p.groupFor(in.server.offer); g != first && in.order == nil {
			m.table.update(in, func() { in.group = g })
		}
	}
}

func (p *pool) dropEmptyRetiredGroups() {
	p.groups = slices.DeleteFunc(p.groups, func(g *NodeGroup) bool { return g.retired && len(g.members.rows) == 0 })
}
