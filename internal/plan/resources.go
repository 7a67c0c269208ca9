package plan

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hcloudapi"
)

// resolveResources returns the Resources of each pool. It lists each kind at
// most once, and not at all if no pool names one.
func resolveResources(ctx context.Context, api *hcloudapi.Client, pools []*config.Pool, problems *config.Problems) ([]Resources, error) {
	firewalls := &directory[hcloud.Firewall]{kind: "firewall", list: api.Firewalls,
		identify: func(f *hcloud.Firewall) (int64, string) { return f.ID, f.Name }}
	networks := &directory[hcloud.Network]{kind: "network", list: api.Networks,
		identify: func(n *hcloud.Network) (int64, string) { return n.ID, n.Name }}
	sshKeys := &directory[hcloud.SSHKey]{kind: "SSH key", list: api.SSHKeys,
		identify: func(k *hcloud.SSHKey) (int64, string) { return k.ID, k.Name }}
	placementGroups := &directory[hcloud.PlacementGroup]{kind: "placement group", list: api.PlacementGroups,
		identify: func(g *hcloud.PlacementGroup) (int64, string) { return g.ID, g.Name }}

	all := make([]Resources, len(pools))
	for i, pool := range pools {
		res := &all[i]
		found, err := firewalls.find(ctx, problems, pool.Firewalls...)
		if err != nil {
			return nil, err
		}
		for _, firewall := range found {
			res.Firewalls = append(res.Firewalls, &hcloud.ServerCreateFirewall{Firewall: hcloud.Firewall{ID: firewall.ID, Name: firewall.Name}})
		}
		if res.SSHKeys, err = sshKeys.find(ctx, problems, pool.SSHKeys...); err != nil {
			return nil, err
		}
		if res.PlacementGroups, err = placementGroups.find(ctx, problems, pool.PlacementGroups...); err != nil {
			return nil, err
		}
		network, err := networks.find(ctx, problems, pool.Network)
		if err != nil {
			return nil, err
		}
		if len(network) > 0 {
			res.Network = network[0]
		}
		res.resolveSubnet(pool, problems)
	}
	assignSeats(pools, all, problems)
	return all, nil
}

func (res *Resources) resolveSubnet(pool *config.Pool, problems *config.Problems) {
	subnet := pool.Subnet
	if !subnet.Range.IsValid() {
		return
	}
	if res.Network == nil {
		if pool.Network.Optional {
			problems.Addf(config.Warning, subnet.Where, "%s is ignored without a network; correct %s", subnet.Range, pool.Network.Where)
		}
		return
	}
	var ranges []string
	for _, s := range res.Network.Subnets {
		ranges = append(ranges, s.IPRange.String())
	}
	if !slices.Contains(ranges, subnet.Range.String()) {
		problems.Addf(config.Fatal, subnet.Where, "pool %q: network %q has no subnet %s; it has %s",
			pool.Name, res.Network.Name, subnet.Range, config.Listed(ranges))
		return
	}
	res.Subnet = subnet.Range
}

// directory finds the project's resources of one kind by id or name.
type directory[T any] struct {
	kind     string
	list     func(context.Context) ([]*T, error)
	identify func(*T) (id int64, name string)

	byRef map[string]*T
	names []string
}

func (d *directory[T]) load(ctx context.Context) error {
	items, err := d.list(ctx)
	if err != nil {
		return err
	}
	d.byRef = map[string]*T{}
	for _, item := range items {
		_, name := d.identify(item)
		d.byRef[name], d.names = item, append(d.names, name)
	}
	for _, item := range items { // An id wins over a name that looks like one.
		id, _ := d.identify(item)
		d.byRef[strconv.FormatInt(id, 10)] = item
	}
	return nil
}

// find returns the resources that refs name, each once, and reports the refs that name none.
func (d *directory[T]) find(ctx context.Context, problems *config.Problems, refs ...config.Ref) ([]*T, error) {
	var found []*T
	for _, ref := range refs {
		if ref.Value == "" {
			continue
		}
		if d.byRef == nil {
			if err := d.load(ctx); err != nil {
				return nil, fmt.Errorf("look up %s %q for %s: %w", d.kind, ref.Value, ref.Where, err)
			}
		}
		switch item := d.byRef[ref.Value]; {
		case item == nil && ref.Optional:
			problems.Addf(config.Warning, ref.Where, "no %s %q, so servers are created without it; the project has %s", d.kind, ref.Value, config.Listed(d.names))
		case item == nil:
			problems.Addf(config.Fatal, ref.Where, "no %s %q; the project has %s", d.kind, ref.Value, config.Listed(d.names))
		case !slices.Contains(found, item):
			found = append(found, item)
		}
	}
	return found, nil
}
