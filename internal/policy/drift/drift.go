// Package drift compares a server with one that would be created today, and proposes the firewall changes that
// close the gap.
package drift

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/firewall"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Reason is a way in which a server can differ from its pool's configuration, and a metric label.
type Reason string

// The reasons.
const (
	ServerType     Reason = "serverType"
	Location       Reason = "location"
	Image          Reason = "image"
	CloudInit      Reason = "cloudInit"
	Firewalls      Reason = "firewalls"
	Network        Reason = "network"
	Addresses      Reason = "addresses"
	PlacementGroup Reason = "placementGroup"
	ServerLabels   Reason = "serverLabels"
)

// Reasons lists them all.
var Reasons = []Reason{
	ServerType, Location, Image, CloudInit, Firewalls, Network, Addresses, PlacementGroup, ServerLabels,
}

// Difference is one way in which a server differs from one that would be created today.
type Difference struct {
	Reason Reason
	Detail string
}

// Project is what drift needs beside the config.
type Project struct {
	// Image returns the image that a group's next server gets, by the freshest look-up.
	Image func(*resolve.Group) resolve.KnownImage
	// Firewalls are the project's. Without them, one that a server has and should not goes unnoticed.
	Firewalls firewall.Project
	// Addresses are the pool's Primary IPs, if it has any.
	Addresses address.Listing
}

type differences []Difference

func (ds *differences) addf(reason Reason, format string, args ...any) {
	*ds = append(*ds, Difference{reason, fmt.Sprintf(format, args...)})
}

// Of compares a server with its pool's choices. What cannot be known is no drift.
func Of(s instance.Server, choices []*resolve.Group, project Project) []Difference {
	if len(choices) == 0 {
		return nil
	}
	var ds differences
	g := ds.offer(s, choices)
	ds.image(s, project.Image(g))
	ds.userData(s, g.Pool)
	ds.firewalls(s, g, project.Firewalls)
	ds.network(s, g)
	ds.address("IPv4", s.PublicIPv4, g.Pool.PublicIPv4)
	ds.primaryIP(s, project.Addresses)
	ds.address("IPv6", s.PublicIPv6, g.Pool.PublicIPv6)
	ds.placement(s, g)
	for _, key := range slices.Sorted(maps.Keys(g.Pool.ServerLabels)) {
		got, ok := s.Labels[key]
		if !slices.Contains(config.ProviderLabels, key) && (!ok || got != g.Pool.ServerLabels[key]) {
			ds.addf(ServerLabels, "lacks label %s=%s", key, g.Pool.ServerLabels[key])
		}
	}
	return ds
}

// offer returns the choice that a server is, or else the first.
func (ds *differences) offer(s instance.Server, choices []*resolve.Group) *resolve.Group {
	if i := slices.IndexFunc(choices, func(g *resolve.Group) bool { return g.Offer == s.Offer }); i >= 0 {
		return choices[i]
	}
	first := choices[0]
	if s.Offer.ServerType != first.ServerType {
		ds.addf(ServerType, "type is %s, not %s", s.Offer.ServerType, first.ServerType)
	}
	if s.Offer.Location != first.Location {
		ds.addf(Location, "location is %s, not %s", s.Offer.Location, first.Location)
	}
	return first
}

// image trusts no look-up that is older than the server, as that may predate the server's own image.
func (ds *differences) image(s instance.Server, known resolve.KnownImage) {
	switch {
	case known.Image == nil || !known.At.After(s.Created) || s.Architecture != known.Image.Architecture:
	case s.Image == known.Image.ID, known.OnTrial && s.Image == known.Failed.ID:
	default:
		own := cmp.Or(resolve.ImageName(s.Image, s.ImageName), "one since deleted")
		ds.addf(Image, "image is %s, not %s", own, resolve.NameOf(known.Image))
	}
}

func (ds *differences) userData(s instance.Server, pool *config.Pool) {
	switch key := pool.UserDataKey(); {
	case !pool.UserDataDrifted(s.Labels):
	case key == config.UserDataVersionLabel:
		ds.addf(CloudInit, "cloudInitVersion is %s, not %s", s.Labels[key], pool.ServerLabels[key])
	default:
		ds.addf(CloudInit, "user data differs")
	}
}

func (ds *differences) network(s instance.Server, g *resolve.Group) {
	if s.Attached && len(s.Networks) == 0 {
		return // A new server's network is unknown until the next list.
	}
	if g.Network == nil {
		if len(s.Networks) > 0 {
			ds.addf(Network, "is in network %d, and the pool has none", s.Networks[0].ID)
		}
		return
	}
	switch i := slices.IndexFunc(s.Networks, func(n instance.Attachment) bool { return n.ID == g.Network.ID }); {
	case i < 0:
		ds.addf(Network, "is not in network %s", g.Network.Name)
	case g.Subnet.IsValid() && !g.Subnet.Contains(s.Networks[i].IP):
		ds.addf(Network, "address %s is outside the subnet %s", s.Networks[i].IP, g.Subnet)
	}
}

func (ds *differences) placement(s instance.Server, g *resolve.Group) {
	isOwn := func(p *hcloud.PlacementGroup) bool { return p.ID == s.PlacementGroup }
	switch {
	case slices.ContainsFunc(g.PlacementGroups, isOwn):
	case len(g.PlacementGroups) > 0:
		ds.addf(PlacementGroup, "is in none of the pool's placement groups")
	case s.PlacementGroup != 0:
		ds.addf(PlacementGroup, "is in placement group %d, and the pool has none", s.PlacementGroup)
	}
}

func (ds *differences) address(family string, has, wanted bool) {
	switch {
	case has && !wanted:
		ds.addf(Addresses, "has a public %s address", family)
	case wanted && !has:
		ds.addf(Addresses, "lacks a public %s address", family)
	}
}

// primaryIP trusts no listing that is older than the server, as that may predate its address.
func (ds *differences) primaryIP(s instance.Server, listing address.Listing) {
	if s.PublicIPv4 && listing.At.After(s.Created) && !listing.Has(s.PrimaryIP) {
		ds.addf(Addresses, "has no Primary IP that matches %s", listing.Selector)
	}
}
