// Package validate is the result of the validate command. It only reads, so a read-only token will do.
package validate

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// Validation is what a configuration would do, and all that is wrong with it.
type Validation struct {
	Verdict
	Offline  bool   `json:"offline"`
	Currency string `json:"currency,omitempty"`
	Pools    []Pool `json:"pools"`
	// Totals is missing unless every pool's first choice has a price.
	Totals *Totals `json:"totals,omitempty"`
}

// Pool is what a pool's new servers would be. Offline, its names are as written.
type Pool struct {
	Name            string   `json:"name"`
	Min             int      `json:"min"`
	Max             int      `json:"max"`
	Firewalls       []string `json:"firewalls"`
	Network         string   `json:"network,omitempty"`
	Subnet          string   `json:"subnet,omitempty"`
	PublicIPv4      bool     `json:"publicIPv4"`
	PublicIPv6      bool     `json:"publicIPv6"`
	SSHKeys         []string `json:"sshKeys"`
	PlacementGroups []string `json:"placementGroups"`
	// PrimaryIPs is missing if each server gets an address of its own.
	PrimaryIPs *Addresses `json:"primaryIPs,omitempty"`
	Upkeep
	// Choices holds the first choice, then the fallbacks.
	Choices []Choice `json:"choices"`
	Sizes   []Choice `json:"sizes,omitempty"`
}

// Choice is one of a pool's choices. What needs the API is missing offline.
type Choice struct {
	ServerType string `json:"serverType"`
	Location   string `json:"location"`
	// Auto is set for a choice that autoFallbacks adds.
	Auto        bool                `json:"auto,omitempty"`
	Image       string              `json:"image,omitempty"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	MonthlyCost *MonthlyCost        `json:"monthlyCost,omitempty"`
}

// MonthlyCost is net, and supposes that the whole pool is of one choice.
type MonthlyCost struct {
	Each  float64 `json:"each"`
	AtMin float64 `json:"atMin"`
	AtMax float64 `json:"atMax"`
	// PerCore is for one allocatable core. Only a pool with sizes has it.
	PerCore float64 `json:"perAllocatableCore,omitempty"`
}

// Offline checks what needs neither the API nor a token.
func Offline(source config.Source) *Validation {
	cfg, problems := config.Load(source)
	problems = slices.Concat(problems.Without(config.EnvToken).Without(config.EnvTokenFile), resolve.CheckOffline(cfg))
	return &Validation{Verdict: verdictOf(cfg, problems), Offline: true, Pools: lo.Map(cfg.Pools, writtenPool)}
}

// Online resolves the configuration as start-up would. withExpander says that the provider's expander is in use.
func Online(ctx context.Context, source config.Source, transport http.RoundTripper, withExpander bool) *Validation {
	resolver, loaded := resolve.Load(ctx, source, resolve.Options{
		Client: hetznerapi.Options{Transport: transport}, UsesOurExpander: withExpander,
	})
	v := Of(resolver, loaded)
	if loaded.Err() == nil {
		v.Problems = append(v.Problems, readOlderPrices(ctx, resolver, loaded.Resolved)...)
	}
	return v
}

// Of describes a configuration that has been loaded.
func Of(resolver *resolve.Resolver, loaded resolve.Loaded) *Validation {
	v, problems := &Validation{Pools: lo.Map(loaded.Config.Pools, writtenPool)}, loaded.Problems
	if loaded.APIErr != nil {
		v.Verdict = verdictOf(loaded.Config, problems[:len(problems)-1])
		v.AddAPIError(loaded.APIErr)
		return v
	}
	if resolved := loaded.Resolved; resolved != nil {
		v.Currency, v.Totals = wording.Currency(resolved), totalsOf(resolved)
		for i, pool := range v.Pools {
			v.Pools[i].resolve(resolved, resolved.Groups[pool.Name], resolver.Addresses)
		}
		problems = slices.Concat(problems, resolved.Advice, hints(resolved, cmp.Or(v.Totals, &Totals{}), problems),
			resolver.Addresses.Notices(resolved))
	}
	v.Verdict = verdictOf(loaded.Config, problems)
	return v
}

func writtenPool(pool *config.Pool, _ int) Pool {
	value := func(ref config.Ref, _ int) string { return ref.Value }
	choice := func(c config.Choice, _ int) Choice { return Choice{ServerType: c.ServerType, Location: c.Location} }
	shown := Pool{
		Name: pool.Name, Min: pool.Min, Max: pool.Max, PublicIPv4: pool.PublicIPv4, PublicIPv6: pool.PublicIPv6,
		Firewalls: lo.Map(pool.Firewalls, value), SSHKeys: lo.Map(pool.SSHKeys, value),
		PlacementGroups: lo.Map(pool.PlacementGroups, value), Network: pool.Network.Value, Upkeep: upkeepOf(pool),
		Choices: lo.Map(pool.Choices, choice), Sizes: lo.Map(pool.Sizes, choice),
	}
	if pool.Subnet.Range.IsValid() {
		shown.Subnet = pool.Subnet.Range.String()
	}
	if pool.PrimaryIPs.Value != "" {
		shown.PrimaryIPs = &Addresses{Selector: pool.PrimaryIPs.Value}
	}
	return shown
}

func (p *Pool) resolve(resolved *resolve.Config, groups []*resolve.Group, addresses *resolve.Addresses) {
	res := groups[0].Resources
	p.Firewalls = lo.Map(res.Firewalls, func(f *hcloud.ServerCreateFirewall, _ int) string { return f.Firewall.Name })
	p.SSHKeys = lo.Map(res.SSHKeys, func(k *hcloud.SSHKey, _ int) string { return k.Name })
	p.PlacementGroups = lo.Map(res.PlacementGroups, func(g *hcloud.PlacementGroup, _ int) string { return g.Name })
	p.Network = lo.FromPtr(res.Network).Name
	if !res.Subnet.IsValid() {
		p.Subnet = ""
	}
	if p.PrimaryIPs != nil {
		p.PrimaryIPs.resolve(addresses.Of(groups[0].Pool))
	}
	p.Choices, p.Sizes = nil, nil
	for _, g := range groups {
		if g.Larger {
			p.Sizes = append(p.Sizes, resolvedChoice(resolved, g))
		} else {
			p.Choices = append(p.Choices, resolvedChoice(resolved, g))
		}
	}
}

func resolvedChoice(resolved *resolve.Config, g *resolve.Group) Choice {
	choice := Choice{ServerType: g.ServerType, Location: g.Location, Auto: g.Auto, Image: resolve.NameOf(g.Image)}
	if g.Type != nil {
		choice.Allocatable = g.Allocatable()
	}
	price, err := resolved.PriceOf(g)
	if err != nil {
		return choice
	}
	atMax := capacity.RoomOf(capacity.Bounds{Max: g.Pool.Max}, nil).For(g.Weight)
	costOf := func(servers int) float64 { return wording.Cents(price.Monthly * float64(servers)) }
	choice.MonthlyCost = &MonthlyCost{Each: costOf(1), AtMin: costOf(min(g.Pool.Min, atMax)), AtMax: costOf(atMax)}
	if cores := choice.Allocatable.Cpu().AsApproximateFloat64(); len(g.Pool.Sizes) > 0 && cores > 0 {
		choice.MonthlyCost.PerCore = wording.Cents(price.Monthly / cores)
	}
	return choice
}

// hints are notices for validate and plan alone. A running provider neither logs them nor acts on them.
func hints(resolved *resolve.Config, totals *Totals, known config.Problems) (hints config.Problems) {
	atMin := cmp.Or(totals.AtMin.WithoutCeilings, totals.AtMin.Monthly)
	ceilingIsNamed := slices.ContainsFunc(known, func(p config.Problem) bool { return p.Where == "maxMonthlyCost" })
	if ceiling := resolved.MaxMonthlyCost; ceiling > 0 && atMin > ceiling && !ceilingIsNamed {
		hints.Addf(config.Notice, "maxMonthlyCost",
			"%.2f is less than the pools cost at their min, %.2f; raise it or lower a min", ceiling, atMin)
	}
	for _, g := range resolved.All() {
		isUnavailable := func(l hcloud.ServerTypeLocation) bool { return l.Location.Name == g.Location && !l.Available }
		if g.Type != nil && slices.ContainsFunc(g.Type.Locations, isUnavailable) {
			hints.Addf(config.Notice, g.Where, "Hetzner marks %s in %s as unavailable; "+
				"it will be tried all the same, and fallbacks help if that is so", g.ServerType, g.Location)
		}
	}
	return hints
}
