package hetznerapi

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
)

// ApplyFirewall sends one request that gives servers a firewall. The API refuses it whole if it refuses one of them.
func (c *Client) ApplyFirewall(ctx context.Context, firewall int64, servers []int64) ([]*hcloud.Action, error) {
	return send(ctx, c, background, func(ctx context.Context) ([]*hcloud.Action, *hcloud.Response, error) {
		return c.hcloud.Firewall.ApplyResources(ctx, &hcloud.Firewall{ID: firewall}, asResources(servers))
	})
}

// RemoveFirewall is the reverse of ApplyFirewall.
func (c *Client) RemoveFirewall(ctx context.Context, firewall int64, servers []int64) ([]*hcloud.Action, error) {
	return send(ctx, c, background, func(ctx context.Context) ([]*hcloud.Action, *hcloud.Response, error) {
		return c.hcloud.Firewall.RemoveResources(ctx, &hcloud.Firewall{ID: firewall}, asResources(servers))
	})
}

// ServersInFirewallActions returns the servers on which a firewall is being applied or removed. It reads
// one page, and says whether that was all: pages shift as actions end, so further ones could miss some.
func (c *Client) ServersInFirewallActions(ctx context.Context) (servers map[int64]bool, complete bool, err error) {
	running, err := read(ctx, c, background, func(ctx context.Context) ([]*hcloud.Action, *hcloud.Response, error) {
		actions, resp, err := c.hcloud.Firewall.Action.List(ctx, hcloud.ActionListOpts{
			ListOpts: hcloud.ListOpts{PerPage: largestPage}, Status: []hcloud.ActionStatus{hcloud.ActionStatusRunning},
		})
		complete = err == nil && nextPage(resp) == 0
		return actions, resp, err
	})
	servers = map[int64]bool{}
	for _, action := range running {
		for _, id := range ServersOf(action) {
			servers[id] = true
		}
	}
	return servers, complete, err
}

// ServersOf returns the ids of the servers that an action works on.
func ServersOf(action *hcloud.Action) []int64 {
	return lo.FilterMap(action.Resources, func(r *hcloud.ActionResource, _ int) (int64, bool) {
		return r.ID, r.Type == hcloud.ActionResourceTypeServer
	})
}

func asResources(servers []int64) []hcloud.FirewallResource {
	return lo.Map(servers, func(id int64, _ int) hcloud.FirewallResource {
		server := &hcloud.FirewallResourceServer{ID: id}
		return hcloud.FirewallResource{Type: hcloud.FirewallResourceTypeServer, Server: server}
	})
}
