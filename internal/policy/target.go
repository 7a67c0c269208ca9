package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

// roundingSlack keeps equal prices equal.
const roundingSlack = 1e-6

// target is what to buy for an old server.
type target struct {
	spec *resolve.Group
	// count is how many to order now, and rest how many more once those have proved their build.
	count, rest int
	// cost is for all of them, for a month. It is zero without prices.
	cost float64
	// triesStock is set if the choice is thought to be sold out.
	triesStock bool
}

// samePrice buys the server's own choice, or else the next that costs no more.
func samePrice(p poolReview, m Member) (target, string) {
	own := p.ownFirst(m)
	limit := max(p.priceOf(m), p.monthly(own[0]))
	return p.firstOf(own, m, func(t target) string {
		if t.spec != own[0] && t.cost > limit+roundingSlack {
			return "would cost more"
		}
		return ""
	})
}

// anyPrice is for a repair: pods that run count for more than the bill.
func anyPrice(p poolReview, m Member) (target, string) {
	return p.firstOf(p.ownFirst(m), m, func(target) string { return "" })
}

// earlierChoice leaves a fallback only where that saves money. One server for one may cost the same, as in another location.
func earlierChoice(p poolReview, m Member) (target, string) {
	specs := p.Specs()
	var obstacles []string
	for _, spec := range specs[:slices.Index(specs, m.Choice)] {
		t, obstacle := p.firstOf([]*resolve.Group{spec}, m, func(t target) string {
			saving := p.priceOf(m) - t.cost
			if saving > roundingSlack || t.count == 1 && saving > -roundingSlack {
				return ""
			}
			return fmt.Sprintf("would save nothing, as the pods need %d of them", t.count)
		})
		if obstacle == "" {
			return t, ""
		}
		obstacles = append(obstacles, obstacle)
	}
	return target{}, joinObstacles(obstacles)
}

// ownFirst returns the pool's choices, beginning with the server's own if it has one.
func (p poolReview) ownFirst(m Member) []*resolve.Group {
	specs := p.Specs()
	if i := slices.Index(specs, m.Choice); i > 0 {
		return slices.Concat(specs[i:], specs[:i])
	}
	return specs
}

// firstOf returns the first choice that can be had, holds the old Node's pods, and is not ruled out by its price.
func (p poolReview) firstOf(specs []*resolve.Group, m Member, tooExpensive func(target) string) (target, string) {
	var obstacles []string
	for _, spec := range specs {
		name := spec.ServerType + " in " + spec.Location
		if why := p.whyUnavailable(spec, m); why != "" {
			obstacles = append(obstacles, name+" "+why)
			continue
		}
		t, why := p.sized(spec, m)
		why = cmp.Or(why, tooExpensive(t), p.whyNoRoom(t, m), p.whyNoAddress(t))
		if why != "" {
			obstacles = append(obstacles, name+" "+why)
			continue
		}
		// What holds the build back holds it back in every choice, so the next one is not tried.
		if why := p.whyNotYet(spec, m); why != "" {
			return target{}, why
		}
		return p.aloneIfUnproven(t), ""
	}
	return target{}, joinObstacles(obstacles)
}

func joinObstacles(obstacles []string) string {
	const most = 3
	if len(obstacles) > most {
		obstacles = append(obstacles[:most], fmt.Sprintf("and %d more choices cannot be used", len(obstacles)-most))
	}
	return strings.Join(obstacles, "; ")
}

func (p poolReview) whyUnavailable(spec *resolve.Group, m Member) string {
	if blocked := p.Groups[slices.Index(p.Specs(), spec)].Blocked; blocked != nil {
		return "cannot be ordered: " + blocked.Error()
	}
	if p.Stock.Of(spec.Offer) != replacement.SoldOut {
		return ""
	}
	_, beingTried := p.trying[spec.Offer]
	hasTurn := !p.Now.Before(p.Stock.NextTry) || m.Health.IsBroken()
	if beingTried || !hasTurn || p.Now.Before(p.Stock.Due(spec.Offer, p.Timings)) || p.Now.Before(p.due(spec)) {
		return "is sold out, and is tried again later"
	}
	return ""
}

// due returns when the pool's backoffs allow the next try of a choice.
func (p poolReview) due(spec *resolve.Group) time.Time {
	underTest := slices.ContainsFunc(p.members, func(m Member) bool { return m.Role.IsAwaited() && m.Server.Offer == spec.Offer })
	return p.Backoffs.Due(spec.Offer, p.buildOf(spec), underTest, p.Timings)
}

func (p poolReview) whyNotYet(spec *resolve.Group, m Member) string {
	// A server that has died has proved its own build. In a pool of one, no other could.
	hasWorked := m.Health.IsBroken() && m.Server.Build() == p.buildOf(spec) && !p.hasFailedYoung(m, p.Pool.Pool)
	if why := p.builds.obstacle(p.buildOf(spec), p.Name, m.Health.IsBroken()); why != "" && !hasWorked {
		return why
	}
	if due := p.due(spec); p.Now.Before(due) {
		return fmt.Sprintf("the last %s in %s did not come up; the next try is at %s", spec.ServerType, spec.Location, formatTime(due))
	}
	if trier, beingTried := p.trying[spec.Offer]; beingTried && trier != p.Name && p.Stock.Of(spec.Offer) == replacement.Untried {
		return fmt.Sprintf("another pool is finding out whether %s is in stock in %s", spec.ServerType, spec.Location)
	}
	return ""
}

// sized returns as many servers as the old Node's pods need. Without a view that is one.
func (p poolReview) sized(spec *resolve.Group, m Member) (target, string) {
	t := target{spec: spec, count: 1, triesStock: p.Stock.Of(spec.Offer) == replacement.SoldOut}
	if m.Seen != nil {
		template := spec.Template()
		if spec.Location != m.Server.Offer.Location {
			if tie := m.Seen.LocationTie(template); tie != "" {
				return t, "is out of reach: " + tie
			}
		}
		count, misfit := m.Seen.NodesNeeded(template)
		if misfit != "" && !m.Health.IsBroken() {
			return t, "would not do: " + misfit
		}
		t.count = max(count, 1)
	}
	t.cost = float64(t.count) * p.monthly(spec)
	return t, ""
}

func (p poolReview) whyNoRoom(t target, m Member) string {
	switch needed := p.roomNeeded(t, m); {
	case needed == 0, needed <= p.spare.members && needed < p.spare.surge:
	case t.count > 1:
		return fmt.Sprintf("would pass the pool's max, as the pods need %d of them", t.count)
	default:
		return "would pass the pool's max, as it is larger"
	}
	if !p.Ceilings.Allow(t.cost - m.Server.MonthlyCost(p.Config.Prices)) {
		return "would pass a cost ceiling"
	}
	return ""
}

// roomNeeded returns how much more of the pool's max a replacement takes, while it lasts or afterwards. The first new server is the surge.
func (p poolReview) roomNeeded(t target, m Member) int {
	each := p.Config.Weight(p.Pool.Pool, t.spec.ServerType)
	return roundUp(float64(t.count)*each - min(each, p.weightOf(m)))
}

// weightOf returns how much of the pool's max some servers take.
func (p poolReview) weightOf(members ...Member) (weight float64) {
	for _, m := range members {
		weight += p.Config.Weight(p.Pool.Pool, m.Server.Offer.ServerType)
	}
	return weight
}

func roundUp(weight float64) int { return int(math.Ceil(weight - roundingSlack)) }

// aloneIfUnproven buys one server of a new build, so that a bad one costs one. The rest follow once it has worked.
func (p poolReview) aloneIfUnproven(t target) target {
	if !p.builds.isProven(p.buildOf(t.spec)) {
		t.count, t.rest = 1, t.count-1
	}
	return t
}

// priceOf returns what a server like this one costs a month.
func (p poolReview) priceOf(m Member) float64 {
	price, _ := p.Config.Price(m.Server.Offer, p.PublicIPv4)
	return price.Monthly
}

func formatTime(t time.Time) string { return t.UTC().Format("Mon 2 Jan 15:04 UTC") }
