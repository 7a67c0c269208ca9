// Package plan resolves a configuration against a Hetzner project: from names
// to exactly what a new server of each node group would be. It changes nothing.
package plan

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hcloudapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/pricing"
)

// Plan is a resolved configuration. It is never modified.
type Plan struct {
	*config.Config
	// Groups holds, for each of Config.Pools, its first choice and then its fallbacks.
	Groups [][]*Group
	// Types are all of Hetzner's server types.
	Types []*hcloud.ServerType
	// LowestRates price pods. They are nil if no type has a price.
	LowestRates *pricing.Rates
	// Prices is nil, and PricesErr says why, if they have never been read.
	Prices    *pricing.List
	PricesErr error
}

// Group is a node group: one pool's servers of one type in one location.
type Group struct {
	ID   string
	Pool *config.Pool
	config.Choice
	Resources

	// Type is nil if Hetzner has no such type, and Image if there is no such image.
	Type  *hcloud.ServerType
	Image *hcloud.Image
	// Blocked says why the group cannot grow, or is nil.
	Blocked error
	// MayRecover is set if a change on Hetzner's side can lift Blocked.
	MayRecover bool
}

// Resources are the parts of the project that a pool's servers are created with.
type Resources struct {
	// Firewalls is the cluster's firewall and then the pool's, each id once:
	// the API answers 500 to a repeated one.
	Firewalls       []*hcloud.ServerCreateFirewall
	SSHKeys         []*hcloud.SSHKey
	PlacementGroups []*hcloud.PlacementGroup
	// Seats says, by placement group id, how many of the pool's servers go
	// there if every pool that shares the group is to reach its max.
	Seats   map[int64]int
	Network *hcloud.Network
	// Subnet is invalid when Hetzner may pick one.
	Subnet netip.Prefix
}

// All returns every group, pool by pool.
func (p *Plan) All() []*Group { return slices.Concat(p.Groups...) }

// Type returns the server type with a name, or nil.
func (p *Plan) Type(name string) *hcloud.ServerType {
	for _, t := range p.Types {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// Price returns the price of a server of the given offer.
func (p *Plan) Price(offer config.Offer, publicIPv4 bool) (pricing.Price, error) {
	serverType := p.Type(offer.ServerType)
	switch {
	case p.Prices == nil:
		return pricing.Price{}, p.PricesErr
	case serverType == nil:
		return pricing.Price{}, fmt.Errorf("no price for the unknown server type %q", offer.ServerType)
	}
	return p.Prices.Server(serverType, offer.Location, publicIPv4)
}

// PriceOf returns the price of a new server of g.
func (p *Plan) PriceOf(g *Group) (pricing.Price, error) { return p.Price(g.Offer, g.Pool.PublicIPv4) }

// Resolver makes plans. It is safe for concurrent use.
type Resolver struct {
	api    *hcloudapi.Client
	images *images
}

// NewResolver returns a Resolver that asks api.
func NewResolver(api *hcloudapi.Client) *Resolver {
	return &Resolver{api: api, images: newImages(api)}
}

// Resolve looks up everything that cfg names. The plan is nil if the API could
// not be read; otherwise it is usable unless a problem stops start-up.
// Prices that cannot be read now are taken from previous, which may be nil.
func (r *Resolver) Resolve(ctx context.Context, cfg *config.Config, previous *Plan) (*Plan, config.Problems) {
	var problems config.Problems
	resources, err := resolveResources(ctx, r.api, cfg.Pools, &problems)
	if err != nil {
		return nil, append(problems, lookupFailed(err))
	}
	p, err := r.complete(ctx, cfg, resources, previous, &problems)
	if err != nil {
		return nil, append(problems, lookupFailed(err))
	}
	return p, problems
}

// Recheck reads again what changes on Hetzner's side: types, locations, images
// and prices. The project's resources stay as previous resolved them.
func (r *Resolver) Recheck(ctx context.Context, previous *Plan) (*Plan, config.Problems, error) {
	resources := make([]Resources, len(previous.Groups))
	for i, groups := range previous.Groups {
		resources[i] = groups[0].Resources
	}
	var problems config.Problems
	p, err := r.complete(ctx, previous.Config, resources, previous, &problems)
	return p, problems, err
}

// lookupFailed is the problem of an API that gives no answer, which must never pass for "absent".
func lookupFailed(err error) config.Problem {
	return config.Problem{Severity: config.Fatal, Where: "Hetzner API", Message: err.Error()}
}

func (r *Resolver) complete(ctx context.Context, cfg *config.Config, resources []Resources, previous *Plan, problems *config.Problems) (*Plan, error) {
	p := &Plan{Config: cfg}
	var err error
	if p.Types, err = r.api.ServerTypes(ctx); err != nil {
		return nil, fmt.Errorf("list server types: %w", err)
	}
	locations, err := r.api.Locations(ctx)
	if err != nil {
		return nil, fmt.Errorf("list locations: %w", err)
	}
	p.LowestRates = pricing.LowestRates(p.Types)
	r.readPrices(ctx, p, previous, problems)

	for i, pool := range cfg.Pools {
		groups := make([]*Group, len(pool.Choices))
		for rank, choice := range pool.Choices {
			g := &Group{ID: pool.Name, Pool: pool, Choice: choice, Resources: resources[i], Type: p.Type(choice.ServerType)}
			if rank > 0 {
				g.ID = fmt.Sprintf("%s@%s-%s", pool.Name, choice.ServerType, choice.Location)
			}
			check := &check{Group: g, problems: problems}
			check.offer(p.Types, locations)
			check.resources()
			if err := check.image(ctx, r.images); err != nil {
				return nil, err
			}
			for _, blocker := range slices.Concat(pool.Blockers, check.blockers) {
				g.Blocked = errors.Join(g.Blocked, blocker)
			}
			groups[rank] = g
		}
		p.Groups = append(p.Groups, groups)
	}
	return p, nil
}

func (r *Resolver) readPrices(ctx context.Context, p, previous *Plan, problems *config.Problems) {
	list, err := r.api.Pricing(ctx)
	if err == nil {
		p.Prices, err = pricing.NewList(list)
	}
	switch {
	case err == nil:
	case previous != nil && previous.Prices != nil:
		p.Prices = previous.Prices
	case p.MaxMonthlyCost > 0:
		p.PricesErr = fmt.Errorf("prices cannot be read: %w", err)
		problems.Addf(config.CannotGrow, "maxMonthlyCost", "no pool can grow under the ceiling while %v", p.PricesErr)
	default:
		p.PricesErr = fmt.Errorf("prices cannot be read: %w", err)
		problems.Addf(config.Notice, "Hetzner API", "costs are unknown, and --expander=price cannot choose, while %v", p.PricesErr)
	}
}
