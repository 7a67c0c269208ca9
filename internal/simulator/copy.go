package simulator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
)

// Source is an API to copy from.
type Source interface {
	Pricing(context.Context) (schema.Pricing, error)
	RawList(ctx context.Context, kind string, filter url.Values) ([]json.RawMessage, error)
}

// copying reads lists until one fails.
type copying struct {
	Source
	err error
}

func readList[T any](ctx context.Context, from *copying, kind string, filter url.Values) []T {
	if from.err != nil {
		return nil
	}
	raw, err := from.RawList(ctx, kind, filter)
	items := make([]T, len(raw))
	for i := range raw {
		err = cmp.Or(err, json.Unmarshal(raw[i], &items[i]))
	}
	if err != nil {
		from.err = fmt.Errorf("read %s: %w", kind, err)
	}
	return items
}

// CopyProject fills a new Cloud with the catalogue and the project that an API
// shows, with their ids. It changes nothing if a request fails.
func (c *Cloud) CopyProject(ctx context.Context, source Source) error {
	prices, err := source.Pricing(ctx)
	if err != nil {
		return fmt.Errorf("read pricing: %w", err)
	}
	var (
		from      = &copying{Source: source}
		byID      = url.Values{"sort": {"id:asc"}} // In this order, what is created meanwhile shifts no page.
		allImages = url.Values{"sort": {"id:asc"}, "include_deprecated": {"true"}}

		locations       = readList[schema.Location](ctx, from, "locations", nil)
		types           = readList[schema.ServerType](ctx, from, "server_types", nil)
		images          = readList[schema.Image](ctx, from, "images", allImages)
		firewalls       = readList[schema.Firewall](ctx, from, "firewalls", byID)
		networks        = readList[schema.Network](ctx, from, "networks", nil)
		sshKeys         = readList[schema.SSHKey](ctx, from, "ssh_keys", byID)
		placementGroups = readList[schema.PlacementGroup](ctx, from, "placement_groups", byID)
		primaryIPs      = readList[schema.PrimaryIP](ctx, from, "primary_ips", byID)
		servers         = readList[schema.Server](ctx, from, "servers", byID)
	)
	if from.err != nil {
		return from.err
	}
	selectors, err := selectorsOf(firewalls)
	if err != nil {
		return err
	}

	defer c.enter()()
	c.prices, c.locations, c.types, c.images = prices, locations, types, images
	c.firewalls, c.firewallSelectors, c.networks, c.sshKeys, c.placementGroups = firewalls,
		selectors, networks, sshKeys, placementGroups
	c.copyPrimaryIPs(primaryIPs, servers)
	slices.SortFunc(servers, func(a, b schema.Server) int { return cmp.Compare(a.ID, b.ID) })
	for _, wire := range servers {
		if wire.Status != Deleting && c.server(wire.ID) == nil {
			c.servers = append(c.servers, c.copyServer(wire))
		}
		c.lastID = max(c.lastID, wire.ID)
	}
	c.lastID += 1 << 20 // Clear of the copied ids, should the source be another simulator.
	return nil
}

// copyPrimaryIPs takes the deletion of a server as finished, as the copy of the servers does.
func (c *Cloud) copyPrimaryIPs(all []schema.PrimaryIP, servers []schema.Server) {
	deleting := lo.SliceToMap(servers, func(s schema.Server) (int64, bool) { return s.ID, s.Status == Deleting })
	slices.SortFunc(all, func(a, b schema.PrimaryIP) int { return cmp.Compare(a.ID, b.ID) })
	for _, wire := range all {
		ip := &PrimaryIP{
			ID: wire.ID, Name: wire.Name, IP: wire.IP, Location: wire.Location.Name, Labels: wire.Labels,
			IPv6: wire.Type == "ipv6", Blocked: wire.Blocked, AutoDelete: wire.AutoDelete,
		}
		switch {
		case wire.AssigneeID == nil:
		case wire.AssigneeType != targetServer || !deleting[*wire.AssigneeID]:
			ip.Assignee, ip.AssigneeType = *wire.AssigneeID, wire.AssigneeType
		case ip.AutoDelete:
			continue
		}
		if findLocation(c.locations, ip.Location) == nil {
			c.locations = append(c.locations, wire.Location)
		}
		c.primaryIPs = append(c.primaryIPs, ip)
		c.lastID = max(c.lastID, ip.ID)
	}
}

func selectorsOf(firewalls []schema.Firewall) (map[int64][]labels.Selector, error) {
	selectors := map[int64][]labels.Selector{}
	for _, f := range firewalls {
		for _, target := range f.AppliedTo {
			if target.LabelSelector == nil {
				continue
			}
			selector, err := labels.Parse(target.LabelSelector.Selector)
			if err != nil {
				return nil, fmt.Errorf("the simulator cannot read the label selector %.100q of the firewall %d",
					target.LabelSelector.Selector, f.ID)
			}
			selectors[f.ID] = append(selectors[f.ID], selector)
		}
	}
	return selectors, nil
}

// settled is where a server's status is heading. No action is copied that would take it there.
var settled = map[string]string{Initializing: Running, Starting: Running, "stopping": Off}

func (c *Cloud) copyServer(wire schema.Server) *Server {
	s := &Server{
		ID: wire.ID, Name: wire.Name, Status: cmp.Or(settled[wire.Status], wire.Status), Created: wire.Created,
		Type: wire.ServerType.Name, Location: wire.Location.Name,
		Labels: wire.Labels, Protected: wire.Protection.Delete,
		IPv4: wire.PublicNet.IPv4.IP != "", IPv6: wire.PublicNet.IPv6.IP != "",
	}
	s.Ran = s.Status == Running
	if ip := c.primaryIP(wire.PublicNet.IPv4.ID); ip != nil {
		s.PrimaryIP = ip.ID
	}
	// A server outlives the listing of its type and its image.
	if c.typeOf(s) == nil {
		s.unlistedType = &wire.ServerType
	}
	if wire.Image != nil {
		s.Image = wire.Image.ID
		if c.image(s.Image) == nil {
			s.unlistedImage = wire.Image
		}
	}
	if findLocation(c.locations, s.Location) == nil {
		c.locations = append(c.locations, wire.Location)
	}
	if wire.PlacementGroup != nil {
		s.PlacementGroup = wire.PlacementGroup.ID
	}
	if len(wire.PrivateNet) > 0 {
		s.Network, s.moreNetworks = wire.PrivateNet[0].Network, wire.PrivateNet[1:]
		s.PrivateIP, _ = netip.ParseAddr(wire.PrivateNet[0].IP) // A malformed address takes no other's place.
	}
	// Only the firewall says whether it was given to the server or selects it.
	isServer := func(target schema.FirewallResource) bool { return target.Server != nil && target.Server.ID == s.ID }
	for _, f := range c.firewalls {
		if slices.ContainsFunc(f.AppliedTo, isServer) {
			s.Firewalls = append(s.Firewalls, f.ID)
		}
	}
	return s
}
