package status

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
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

// facts are what a Status is made of, whether a provider or the API supplied them.
type facts struct {
	policy.World
	// Provider is nil for the API.
	Provider *vitals.Provider
	holds    *hold.Rules
}

// poolFacts is a pool with all that is known of its members.
type poolFacts struct {
	facts
	fleet.Pool
	members []policy.Member
	// stopped is set if a replacement of its present image and user data never worked.
	stopped     bool
	slotHolders map[bool][]string
}

// Of describes a world, and sends no request. The provider is nil if the world was read from the API.
func Of(world policy.World, provider *vitals.Provider, budget func() (remaining, limit int)) *Status {
	f := facts{world, provider, hold.RulesFor(world.State)}
	st := &Status{
		Time: f.Now, Provider: f.Provider, Attention: f.providerFindings(),
		Currency: wording.Currency(f.Config), Cost: Cost{MaxMonthlyCost: f.Config.MaxMonthlyCost},
		Pools: []PoolStatus{}, Problems: config.Problems{}, Cluster: f.Identity,
		UnknownPools: DescribeAll(f.Unconfigured, f.Config), Unclaimed: DescribeAll(f.Strangers, f.Config),
	}
	if remaining, limit := budget(); limit > 0 {
		st.Budget = &Budget{remaining, limit}
	}
	members := f.AllMembers()
	stopped, addresses := replace.Stopped(world, members), f.Addresses()
	var findings []Finding
	for _, pool := range f.Pools {
		p := poolFacts{f, pool, members[pool.Name], stopped[pool.Name], slotHoldersOf(members[pool.Name])}
		status := p.status()
		status.PrimaryIPs = addressStatus(pool.Pool, addresses[pool.Name])
		st.Pools = append(st.Pools, status)
		findings = append(findings, p.findings(status)...)
		st.MonthlyCost = wording.Cents(st.MonthlyCost + status.MonthlyCost)
		st.FallbackCost = wording.Cents(st.FallbackCost + status.FallbackCost)
	}
	st.Attention = append(st.Attention, mostUrgentFirst(findings)...)
	st.Problems = append(st.Problems, slices.Concat(f.Config.Advice, validate.OlderPriceNotices(f.World, members))...)
	return st
}

func (p poolFacts) status() PoolStatus {
	extraCost := 0.0
	for _, m := range p.members {
		extraCost += p.ExtraCost(p.Pool, m)
	}
	return PoolStatus{
		Name: p.Name, Min: p.Bounds.Min, Max: p.Bounds.Max,
		Choices: p.choices(), Servers: p.servers(), RollOut: p.rollOut(),
		Cost: Cost{wording.Cents(p.MonthlyCost), wording.Cents(extraCost), p.MaxMonthlyCost}, Use: p.use(),
		UserDataLabel: p.UserDataKey(),
	}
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
		choice.CannotGrow, choice.Closed = p.obstacleOf(g), p.Provider != nil && !g.Open
		if last := g.Choice.Last; last.Failure != nil {
			choice.LastFailure = &Failure{last.Failure.Cause, last.Failure.Error(), last.At}
		}
	}
	for _, in := range p.Instances {
		offer := p.offerOf(in)
		if !slices.Contains(offers, offer) {
			add(offer, NoChoice).CannotGrow = &Obstacle{
				Cause: instance.CauseConfig, Message: "it is none of the pool's choices",
			}
		}
		choice := &choices[slices.Index(offers, offer)]
		choice.States[in.Phase.State()]++
		choice.MonthlyCost = wording.Cents(choice.MonthlyCost + costOf(in, p.Config))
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

// offerOf returns the type and location of an instance's server, or of its group while it has no server.
func (p poolFacts) offerOf(in instance.Instance) config.Offer {
	i := slices.IndexFunc(p.Groups, func(g fleet.Group) bool { return g.Spec.ID == in.Group })
	if i >= 0 && !in.Server.Exists() {
		return p.Groups[i].Spec.Offer
	}
	return in.Server.Offer
}

// obstacleOf returns the first thing that keeps a choice from growing.
// A choice that only leaves an order to another one can still grow.
func (p poolFacts) obstacleOf(g fleet.Group) *Obstacle {
	for _, o := range g.Obstacles {
		if p.Provider == nil {
			o.Since = time.Time{} // The API does not say.
		}
		if o.Effect != availability.Defers {
			return &Obstacle{o.Cause, o.Error(), o.Since}
		}
	}
	return p.lackOfAddresses(g.Spec.Location)
}

func (p poolFacts) servers() []Server {
	members := map[instance.Key]policy.Member{}
	for _, m := range p.members {
		members[m.Key] = m
	}
	servers := []Server{}
	for _, in := range p.Instances {
		if !in.Server.Exists() {
			continue
		}
		server := describe(in, p.Config)
		if m, isMember := members[in.Key]; isMember {
			server.Held, server.Problems = p.holds.OfMember(p.World, p.Pool, m), p.ProblemsOf(m)
			server.Claims = m.Claims
			server.Drift = wording.Each(m.Drift, func(d drift.Difference) string { return d.Detail })
			server.UserDataUnknown = !p.KnowsUserData(m.Server.Labels)
			server.Replacement, server.WaitsFor = p.replacementOf(m), p.waitsFor(m)
		}
		servers = append(servers, server)
	}
	return servers
}

// DescribeAll describes servers that are no pool's members.
func DescribeAll(servers []instance.Server, current *resolve.Config) []Server {
	return wording.Each(servers, func(s instance.Server) Server {
		return describe(instance.Instance{Server: s}, current)
	})
}

func describe(in instance.Instance, current *resolve.Config) Server {
	s := in.Server
	server := Server{
		ID: s.ID, Name: s.Name, Pool: s.Pool, Cluster: s.Identity(), Status: string(s.Status),
		ServerType: s.Offer.ServerType, Location: s.Offer.Location,
		Created: s.Created, MonthlyCost: wording.Cents(costOf(in, current)),
	}
	if in.Phase == instance.Deleting { // No list may have shown it yet.
		server.Status = string(instance.StateDeleting)
	}
	return server
}

// costOf is zero for an order, and for a server that is billed no longer.
func costOf(in instance.Instance, current *resolve.Config) float64 {
	if in.Phase == instance.Deleting {
		return 0
	}
	return in.Server.MonthlyCost(current.Prices)
}
