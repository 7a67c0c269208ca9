package report

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
)

// ReadStatus reads the project from the API. It fails for a configuration that would not start.
func ReadStatus(ctx context.Context, source config.Source, transport http.RoundTripper) (*Status, error) {
	// UsesOurExpander leaves out the notices about the expander. Only validate gives those.
	resolver, loaded := resolve.Load(ctx, source, resolve.Options{Client: hetznerapi.Options{Transport: transport}, UsesOurExpander: true})
	if err := loaded.Problems.Err(false); err != nil {
		return nil, err
	}
	project, err := readProject(ctx, resolver, loaded.Resolved)
	if err != nil {
		return nil, err
	}
	status, found := View{World: project.world(), Budget: resolver.API.Budget}.Status(), project.outsiders()
	status.Problems, status.Unclaimed = append(status.Problems, loaded.Problems...), append(status.Unclaimed, found.unclaimed...)
	if len(source.Nodes) > 0 || len(loaded.Resolved.Pools) == 0 {
		status.UnknownPools = append(status.UnknownPools, found.others...)
	} else if len(found.others) > 0 { // The provider may well have their pools in its flags.
		status.Problems.Addf(config.Notice, "--nodes", "left out %s of pools that the config file does not define (%s); give the provider's --nodes flags to see them",
			count(len(found.others), "server"), config.Listed(each(found.others, func(s Server) string { return s.Pool })))
	}
	return status, nil
}

// project is one reading of the API.
type project struct {
	plan    *resolve.Config
	servers []*hcloud.Server
	drift   func(*config.Pool) drift.Project
}

func readProject(ctx context.Context, resolver *resolve.Resolver, current *resolve.Config) (project, error) {
	firewalls, err := resolver.API.Firewalls(ctx)
	if err != nil {
		return project{}, fmt.Errorf("list firewalls: %w", err)
	}
	index := drift.IndexFirewalls(firewalls)
	p := project{plan: current, drift: func(pool *config.Pool) drift.Project {
		return drift.Project{Image: resolver.KnownImage, Firewalls: index, Addresses: resolver.Addresses.Of(pool)}
	}}
	_, err = resolver.API.ListServers(ctx, config.PoolLabel, func(page []*hcloud.Server) bool {
		p.servers = append(p.servers, page...)
		return true
	})
	if err != nil {
		return project{}, fmt.Errorf("list servers: %w", err)
	}
	return p, nil
}

// world is what a provider would know if it started now.
func (p project) world() policy.World {
	return policy.World{State: fleet.Survey(p.plan, p.servers), Project: p.drift}
}

// claimed supposes that the servers without the cluster label are Nodes of this cluster, and so become members.
func (p project) claimed() project {
	p.servers = each(p.servers, func(s *hcloud.Server) *hcloud.Server {
		if config.OwnerOf(s.Labels, p.plan.ClusterName) != config.Unclaimed {
			return s
		}
		member := *s
		member.Labels = maps.Clone(s.Labels)
		member.Labels[config.ClusterLabel] = p.plan.ClusterName
		return &member
	})
	return p
}

// outsiders are the servers that no pool counts: others are of a pool that is not configured, and unclaimed ones lack the cluster label.
type outsiders struct{ others, unclaimed []Server }

func (p project) outsiders() (found outsiders) {
	for _, listed := range p.servers {
		s := instance.Summarize(listed, p.plan.ClusterName)
		server := describe(instance.Next(instance.Instance{}, instance.Discovered{Server: s}, time.Now()), p.plan)
		switch known := p.plan.Groups[s.Pool] != nil; {
		case s.Owner == config.Ours && !known:
			found.others = append(found.others, server)
		case s.Owner == config.Unclaimed && known:
			found.unclaimed = append(found.unclaimed, server)
		}
	}
	return found
}
