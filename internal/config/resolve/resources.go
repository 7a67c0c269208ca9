package resolve

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// named remembers what each name or id in the configuration resolved to.
type named struct {
	firewalls       map[string]*hcloud.Firewall
	networks        map[string]*hcloud.Network
	sshKeys         map[string]*hcloud.SSHKey
	placementGroups map[string]*hcloud.PlacementGroup
	subnets         map[netip.Prefix]bool
	// ids are those of all the above, each with its kind.
	ids []string
}

// search is what the directories of all kinds share.
type search struct {
	problems *config.Problems
	ids      []string
	// err is the first list that failed. No other is sent after it.
	err error
}

// resolveResources returns the Resources of each pool, and updates known. It
// lists each kind at most once, and not at all if no pool names one.
func resolveResources(
	ctx context.Context, api *hetznerapi.Client, pools []*config.Pool, known *named, problems *config.Problems,
) ([]Resources, error) {
	s := &search{problems: problems}
	firewalls := newDirectory(s, "firewall", api.Firewalls, &known.firewalls,
		func(f *hcloud.Firewall) (int64, string) { return f.ID, f.Name })
	networks := newDirectory(s, "network", api.Networks, &known.networks,
		func(n *hcloud.Network) (int64, string) { return n.ID, n.Name })
	sshKeys := newDirectory(s, "SSH key", api.SSHKeys, &known.sshKeys,
		func(k *hcloud.SSHKey) (int64, string) { return k.ID, k.Name })
	placementGroups := newDirectory(s, "placement group", api.PlacementGroups, &known.placementGroups,
		func(g *hcloud.PlacementGroup) (int64, string) { return g.ID, g.Name })

	subnetsBefore := known.subnets
	known.subnets = map[netip.Prefix]bool{}

	all := make([]Resources, len(pools))
	for i, pool := range pools {
		res := &all[i]
		for _, firewall := range firewalls.find(ctx, &res.lost, pool.Firewalls...) {
			bare := hcloud.Firewall{ID: firewall.ID, Name: firewall.Name}
			res.Firewalls = append(res.Firewalls, &hcloud.ServerCreateFirewall{Firewall: bare})
		}
		res.SSHKeys = sshKeys.find(ctx, &res.lost, pool.SSHKeys...)
		res.PlacementGroups = placementGroups.find(ctx, &res.lost, pool.PlacementGroups...)
		res.Network = cmp.Or(networks.find(ctx, &res.lost, pool.Network)...)
		if s.err != nil {
			return nil, s.err
		}
		res.resolveSubnet(pool, subnetsBefore[pool.Subnet.Range], problems)
		known.subnets[res.Subnet] = true
	}
	known.ids = s.ids
	assignReservations(pools, all, problems)
	return all, nil
}

func (res *Resources) resolveSubnet(pool *config.Pool, hadSubnet bool, problems *config.Problems) {
	subnet := pool.Subnet
	if !subnet.Range.IsValid() || res.Network == nil {
		return
	}
	res.Subnet = subnet.Range
	ranges, wanted := serverRanges(res.Network), subnet.Range.String()
	isWanted := func(s hcloud.NetworkSubnet) bool { return s.IPRange.String() == wanted }
	switch {
	case slices.Contains(ranges, wanted):
	case hadSubnet && !slices.ContainsFunc(res.Network.Subnets, isWanted):
		res.lost.Addf(config.CannotGrow, subnet.Where, "network %q no longer has the subnet %s; add it again",
			res.Network.Name, wanted)
	case slices.ContainsFunc(res.Network.Subnets, isWanted):
		res.lost.Addf(config.CannotGrow, subnet.Where,
			"%s is a vSwitch subnet, which holds no cloud servers; network %q has %s for them",
			wanted, res.Network.Name, config.Listed(ranges))
	default:
		res.Subnet = netip.Prefix{}
		problems.Addf(config.Fatal, subnet.Where, "pool %q: network %q has no subnet %s; it has %s",
			pool.Name, res.Network.Name, subnet.Range, config.Listed(ranges))
	}
}

func holdsServers(s hcloud.NetworkSubnet) bool { return s.Type != hcloud.NetworkSubnetTypeVSwitch }

func serverRanges(network *hcloud.Network) []string {
	return lo.FilterMap(network.Subnets, func(s hcloud.NetworkSubnet, _ int) (string, bool) {
		return s.IPRange.String(), holdsServers(s)
	})
}

// directory finds the project's resources of one kind by id or name.
type directory[T any] struct {
	*search
	kind     string
	list     func(context.Context) ([]*T, error)
	identify func(*T) (id int64, name string)

	// before and now are what refs resolved to in the previous config and in this one.
	before, now map[string]*T

	// byID and byName are nil until the first ref needs them.
	byID, byName map[string]*T
}

func newDirectory[T any](
	s *search, kind string, list func(context.Context) ([]*T, error), known *map[string]*T,
	identify func(*T) (int64, string),
) *directory[T] {
	d := &directory[T]{search: s, kind: kind, list: list, identify: identify, before: *known, now: map[string]*T{}}
	*known = d.now
	return d
}

func (d *directory[T]) load(ctx context.Context, ref config.Ref) {
	items, err := d.list(ctx)
	if err != nil {
		d.err = fmt.Errorf("look up %s %q for %s: %w", d.kind, ref.Value, ref.Where, err)
	}
	d.byID, d.byName = map[string]*T{}, map[string]*T{}
	for _, item := range items {
		id, name := d.identify(item)
		d.byID[strconv.FormatInt(id, 10)], d.byName[name] = item, item
	}
}

// find returns the resources that refs name, each once, and reports the refs that name none.
func (d *directory[T]) find(ctx context.Context, lost *config.Problems, refs ...config.Ref) (found []*T) {
	for _, ref := range refs {
		if ref.Value != "" && d.byID == nil && d.err == nil {
			d.load(ctx, ref)
		}
		if ref.Value == "" || d.err != nil {
			continue
		}
		listed := cmp.Or(d.byID[ref.Value], d.byName[ref.Value]) // An id wins over a name that looks like one.
		item := cmp.Or(listed, d.before[ref.Value])
		if item != listed {
			lost.Addf(config.CannotGrow, ref.Where,
				"%s %q has been deleted; make it again, or take it out of the configuration", d.kind, ref.Value)
		}
		d.now[ref.Value] = item
		switch {
		case item == nil:
			d.problems.Addf(config.Fatal, ref.Where, "no %s %q; the project has %s; correct or unset it",
				d.kind, ref.Value, config.Listed(lo.Keys(d.byName)))
		case !slices.Contains(found, item):
			id, _ := d.identify(item)
			found, d.ids = append(found, item), append(d.ids, fmt.Sprint(d.kind, " ", id))
		}
	}
	return found
}
