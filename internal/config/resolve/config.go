// Package resolve resolves a configuration against a Hetzner project: from names
// to exactly what a new server of each node group would be. It changes nothing.
package resolve

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
)

// Config is a resolved configuration. It is never modified.
type Config struct {
	*config.Config
	// Groups holds, by pool name, the first choice, the sizes and then the fallbacks.
	Groups map[string][]*Group
	// UsesOurExpander is set if our expander is in the autoscaler's chain.
	UsesOurExpander bool
	// Types are all of Hetzner's server types.
	Types []*hcloud.ServerType
	// LowestRates price pods. They are nil if no type has a price.
	LowestRates *pricing.Rates
	// Prices is nil, and PricesErr says why, if they have never been read.
	Prices    *pricing.List
	PricesErr error
	// Advice is for validate and status. It names no mistake, so the log leaves it out.
	Advice config.Problems

	named named
}

// Group is a node group: one pool's servers of one type in one location.
type Group struct {
	ID   string
	Pool *config.Pool
	config.Choice
	Resources
	// Larger is set for one of the pool's sizes, and Auto for a choice that autoFallbacks has added.
	Larger, Auto bool
	// Weight is how much of the pool's max one server takes.
	Weight float64

	// Type is nil if Hetzner has no such type, and Image if there is no such image.
	Type  *hcloud.ServerType
	Image *hcloud.Image
	// Blocked says why the group cannot grow, or is nil.
	Blocked error
	// MayRecover is set if a change on Hetzner's side can lift Blocked.
	MayRecover bool

	// model is what automatic fallbacks are measured against. Only a first choice has one.
	model *hcloud.ServerType
}

// Resources are the parts of the project that a pool's servers are created with.
type Resources struct {
	// Firewalls is the cluster's firewall and then the pool's, each id once:
	// the API answers 500 to a repeated one.
	Firewalls       []*hcloud.ServerCreateFirewall
	SSHKeys         []*hcloud.SSHKey
	PlacementGroups []*hcloud.PlacementGroup
	// Reservations says, by placement group id, how many of the pool's servers go
	// there if every pool that shares the group is to reach its max.
	Reservations map[int64]int
	Network      *hcloud.Network
	// Subnet is invalid when Hetzner may pick one.
	Subnet netip.Prefix

	// lost are the resources that were found once and are gone now. They stay in the
	// fields above, so that nothing is ever made without them.
	lost config.Problems
}

// All returns every group, pool by pool.
func (c *Config) All() []*Group {
	return lo.FlatMap(c.Pools, func(pool *config.Pool, _ int) []*Group { return c.Groups[pool.Name] })
}

// newGroup gives a group the id that any but its pool's first choice has.
func (c *Config) newGroup(pool *config.Pool, choice config.Choice, resources Resources) *Group {
	return &Group{
		ID: fmt.Sprintf("%s@%s-%s", pool.Name, choice.ServerType, choice.Location), Pool: pool, Choice: choice,
		Resources: resources, Larger: slices.Contains(pool.Sizes, choice),
		Type: c.Type(choice.ServerType), Weight: c.Weight(pool, choice.ServerType),
	}
}

// RetiringID returns the id of the group that holds a pool's replaced servers until the autoscaler removes them.
func RetiringID(pool string) string { return pool + retiringSuffix }

// IsRetiringID reports whether an id is a RetiringID.
func IsRetiringID(id string) bool { return strings.HasSuffix(id, retiringSuffix) }

const retiringSuffix = "@retiring"

// Retiring returns the group with the RetiringID of first's pool. Nothing is ordered from it.
func Retiring(first *Group) *Group {
	retiring := *first
	retiring.ID = RetiringID(first.Pool.Name)
	return &retiring
}

// LacksPrices reports whether a ceiling is set that cannot be checked.
func (c *Config) LacksPrices() bool {
	hasCeiling := func(pool *config.Pool) bool { return pool.MaxMonthlyCost > 0 }
	return c.Prices == nil && (c.MaxMonthlyCost > 0 || slices.ContainsFunc(c.Pools, hasCeiling))
}

// Leftover describes members of a pool whose offer is none of its choices. Nothing is ordered from it.
func (c *Config) Leftover(first *Group, offer config.Offer) *Group {
	return c.newGroup(first.Pool, config.Choice{Offer: offer}, first.Resources)
}

// NamesAny reports whether a server is made with anything that could be deleted and made again.
func (r Resources) NamesAny() bool {
	return r.Network != nil || len(r.Firewalls)+len(r.SSHKeys)+len(r.PlacementGroups) > 0
}

// HasFirewall reports whether a server is made with the firewall that has an id.
func (r Resources) HasFirewall(id int64) bool {
	return slices.ContainsFunc(r.Firewalls, func(f *hcloud.ServerCreateFirewall) bool { return f.Firewall.ID == id })
}

// Type returns the server type with a name, or nil.
func (c *Config) Type(name string) *hcloud.ServerType {
	return lo.FindOrElse(c.Types, nil, func(t *hcloud.ServerType) bool { return t.Name == name })
}

// Price returns the price of a server of the given offer.
func (c *Config) Price(offer config.Offer, publicIPv4 bool) (pricing.Price, error) {
	serverType := c.Type(offer.ServerType)
	switch {
	case c.Prices == nil:
		return pricing.Price{}, c.PricesErr
	case serverType == nil:
		return pricing.Price{}, fmt.Errorf("no price for the unknown server type %q", offer.ServerType)
	}
	return c.Prices.Server(serverType, offer.Location, publicIPv4)
}

// PriceOf returns the price of a new server of g.
func (c *Config) PriceOf(g *Group) (pricing.Price, error) { return c.Price(g.Offer, g.Pool.PublicIPv4) }
