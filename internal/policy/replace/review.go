// Package replace decides which servers are replaced, with what, and when. A dead server's replacement follows the
// rules of package repair.
//
// Review is the way in. methods.go says why a server is to go, waits.go why not now, purchase.go what to buy, and
// next.go how a replacement goes on once its servers are ordered.
package replace

import (
	"cmp"
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/repair"
)

type (
	pool   = policy.Pool
	member = policy.Member
	cause  = replacement.Cause
)

// review is one pass over all pools. It keeps count of what it has started, so that pools share their limits.
type review struct {
	pools  []*poolReview
	builds builds
	census repair.Census
	// trying has, for each offer with an order under way, the pool that placed it.
	trying map[config.Offer]string
	// addresses holds those that are spoken for.
	addresses address.Uses
	// isPreview is set if all that passes with time is taken to have passed.
	isPreview bool
	decisions replacement.Decisions
}

// poolReview is that pass in one pool. What it asks about each server is worked out once, so a pass is linear.
type poolReview struct {
	*review
	*pool
	memory poolMemory
	dead   repair.Census
	spare  spare

	// openOrder names the oldest of the autoscaler's orders that has no server.
	openOrder string
	// underTest is set for each offer of which a replacement may yet work.
	underTest map[config.Offer]bool
	// pending caches, by group, a pending pod that a new server would take.
	pending map[string]string
	// alive counts the servers and orders that are neither dead nor doubles, and lingering the dead that will not go.
	alive, lingering int
	// donors are the old servers whose new one is up for a handover.
	donors []member
	// grown is how much more of the max the replacements of a preview take.
	grown float64
}

// spare is what a pool has left for further replacements.
type spare struct {
	// slots are what maxSurge leaves for working nodes. Broken ones have one slot of their own.
	slots, repairs int
	// members is the room under the max, and surge that under max plus surge.
	members, surge int
}

func (s *spare) slotsFor(m member) *int {
	if m.Health.IsBroken() {
		return &s.repairs
	}
	return &s.slots
}

func newReview(w policy.World, memory Memory) *review {
	pools := policy.PoolsOf(w)
	r := &review{
		builds: buildsOf(pools), trying: map[config.Offer]string{}, addresses: w.AddressUses(),
		decisions: replacement.Decisions{Streaks: map[string]replacement.Streak{}},
	}
	for _, pool := range pools {
		p := &poolReview{
			review: r, pool: pool, memory: memory.pools[pool.Name],
			spare:     spare{pool.Replace.MaxSurge, 1, pool.Room, pool.SurgeRoom},
			underTest: map[config.Offer]bool{}, pending: map[string]string{},
		}
		p.Ceilings = slices.Clone(p.Ceilings)
		p.count()
		r.pools = append(r.pools, p)
	}
	return r
}

func (p *poolReview) count() {
	for _, in := range p.Instances {
		if in.Phase.IsOrder() && in.Order.PrimaryIP == 0 { // It has yet to book its own.
			p.addresses.Reserve(p.Project.Addresses, in.Order.Offer.Location, p.Now)
		}
		if in.Order.Replaces != 0 && in.Phase.IsPending() {
			p.trying[in.Order.Offer] = p.Name
		}
		if in.Order.Replaces == 0 && !in.Server.Exists() {
			p.openOrder = cmp.Or(p.openOrder, in.Name)
			if in.Phase != instance.Failed {
				p.alive++
			}
		}
	}
	for _, m := range p.Members {
		p.dead.Add(p.pool, m)
		p.census.Add(p.pool, m)
		switch {
		case m.Role.IsAwaited():
			p.underTest[m.Server.Offer] = true
		case m.Role == instance.Lingering:
			p.lingering++
		case !m.IsDouble() && !m.Health.IsBroken():
			p.alive++
		}
	}
}

// Review decides, for one loop of the autoscaler, how each replacement goes on and which to start. It needs a current
// view of the cluster. It returns the Memory for the next loop.
func Review(w policy.World, before Memory) (replacement.Decisions, Memory) {
	if w.Now.Sub(before.at) > w.Timings.MaxInactivity { // Another replica may have led in between.
		before = Memory{}
	}
	r, after := newReview(w, before), Memory{at: w.Now, pools: map[string]poolMemory{}}
	for _, p := range r.pools {
		p.remember(before.at.IsZero())
		after.pools[p.Name] = p.memory
		p.run()
	}
	return r.decisions, after
}

func (p *poolReview) run() {
	var candidates []*member
	for i, m := range p.Members {
		if p.builds.isLifted(m) {
			p.decisions.Lifted = append(p.decisions.Lifted, m.Key)
		}
		switch phase := m.Replacement.Phase; {
		case !phase.IsIdle():
			if phase != replacement.Lingering {
				*p.spare.slotsFor(m)--
			}
			p.advance(m)
		case phase == replacement.Waiting || len(p.methodsFor(m)) > 0:
			candidates = append(candidates, &p.Members[i])
		}
	}
	slices.SortStableFunc(candidates, mostUrgentFirst)
	for _, m := range candidates {
		p.consider(*m)
	}
}

// mostUrgentFirst puts a broken server first, then one that a person has asked for, then the most expensive, then the
// oldest.
func mostUrgentFirst(a, b *member) int {
	urgency := func(m *member) int {
		switch {
		case m.Health.IsBroken():
			return 0
		case m.Node.ReplaceRequested:
			return 1
		}
		return 2
	}
	return cmp.Or(
		urgency(a)-urgency(b),
		cmp.Compare(b.Server.Price.Monthly, a.Server.Price.Monthly),
		a.Server.Created.Compare(b.Server.Created),
	)
}

func subject(m member) replacement.Subject {
	return replacement.Subject{Old: m.Key, Was: m.Replacement}
}

func (p *poolReview) decide(m member, verdict replacement.Verdict) {
	was := m.Replacement
	if verdict.Phase != was.Phase || verdict.Cause != was.Cause || cmp.Or(verdict.Reason, was.Reason) != was.Reason {
		p.decisions.Steps = append(p.decisions.Steps, replacement.Step{Subject: subject(m), Verdict: verdict})
	}
}

// consider starts a server's replacement, and returns what is bought for it. Otherwise it notes what it waits for.
func (p *poolReview) consider(m member) (bought purchase, verdict replacement.Verdict) {
	for _, method := range p.methodsFor(m) {
		verdict = replacement.Verdict{Phase: replacement.Waiting, Reason: method.reason}
		bought, verdict.Cause = p.try(m, *method)
		if !verdict.Cause.Exists() {
			return bought, verdict
		}
	}
	p.decide(m, verdict)
	return purchase{}, verdict
}

// try acts on one reason, or says why not. It asks the cheap questions first.
func (p *poolReview) try(m member, method method) (purchase, cause) {
	if why := p.whyNotNow(m, method); why.Exists() || p.handOver(m) {
		return purchase{}, why
	}
	if why := p.whyNoSlot(m); why.Exists() {
		return purchase{}, why
	}
	mayGoFirst := m.Health.IsBroken() && !p.isPreview && !p.census.IsBlackout()
	if mayGoFirst && p.canSpare(m) {
		p.vacate(m, method.reason, "the pool needs no new server for it, or the autoscaler has bought one")
		return purchase{}, cause{}
	}
	bought, why := p.purchaseFor(m, method)
	if !why.Exists() {
		why = p.blockerOf(m)
	}
	switch {
	case mayGoFirst && why.Code == replacement.Exhausted:
		p.vacate(m, method.reason, "it holds what a new server needs: "+why.Message)
		return purchase{}, cause{}
	case !why.Exists():
		p.start(m, method.reason, bought)
		p.book(m, bought)
	}
	return bought, why
}

func (p *poolReview) start(m member, reason replacement.Reason, b purchase) {
	p.decisions.Starts = append(p.decisions.Starts, replacement.Start{
		Subject: subject(m), Group: b.spec.ID, Count: b.count, Rest: b.rest, Reason: reason, TriesStock: b.triesStock,
		Cause: replacement.Causef(replacement.Progress, "waiting for %d %s in %s to join",
			b.count, b.spec.ServerType, b.spec.Location),
	})
	p.trying[b.spec.Offer] = p.Name
	for range b.count {
		p.addresses.Reserve(p.Project.Addresses, b.spec.Location, p.Now)
	}
	p.builds.note(buildOf(p.pool, b.spec), evidence{server: "the replacement of " + m.Name, state: onItsWay})
}

// book takes what a purchase needs from what is spare. In a preview the old server is gone at once.
func (p *poolReview) book(m member, b purchase) {
	if p.isPreview {
		p.supposeReplaced(m, b)
		return
	}
	p.takeSlot(m)
	p.spare.surge -= p.roomNeeded(b, m) + 1
	p.spare.members -= p.roomNeeded(b, m)
	p.spend(max(b.cost-p.costOf(m), 0))
}

func (p *poolReview) takeSlot(m member) {
	*p.spare.slotsFor(m)--
	if m.Health.IsBroken() {
		p.census.Started()
	}
}

// spend adds to the pool's own ceiling, and to the one that all pools share.
func (p *poolReview) spend(amount float64) {
	for _, other := range p.pools {
		for i, ceiling := range other.Ceilings {
			if ceiling.Pool == "" || other == p {
				other.Ceilings[i].Spent += amount
			}
		}
	}
}

// canSpare reports whether a dead node can simply go. If pods need another after all, the autoscaler buys it.
func (p *poolReview) canSpare(dead member) bool {
	own := p.ownFirst(dead)[0]
	onlyWeCanBuy := !p.canGrow(1, p.Monthly(own)) && p.pendingPodFor(own, dead) != ""
	return p.alive >= p.Bounds.Min && !onlyWeCanBuy && p.podsHaveRoom(dead)
}

func (p *poolReview) vacate(dead member, reason replacement.Reason, because string) {
	verdict := replacement.Enter(replacement.Vacating, replacement.Progress, "the dead Node goes first, as %s", because)
	verdict.Reason = reason
	p.decide(dead, verdict)
	p.takeSlot(dead)
}
