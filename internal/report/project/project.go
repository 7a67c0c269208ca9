// Package project reads the Hetzner project once, for a command that has no running provider to ask.
// A read-only token will do.
package project

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/firewall"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
)

// Reading is the project's servers and firewalls at one moment.
type Reading struct {
	config  *resolve.Config
	servers []instance.Server
	// cluster is empty if there is no name, and no server carries an identity.
	cluster config.Identity
	seen    Cluster
	// Notices say which cluster was read, or what was supposed without one.
	Notices config.Problems
	drift   func(*config.Pool) drift.Project
}

// Read lists the servers that have a pool's label, and the firewalls.
func Read(ctx context.Context, resolver *resolve.Resolver, current *resolve.Config, seen Cluster) (Reading, error) {
	firewalls, err := resolver.API.Firewalls(ctx)
	if err != nil {
		return Reading{}, fmt.Errorf("list firewalls: %w", err)
	}
	index := firewall.Index(firewalls)
	p := Reading{config: current, drift: func(pool *config.Pool) drift.Project {
		return drift.Project{Image: resolver.KnownImage, Firewalls: index, Addresses: resolver.Addresses.Of(pool)}
	}}
	if p.servers, err = Servers(ctx, resolver.API, config.PoolLabel); err != nil {
		return Reading{}, fmt.Errorf("list servers: %w", err)
	}
	p.see(seen)
	err = p.identify()
	return p, err
}

// Servers lists those that have a label.
func Servers(ctx context.Context, api *hetznerapi.Client, label string) (servers []instance.Server, err error) {
	_, err = api.ListServers(ctx, label, func(page []*hcloud.Server) bool {
		for _, s := range page {
			servers = append(servers, instance.Summarize(s))
		}
		return true
	})
	return servers, err
}

// identify settles which cluster is meant. Without a name, it never chooses among several.
func (p *Reading) identify() error {
	if p.cluster = cmp.Or(config.Identity(p.config.ClusterName), p.seen.Identity); p.cluster != "" {
		return nil
	}
	found := lo.Uniq(lo.FilterMap(p.servers, func(s instance.Server, _ int) (string, bool) {
		return string(s.Identity()), p.config.Groups[s.Pool] != nil && s.Identity() != ""
	}))
	switch len(found) {
	case 0:
	case 1:
		p.cluster = config.Identity(found[0])
		p.Notices.Addf(config.Notice, config.EnvClusterName,
			"is unset, so this is about %s, the only cluster that the pools' servers are labelled for", p.cluster)
	default:
		return fmt.Errorf("the pools' servers are those of %d clusters: %s; set %s to the one that you mean. "+
			"A cluster without a name is uid-<the UID of kube-system>",
			len(found), strings.Join(found, ", "), config.EnvClusterName)
	}
	return nil
}

// World counts the servers that carry the cluster's identity, or that are known to be its Nodes.
func (p Reading) World() policy.World { return p.world(false) }

// Adopted supposes that the servers without an identity are Nodes of the cluster, unless its Nodes are known.
func (p Reading) Adopted() policy.World { return p.world(!p.HasView()) }

func (p Reading) world(adopts bool) policy.World {
	isMember := func(s instance.Server) bool { return s.Identity() == p.cluster || adopts && s.Identity() == "" }
	state, view := fleet.Survey(p.config, p.cluster, p.servers, isMember, p.seen.View)
	return policy.World{State: state, Cluster: view, Drains: p.seen.Drains, ProjectOf: p.drift}
}
