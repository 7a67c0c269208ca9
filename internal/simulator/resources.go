package simulator

import (
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/samber/lo"
)

// The provider never sends these requests. They let the contract suite furnish an empty project, and clear it again.

var errInUse = refuse(http.StatusUnprocessableEntity, "resource_in_use", "a server still uses the resource")

func (c *Cloud) createFirewall(_ *http.Request, req schema.FirewallCreateRequest) (object, *apiError) {
	firewall := schema.Firewall{ID: c.nextID(), Name: req.Name, Labels: lo.FromPtr(req.Labels)}
	c.firewalls = append(c.firewalls, firewall)
	return object{"firewall": filled(firewall), "actions": filled([]schema.Action{})}, nil
}

func (c *Cloud) createNetwork(_ *http.Request, req schema.NetworkCreateRequest) (object, *apiError) {
	network := schema.Network{
		ID: c.nextID(), Name: req.Name, IPRange: req.IPRange, Subnets: req.Subnets, Labels: lo.FromPtr(req.Labels),
	}
	c.networks = append(c.networks, network)
	return object{"network": filled(network)}, nil
}

func (c *Cloud) createPrimaryIP(_ *http.Request, req schema.PrimaryIPCreateRequest) (object, *apiError) {
	if findLocation(c.locations, req.Location) == nil {
		return nil, invalid("location", "the simulator has no such location")
	}
	ip := c.addPrimaryIP(PrimaryIP{
		Name: req.Name, Location: req.Location, Labels: lo.FromPtr(req.Labels),
		IPv6: req.Type == "ipv6", AutoDelete: lo.FromPtr(req.AutoDelete),
	})
	return object{"primary_ip": filled(c.wirePrimaryIP(ip))}, nil
}

func (c *Cloud) deleteFirewall(r *http.Request) (object, *apiError) {
	id := pathID(r)
	inUse := len(c.serverIDs(func(s *Server) bool { return slices.Contains(c.firewallsOf(s), id) })) > 0
	return deleteUnused(&c.firewalls, inUse, func(f schema.Firewall) bool { return f.ID == id })
}

func (c *Cloud) deleteNetwork(r *http.Request) (object, *apiError) {
	id := pathID(r)
	inUse := len(c.serverIDs(func(s *Server) bool { return s.Network == id })) > 0
	return deleteUnused(&c.networks, inUse, func(n schema.Network) bool { return n.ID == id })
}

func (c *Cloud) deletePrimaryIP(r *http.Request) (object, *apiError) {
	ip := c.primaryIP(pathID(r))
	inUse := ip != nil && ip.Assignee != 0
	return deleteUnused(&c.primaryIPs, inUse, func(other *PrimaryIP) bool { return other == ip })
}

func deleteUnused[T any](items *[]T, inUse bool, match func(T) bool) (object, *apiError) {
	switch {
	case !slices.ContainsFunc(*items, match):
		return nil, notFound("resource")
	case inUse:
		return nil, errInUse
	}
	*items = slices.DeleteFunc(*items, match)
	return object{}, nil
}

// listNone serves a kind of resource that a simulated project never has.
func listNone(key string) handler {
	return func(r *http.Request) (object, *apiError) { return list(r, key, []listed{}, same, same) }
}
