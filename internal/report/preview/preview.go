// Package preview is the result of the plan command. It only reads, so a read-only token will do.
package preview

import (
	"context"
	"net/http"
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/project"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/validate"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// Changes is what a configuration would do to the servers that run now. It is the result of the plan command.
type Changes struct {
	validate.Verdict
	// Changed is set if a server would be touched, or would not be as the configuration says.
	Changed bool `json:"changed"`
	// SawNodes is set if the cluster was read.
	SawNodes bool `json:"sawNodes"`
	// Pools is empty if the provider would not start, or the project could not be read.
	Pools []PoolChanges `json:"pools"`
	// WithoutPool are servers whose pool the configuration lacks. The provider's own go as they become unneeded.
	WithoutPool []status.Server `json:"withoutPool"`
	// Currency is empty, and the costs are zero, if prices cannot be read.
	Currency string `json:"currency,omitempty"`
	// MonthlyCost includes the servers without a pool, which no ceiling counts.
	MonthlyCost CostChange `json:"monthlyCost"`
}

// PoolChanges is what would happen to one pool.
type PoolChanges struct {
	Name    string `json:"name"`
	Servers int    `json:"servers"`
	Min     int    `json:"min"`
	Max     int    `json:"max"`

	Replaced []Replaced `json:"replaced"`
	Staying  []Staying  `json:"staying"`
	// Firewalls are the changes of firewallSync. FirewallProblems say what it could not do.
	Firewalls        []FirewallChange `json:"firewalls"`
	FirewallProblems []string         `json:"firewallObstacles,omitempty"`

	// AboveMax is by how much the pool would pass its max. Nothing is deleted for that.
	AboveMax int `json:"aboveMax"`
	// BelowMin is how many servers the pool lacks, and Unaffordable how many of those a ceiling would refuse.
	BelowMin     int        `json:"belowMin"`
	Unaffordable int        `json:"unaffordable"`
	MonthlyCost  CostChange `json:"monthlyCost"`
}

// Replaced is a server that would get a replacement.
type Replaced struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// ServerType and Location are those of the replacement, if it is in stock.
	ServerType string `json:"serverType"`
	Location   string `json:"location"`
	// LosesOlderPrice is set for a server from before Hetzner's last rise in prices.
	LosesOlderPrice bool `json:"losesOlderPrice"`
}

// Staying is a server that would stay, although it differs from a new one or its pool wants it replaced.
type Staying struct {
	Name  string   `json:"name"`
	Drift []string `json:"drift"`
	// Reason is set if its pool wants it replaced. WhyNot then says why it is not.
	Reason string `json:"reason,omitempty"`
	WhyNot string `json:"obstacle,omitempty"`
}

// FirewallChange is one firewall, added to or removed from servers.
type FirewallChange struct {
	Firewall string   `json:"firewall"`
	Remove   bool     `json:"remove"`
	Servers  []string `json:"servers"`
}

// CostChange is net, for a month, and at today's prices.
type CostChange struct {
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	// Ceiling is maxMonthlyCost. AboveCeiling is by how much it would be passed; nothing is deleted for that.
	Ceiling      float64 `json:"ceiling,omitempty"`
	AboveCeiling float64 `json:"aboveCeiling,omitempty"`
}

// Read checks a configuration as validate does, and compares the project with it.
func Read(
	ctx context.Context, source config.Source, transport http.RoundTripper, withExpander bool, seen project.Cluster,
) *Changes {
	resolver, loaded := resolve.Load(ctx, source, resolve.Options{
		Client: hetznerapi.Options{Transport: transport}, UsesOurExpander: withExpander,
	})
	changes := &Changes{
		Verdict: validate.Of(resolver, loaded).Verdict, Pools: []PoolChanges{}, WithoutPool: []status.Server{},
	}
	if loaded.Err() != nil {
		return changes
	}
	reading, err := project.Read(ctx, resolver, loaded.Resolved, seen)
	if err != nil {
		changes.AddAPIError(err)
		return changes
	}
	world := reading.Adopted()
	changes.SawNodes = reading.HasView()
	changes.compare(world)
	changes.Problems = append(changes.Problems, reading.Notices...)
	var unlabelled, others []string
	for _, s := range reading.World().Strangers {
		if s.Identity() == "" && !reading.HasView() {
			unlabelled = append(unlabelled, s.Name)
		} else if !s.IsNamedForOtherThan(world.Identity) {
			others = append(others, s.Name)
		}
	}
	const rule = "the provider takes over only those that are Nodes of its cluster"
	if len(unlabelled) > 0 {
		changes.Problems.Addf(config.Notice, config.EnvClusterName, "counted %s without the %s label; %s",
			wording.Counted(unlabelled), config.ClusterLabel, rule)
	}
	if len(others) > 0 {
		changes.Problems.Addf(config.Notice, config.EnvClusterName,
			"left out %s whose %s label is not this cluster's; %s",
			wording.Counted(others), config.ClusterLabel, rule)
	}
	return changes
}

func (p PoolChanges) changed() bool {
	return len(p.Replaced)+len(p.Staying)+len(p.Firewalls)+p.AboveMax+p.Unaffordable > 0 ||
		p.MonthlyCost.AboveCeiling > 0
}

func (c *Changes) changed() bool {
	return len(c.WithoutPool) > 0 || c.MonthlyCost.AboveCeiling > 0 || slices.ContainsFunc(c.Pools, PoolChanges.changed)
}
