package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/hold"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/replace"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/validate"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/vitals"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// poolFacts is a pool with all that is known of it, whether a provider or the API supplied that.
type poolFacts struct {
	*policy.Pool
	// st is the status that the pool's findings go to.
	st    *Status
	holds *hold.Rules
	// stopped is set if a replacement of its present image and user data never worked.
	stopped bool
}

// Of describes a world, and sends no request. The provider is nil if the world was read from the API.
func Of(w policy.World, provider *vitals.Provider, budget func() (remaining, limit int)) *Status {
	st := &Status{
		Time: w.Now, Provider: provider, Cluster: w.Identity, Attention: []Finding{}, Pools: []PoolStatus{},
		Currency: wording.Currency(w.Config), Cost: Cost{MaxMonthlyCost: w.Config.MaxMonthlyCost},
		UnknownPools: DescribeAll(w.Unconfigured, w.Config), Unclaimed: DescribeAll(w.Strangers, w.Config),
		Problems: append(config.Problems{}, w.Config.Advice...),
	}
	if remaining, limit := budget(); limit > 0 {
		st.Budget = &Budget{remaining, limit}
	}
	if provider != nil {
		st.checkProvider(w.Cluster)
	}
	pools := policy.PoolsOf(w)
	holds, stopped, uses := hold.RulesFor(w.State), replace.Stopped(pools), w.AddressUses()
	for _, pool := range pools {
		p := poolFacts{pool, st, holds, stopped[pool.Name]}
		status := p.status(uses)
		p.check(status)
		st.Pools = append(st.Pools, status)
		st.MonthlyCost = wording.Cents(st.MonthlyCost + status.MonthlyCost)
		st.FallbackCost = wording.Cents(st.FallbackCost + status.FallbackCost)
	}
	slices.SortStableFunc(st.Attention, mostUrgentFirst)
	st.Problems = append(st.Problems, validate.OlderPriceNotices(pools)...)
	return st
}

func (p poolFacts) status(uses address.Uses) PoolStatus {
	status := PoolStatus{
		Name: p.Name, Min: p.Bounds.Min, Max: p.Bounds.Max, UserDataLabel: p.UserDataKey(),
		Choices: p.choices(), Servers: p.servers(), RollOut: p.rollOut(), Use: p.use(),
		Cost: Cost{wording.Cents(p.MonthlyCost), wording.Cents(p.FallbackCost()), p.MaxMonthlyCost},
	}
	if counts := p.Addresses(uses); len(counts) > 0 {
		status.PrimaryIPs = &AddressStatus{p.PrimaryIPs.Value, counts}
	}
	return status
}

func (p poolFacts) choices() (choices []ChoiceStatus) {
	var offers []config.Offer
	add := func(offer config.Offer, role Role) *ChoiceStatus {
		offers = append(offers, offer)
		choices = append(choices, ChoiceStatus{
			ServerType: offer.ServerType, Location: offer.Location, Role: role, States: map[instance.State]int{},
		})
		return &choices[len(choices)-1]
	}
	for _, g := range p.Choices() {
		choice := add(g.Spec.Offer, roleOf(g.Spec))
		choice.CannotGrow, choice.Closed = p.obstacleOf(g), p.st.Provider != nil && !g.Open
		if last := g.Choice.Last; last.Failure != nil {
			choice.LastFailure = &Failure{last.Failure.Cause, last.Failure.Error(), last.At}
		}
	}
	for _, in := range p.Instances {
		offer := in.Server.Offer
		if !in.Server.Exists() {
			offer = p.Group(in.Group).Spec.Offer
		}
		if !slices.Contains(offers, offer) {
			add(offer, NoChoice).CannotGrow = &Obstacle{
				Cause: instance.CauseConfig, Message: "it is none of the pool's choices",
			}
		}
		choice := &choices[slices.Index(offers, offer)]
		choice.States[in.Phase.State()]++
		if in.Phase != instance.Deleting {
			choice.MonthlyCost = wording.Cents(choice.MonthlyCost + in.Server.MonthlyCost(p.Config.Prices))
		}
	}
	return choices
}

func roleOf(g *resolve.Group) Role {
	switch {
	case g.Larger:
		return Size
	case g.Auto:
		return AutoFallback
	case g.IsFallback():
		return Fallback
	}
	return FirstChoice
}

// obstacleOf returns the first thing that keeps a choice from growing.
// A choice that only leaves an order to another one can still grow.
func (p poolFacts) obstacleOf(g fleet.Group) *Obstacle {
	for _, o := range g.Obstacles {
		if p.st.Provider == nil {
			o.Since = time.Time{} // The API does not say.
		}
		if o.Effect != availability.Defers {
			return &Obstacle{o.Cause, o.Error(), o.Since}
		}
	}
	// A location may have no usable address at all, even before an order has failed there.
	listing := p.Project.Addresses
	tally := listing.Count(g.Spec.Location, nil, p.Now)
	if listing.At.IsZero() || tally[address.Free]+tally.InUse() > 0 {
		return nil
	}
	return &Obstacle{Cause: instance.CauseAddress, Message: fmt.Sprintf("no usable one matches %q", listing.Selector)}
}

func (p poolFacts) servers() []Server {
	servers, ahead := []Server{}, p.slotHolders()
	for _, in := range p.Instances {
		if !in.Server.Exists() {
			continue
		}
		server := describe(in.Server, p.Config)
		if in.Phase == instance.Deleting { // No list may have shown it yet.
			server.Status, server.MonthlyCost = string(instance.StateDeleting), 0
		}
		if m := p.Member(in.Key); m != nil {
			server.Held, server.Problems = p.holds.OfMember(p.Pool, *m), p.ProblemsOf(*m)
			server.Claims = m.Claims
			server.Drift = lo.Map(m.Drift, func(d drift.Difference, _ int) string { return d.Detail })
			server.UserDataUnknown = !p.KnowsUserData(m.Server.Labels)
			server.Replacement, server.WaitsFor = p.replacementOf(*m), p.waitsFor(*m, ahead)
		}
		servers = append(servers, server)
	}
	return servers
}

// DescribeAll describes servers that are no pool's members.
func DescribeAll(servers []instance.Server, current *resolve.Config) []Server {
	return lo.Map(servers, func(s instance.Server, _ int) Server { return describe(s, current) })
}

func describe(s instance.Server, current *resolve.Config) Server {
	return Server{
		ID: s.ID, Name: s.Name, Pool: s.Pool, Cluster: s.Identity(), Status: string(s.Status),
		ServerType: s.Offer.ServerType, Location: s.Offer.Location,
		Created: s.Created, MonthlyCost: wording.Cents(s.MonthlyCost(current.Prices)),
	}
}

// NamesOf returns the names of some servers.
func NamesOf(servers []Server) []string {
	return lo.Map(servers, func(s Server, _ int) string { return s.Name })
}

// CostOf returns what some servers cost a month.
func CostOf(servers []Server) float64 {
	return lo.SumBy(servers, func(s Server) float64 { return s.MonthlyCost })
}
