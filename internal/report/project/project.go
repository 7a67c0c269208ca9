// Package project reads the Hetzner project once, for a command that has no running provider to ask.
// A read-only token will do.
package project

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// Reading is the project's servers and firewalls at one moment.
type Reading struct {
	config  *resolve.Config
	servers []*hcloud.Server
	drift   func(*config.Pool) drift.Project
}

// Read lists the servers that have a pool's label, and the firewalls.
func Read(ctx context.Context, resolver *resolve.Resolver, current *resolve.Config) (Reading, error) {
	firewalls, err := resolver.API.Firewalls(ctx)
	if err != nil {
		return Reading{}, fmt.Errorf("list firewalls: %w", err)
	}
	index := drift.IndexFirewalls(firewalls)
	p := Reading{config: current, drift: func(pool *config.Pool) drift.Project {
		return drift.Project{Image: resolver.KnownImage, Firewalls: index, Addresses: resolver.Addresses.Of(pool)}
	}}
	_, err = resolver.API.ListServers(ctx, config.PoolLabel, func(page []*hcloud.Server) bool {
		p.servers = append(p.servers, page...)
		return true
	})
	if err != nil {
		return Reading{}, fmt.Errorf("list servers: %w", err)
	}
	return p, nil
}

// World is what a provider would know if it started now.
func (p Reading) World() policy.World {
	return policy.World{State: fleet.Survey(p.config, p.servers), Project: p.drift}
}

// Claimed supposes that the servers without the cluster label are Nodes of this cluster, and so become members.
func (p Reading) Claimed() Reading {
	p.servers = wording.Each(p.servers, func(s *hcloud.Server) *hcloud.Server {
		if config.OwnerOf(s.Labels, p.config.ClusterName) != config.Unclaimed {
			return s
		}
		member := *s
		member.Labels = maps.Clone(s.Labels)
		member.Labels[config.ClusterLabel] = p.config.ClusterName
		return &member
	})
	return p
}

// Outsiders are the servers that no pool counts.
type Outsiders struct {
	// Others are of a pool that is not configured.
	Others []instance.Instance
	// Unclaimed lack the cluster label.
	Unclaimed []instance.Instance
}

// Outsiders sorts out the servers that World leaves out.
func (p Reading) Outsiders() (found Outsiders) {
	for _, listed := range p.servers {
		s := instance.Summarize(listed, p.config.ClusterName)
		server := instance.Next(instance.Instance{}, instance.Discovered{Server: s}, time.Now())
		switch known := p.config.Groups[s.Pool] != nil; {
		case s.Owner == config.Ours && !known:
			found.Others = append(found.Others, server)
		case s.Owner == config.Unclaimed && known:
			found.Unclaimed = append(found.Unclaimed, server)
		}
	}
	return found
}
