package replace

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// purchase is what to buy for an old server.
type purchase struct {
	spec *resolve.Group
	// count is how many to order now, and rest how many more once those have proved their build.
	count, rest int
	// cost is for all of them, for a month. It is zero without prices.
	cost float64
	// triesStock is set if the choice is thought to be sold out.
	triesStock bool
}

// priceLimit says why a purchase is too expensive, or returns "".
type priceLimit func(purchase) string

func noLimit(purchase) string { return "" }

func (p *poolReview) purchaseFor(m member, method method) (purchase, cause) {
	if p.spare.surge <= 0 {
		return purchase{}, replacement.Causef(replacement.NoRoom, "the pool has no room under its max plus maxSurge")
	}
	return method.buy(p, m)
}

// samePrice buys the server's own choice, or else the next that costs no more.
func samePrice(p *poolReview, m member) (purchase, cause) {
	own := p.ownFirst(m)
	limit := max(p.priceOf(m), p.Monthly(own[0]))
	return p.firstOf(own, m, func(b purchase) string {
		if b.spec != own[0] && b.cost > limit+policy.RoundingSlack {
			return "would cost more"
		}
		return ""
	})
}

// anyPrice is for a repair: pods that run count for more than the bill.
func anyPrice(p *poolReview, m member) (purchase, cause) { return p.firstOf(p.ownFirst(m), m, noLimit) }

// earlierChoice leaves a fallback only where that saves money. One server for one may cost the same, as in another
// location.
func earlierChoice(p *poolReview, m member) (purchase, cause) {
	specs := p.Specs()
	var causes []cause
	for _, spec := range specs[:slices.Index(specs, m.Choice)] {
		bought, why := p.firstOf([]*resolve.Group{spec}, m, func(b purchase) string {
			saving := p.priceOf(m) - b.cost
			if saving > policy.RoundingSlack || b.count == 1 && saving > -policy.RoundingSlack {
				return ""
			}
			return fmt.Sprintf("would save nothing, as the pods need %d of them", b.count)
		})
		if !why.Exists() {
			return bought, why
		}
		causes = append(causes, why)
	}
	return purchase{}, join(causes)
}

// ownFirst returns the pool's choices, beginning with the server's own if it has one.
func (p *poolReview) ownFirst(m member) []*resolve.Group {
	specs := p.Specs()
	if i := slices.Index(specs, m.Choice); i > 0 {
		return slices.Concat(specs[i:], specs[:i])
	}
	return specs
}

// firstOf returns the first choice that can be had, holds the old Node's pods, and is not ruled out by its price.
// Packing the pods is by far the most work, so whatever would refuse even one server is asked before that.
func (p *poolReview) firstOf(specs []*resolve.Group, m member, limit priceLimit) (purchase, cause) {
	var causes []cause
	for _, spec := range specs {
		b := purchase{spec: spec, count: 1, cost: p.Monthly(spec)}
		b.triesStock = p.Stock.Of(spec.Offer) == replacement.SoldOut
		why := p.first(p.whyUnavailable(spec, m), p.whyOutOfReach(spec, m), p.whyNoRoom(b, m, limit))
		if !why.Exists() {
			// What holds one choice back here holds back all, so the next one is not tried.
			if wait := p.whyNotYet(b, m); wait.Exists() {
				return purchase{}, wait
			}
			b, why = p.sized(b, m)
			why = p.first(why, p.whyNoRoom(b, m, limit), p.whyNotWithPendingPods(b, m))
		}
		if !why.Exists() {
			if p.builds.proofOf(buildOf(p.pool, spec), m).Exists() && !p.isPreview {
				b.count, b.rest = 1, b.count-1 // A bad build then costs one server. The rest follow its proof.
			}
			return b, why
		}
		why.Message = spec.ServerType + " in " + spec.Location + " " + why.Message
		causes = append(causes, why)
	}
	return purchase{}, join(causes)
}

// join has the code of the first cause, and the words of the first few.
func join(causes []cause) cause {
	const most = 3
	messages := lo.Map(lo.Slice(causes, 0, most), func(c cause, _ int) string { return c.Message })
	if len(causes) > most {
		messages = append(messages, fmt.Sprintf("and %d more choices cannot be used", len(causes)-most))
	}
	return cause{Code: causes[0].Code, Message: strings.Join(messages, "; ")}
}

func (p *poolReview) whyUnavailable(spec *resolve.Group, m member) cause {
	for _, g := range p.Groups {
		if g.Spec == spec && g.Blocked != nil {
			return replacement.Causef(replacement.Unsuitable, "cannot be ordered: %v", g.Blocked)
		}
	}
	if p.Stock.Of(spec.Offer) != replacement.SoldOut {
		return cause{}
	}
	_, beingTried := p.trying[spec.Offer]
	hasTurn := !p.Now.Before(p.Stock.NextTry) || m.Health.IsBroken()
	tooSoon := p.Now.Before(p.Stock.Due(spec.Offer, p.Timings)) || p.Now.Before(p.due(spec))
	return because(beingTried || !hasTurn || tooSoon, replacement.NoStock, "is sold out, and is tried again later")
}

func (p *poolReview) whyOutOfReach(spec *resolve.Group, m member) cause {
	if m.Seen == nil || spec.Location == m.Server.Offer.Location {
		return cause{}
	}
	tie := m.Seen.LocationTie(spec.Template())
	return because(tie != "", replacement.Unsuitable, "is out of reach: "+tie)
}

// due returns when the pool's backoffs allow the next try of a choice.
func (p *poolReview) due(spec *resolve.Group) time.Time {
	return p.Backoffs.Due(spec.Offer, buildOf(p.pool, spec), p.underTest[spec.Offer], p.Timings)
}

func (p *poolReview) whyNotYet(b purchase, m member) cause {
	var ofBuild, ofStock cause
	spec, build := b.spec, buildOf(p.pool, b.spec)
	// A server that has died has proved its own build. In a pool of one, no other could.
	hasWorked := !m.HasFailedYoung() || m.Seen != nil && len(m.Seen.Workloads()) > 0
	if !m.Health.IsBroken() || m.Server.Build() != build || !hasWorked {
		ofBuild = p.builds.whyNot(build, p.Name, m)
	}
	if trier := p.trying[spec.Offer]; trier != "" && trier != p.Name && p.Stock.Of(spec.Offer) == replacement.Untried {
		ofStock = replacement.Causef(replacement.Turn, "pool %s is finding out whether %s is in stock in %s",
			trier, spec.ServerType, spec.Location)
	}
	return p.first(ofBuild, p.backoff(spec, m), ofStock, p.whyNotWithPendingPods(b, m))
}

func (p *poolReview) backoff(spec *resolve.Group, m member) cause {
	due := p.due(spec)
	if !p.Now.Before(due) {
		return cause{}
	}
	code, what := replacement.Backoff, "did not come up"
	switch failure := p.Backoffs.Trials[spec.Offer].Cause; {
	case failure == instance.CauseQuota:
		code, what = replacement.Exhausted, "was over the project's quota"
	case failure == instance.CausePlacementGroup && m.Server.PlacementGroup != 0:
		code, what = replacement.Exhausted, "found its placement groups full"
	case failure == instance.CauseNetwork && m.Server.Attached:
		code, what = replacement.Exhausted, "found its network full"
	}
	return replacement.Causef(code, "the last %s in %s %s; the next try is at %s",
		spec.ServerType, spec.Location, what, policy.FormatTime(due))
}

// whyNotWithPendingPods looks for a pod for which the autoscaler cannot buy a node. It would take the new one, and the
// old one could then never be drained.
func (p *poolReview) whyNotWithPendingPods(b purchase, m member) cause {
	if m.Health.IsBroken() || p.canGrow(b.count, b.cost) || p.pendingPodFor(b.spec, m) == "" {
		return cause{}
	}
	return replacement.Causef(replacement.NoRoom,
		"the pool is at its max or ceiling, and pending pods such as %s would take the new node's room",
		p.pendingPodFor(b.spec, m))
}

// sized raises a purchase to as many servers as the old Node's pods need. A server without a Node has none.
func (p *poolReview) sized(b purchase, m member) (purchase, cause) {
	if m.Seen == nil {
		return b, cause{}
	}
	count, misfit := m.Seen.NodesNeeded(b.spec.Template())
	b.count = max(count, 1)
	b.cost *= float64(b.count)
	return b, because(misfit != "" && !m.Health.IsBroken(), replacement.Unsuitable, "would not do: "+misfit)
}

func (p *poolReview) whyNoRoom(b purchase, m member, limit priceLimit) cause {
	needed, tooExpensive := p.roomNeeded(b, m), limit(b)
	switch fits := needed == 0 || needed <= p.spare.members && needed < p.spare.surge; {
	case tooExpensive != "":
		return cause{Code: replacement.Unsuitable, Message: tooExpensive}
	case !fits && b.count > 1:
		return replacement.Causef(replacement.NoRoom, "would pass the pool's max, as the pods need %d of them", b.count)
	case !fits:
		return replacement.Causef(replacement.NoRoom, "would pass the pool's max, as it is larger")
	case !p.Ceilings.Allow(b.cost - p.costOf(m)):
		return replacement.Causef(replacement.NoRoom, "would pass a cost ceiling")
	}
	return p.whyNoAddress(b, m)
}

// whyNoAddress holds a replacement back, as the old server keeps its own address until it is gone.
func (p *poolReview) whyNoAddress(b purchase, m member) cause {
	listing := p.Project.Addresses
	if p.PrimaryIPs.Value == "" {
		return cause{}
	}
	count := func(l address.Listing) address.Tally { return l.Count(b.spec.Location, p.addresses, p.Now) }
	holdsOneOf := func(l address.Listing) bool {
		return l.Has(m.Server.PrimaryIP) && m.Server.Offer.Location == b.spec.Location
	}
	if tally := count(listing); tally.Spare() < b.count {
		code := replacement.NoRoom
		if holdsOneOf(listing) {
			code = replacement.Exhausted
		}
		return replacement.Causef(code, "needs a free Primary IP that matches %q for each new server (%s)",
			p.PrimaryIPs.Value, tally)
	}
	if !m.Health.IsBroken() {
		return cause{}
	}
	good := p.AddressHistory.NotFailing(listing)
	return because(holdsOneOf(good) && count(good).Spare() == 0, replacement.Exhausted,
		"would get a Primary IP whose last server never became a Ready Node")
}

// roomNeeded returns how much more of the pool's max a replacement takes, while it lasts or afterwards.
// The first new server is the surge.
func (p *poolReview) roomNeeded(b purchase, m member) int {
	each := p.Config.Weight(p.Pool.Pool, b.spec.ServerType)
	return policy.RoundUp(float64(b.count)*each - min(each, p.weightOf(m)))
}

// priceOf returns what a server like this one costs a month.
func (p *poolReview) priceOf(m member) float64 {
	price, _ := p.Config.Price(m.Server.Offer, p.PublicIPv4)
	return price.Monthly
}
