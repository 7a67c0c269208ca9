package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

// review is one pass over all pools. It keeps count of what it has started, so that pools share their tries.
type review struct {
	World
	builds builds
	// trying has, for each offer with an order under way, the pool that placed it.
	trying map[config.Offer]string
	// addresses holds those that are spoken for.
	addresses address.Uses
	decisions replacement.Decisions
}

// poolReview is that pass in one pool.
type poolReview struct {
	*review
	fleet.Pool
	members []Member
	spare   *spare
}

// lookAt returns a poolReview that can tell which methods apply, but can start nothing.
func (w World) lookAt(pool fleet.Pool) poolReview {
	return poolReview{review: &review{World: w}, Pool: pool}
}

// spare is what a pool has left for further replacements.
type spare struct {
	// slots are what maxSurge leaves for working nodes. Broken ones have one slot of their own.
	slots, repairs int
	// members is the room under the max, and surge that under max plus surge.
	members, surge int
}

func (s *spare) slotsFor(m Member) *int {
	if m.Health.IsBroken() {
		return &s.repairs
	}
	return &s.slots
}

// Review decides, for one loop of the autoscaler, how each replacement stands and which to start.
func Review(w World) replacement.Decisions {
	members := w.AllMembers()
	r := &review{World: w, builds: w.buildsOf(members), trying: map[config.Offer]string{}, addresses: w.spokenForAddresses()}
	for _, pool := range w.Pools {
		for _, in := range pool.Instances {
			if in.Order.Replaces != 0 && in.Phase < instance.Running {
				r.trying[in.Order.Offer] = pool.Name
			}
		}
	}
	for _, pool := range w.Pools {
		poolReview{r, pool, members[pool.Name], &spare{pool.Replace.MaxSurge, 1, pool.Room, pool.SurgeRoom}}.run()
	}
	return r.decisions
}

func (p poolReview) run() {
	var candidates []Member
	for _, m := range p.members {
		if p.builds.isLifted(m) {
			p.decisions.Lifted = append(p.decisions.Lifted, m.Key)
		}
		switch {
		case m.Replacement.Phase.HasServers():
			if !p.isLingering(m) {
				*p.spare.slotsFor(m)--
			}
			p.advance(m)
		case m.Replacement.Phase == replacement.Waiting || len(p.methodsFor(m)) > 0:
			candidates = append(candidates, m)
		}
	}
	slices.SortStableFunc(candidates, mostUrgentFirst)
	for _, m := range candidates {
		p.consider(m)
	}
}

// isLingering reports whether a repair has done all that it can, and the autoscaler does not remove what is left.
func (p poolReview) isLingering(m Member) bool {
	return m.Health.IsBroken() && m.Replacement.Phase >= replacement.Retiring && p.Now.Sub(m.Replacement.Since) >= p.Timings.DrainTime
}

// mostUrgentFirst puts a broken server first, then one that a person has asked for, then the most expensive, then the oldest.
func mostUrgentFirst(a, b Member) int {
	urgency := func(m Member) int {
		switch {
		case m.Health.IsBroken():
			return 0
		case m.Node.ReplaceRequested:
			return 1
		}
		return 2
	}
	return cmp.Or(urgency(a)-urgency(b), cmp.Compare(b.Server.Price.Monthly, a.Server.Price.Monthly), a.Server.Created.Compare(b.Server.Created))
}

func (p poolReview) step(m Member, scanned replacement.Scanned) {
	p.decisions.Steps = append(p.decisions.Steps, replacement.Step{Old: m.Key, Scanned: scanned})
}

// consider starts a server's replacement, or notes what it waits for.
func (p poolReview) consider(m Member) {
	var waiting replacement.Scanned
	for _, method := range p.methodsFor(m) {
		obstacle := p.whyNotNow(m, method)
		if obstacle == "" && p.takeOver(m) {
			return
		}
		obstacle = cmp.Or(obstacle, p.whyNoSlot(m))
		if obstacle == "" {
			obstacle = p.try(m, method)
		}
		if obstacle == "" {
			return
		}
		waiting = replacement.Scanned{Reason: method.reason, Obstacle: obstacle}
	}
	p.step(m, waiting)
}

func (p poolReview) try(m Member, method method) (obstacle string) {
	t, obstacle := method.target(p, m)
	if obstacle != "" {
		return obstacle
	}
	if p.pendingPodWouldFill(t, m) {
		return "the pool is at its max or ceiling, and pending pods would take the new node's room"
	}
	p.start(m, method.reason, t)
	*p.spare.slotsFor(m)--
	p.spare.surge -= p.roomNeeded(t, m) + 1
	p.spare.members -= p.roomNeeded(t, m)
	return ""
}

func (p poolReview) start(m Member, reason string, t target) {
	p.decisions.Starts = append(p.decisions.Starts, replacement.Start{
		Old: m.Key, Group: t.spec.ID, Count: t.count, Rest: t.rest, Reason: reason, TriesStock: t.triesStock,
		Detail: fmt.Sprintf("waiting for %d %s in %s to join", t.count, t.spec.ServerType, t.spec.Location),
	})
	p.trying[t.spec.Offer] = p.Name
	p.reserveAddresses(t)
	p.builds.note(p.buildOf(t.spec), onItsWay)
}

// takeOver gives a broken server the new Node of another replacement, if that has taken the last
// room. The broken one's pods would fill that Node, and then neither replacement could end.
func (p poolReview) takeOver(broken Member) bool {
	if !broken.Health.IsBroken() || p.spare.repairs <= 0 || p.spare.surge > 0 {
		return false
	}
	for _, old := range p.members {
		added := p.newOf(old)
		if len(added) != 1 || old.Health.IsBroken() || old.isDraining() {
			continue
		}
		if m := added[0]; m.Health == Working && !m.isDraining() && m.Server.Offer.Location == broken.Server.Offer.Location {
			p.decisions.Handovers = append(p.decisions.Handovers, replacement.Handover{New: m.Key, From: old.Key, To: broken.Key})
			p.spare.repairs--
			return true
		}
	}
	return false
}
