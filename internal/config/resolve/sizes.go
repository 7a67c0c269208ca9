package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
)

// addSizes puts a pool's sizes between its own type and its fallbacks, smallest first.
func (b *builder) addSizes(ctx context.Context, pool *config.Pool) {
	own := b.Groups[pool.Name][0]
	sizes := lo.Map(pool.Sizes, func(size config.Choice, _ int) *Group {
		return b.group(ctx, pool, own.Resources, size, b.problems)
	})
	slices.SortStableFunc(sizes, func(a, b *Group) int { return cmp.Compare(a.Cores(), b.Cores()) })
	b.Groups[pool.Name] = slices.Insert(b.Groups[pool.Name], 1, sizes...)
	if len(sizes) > 0 && !b.UsesOurExpander {
		b.problems.Addf(config.Notice, "nodeConfigs."+pool.Name+".sizes",
			"the sizes act as fallbacks, and are bought only while %s cannot be; "+
				"use the provider's expander, with serve --expander-address or compiled in", own.ServerType)
	}
}

// checkWeights points out a listed choice that the max never admits, as it was probably meant to count servers.
func (b *builder) checkWeights(pool *config.Pool, groups []*Group) {
	room := capacity.RoomOf(capacity.Bounds{Min: pool.Min, Max: pool.Max}, nil)
	for _, g := range groups {
		if pool.Max > 0 && !g.Auto && g.Blocked == nil && room.For(g.Weight) == 0 {
			b.problems.Addf(config.Notice, g.Where, "%s is never bought: "+
				"in a pool with sizes it counts as %.3g %s toward the max of %d; raise the max to %.0f or more",
				g.ServerType, g.Weight, groups[0].ServerType, pool.Max, math.Ceil(g.Weight)+float64(max(pool.Min-1, 0)))
		}
	}
}

func (b *builder) checkOversized(pool *config.Pool, groups []*Group) {
	own := groups[0]
	hasLarger := slices.ContainsFunc(groups, func(g *Group) bool { return g.Cores() > own.Cores() })
	if slices.Contains(pool.Replace.When, config.ReplaceOversized) && own.Type != nil && !hasLarger {
		b.problems.Addf(config.Notice, "nodeConfigs."+pool.Name+".replace.when",
			"oversized never replaces a server of the pool's own type, and the pool buys nothing larger than %s; "+
				"make the smallest type its serverType, and list the others under sizes", own.ServerType)
	}
}

// size reports false for a size that can never suit its pool. Any other choice passes.
func (c *check) size(own *hcloud.ServerType) bool {
	if own == nil || c.Type == nil || !c.Larger {
		return true
	}
	why := sizeMistake(c.Type, own)
	if why == "" {
		return true
	}
	c.problems.Addf(config.Fatal, c.Where, "%s", why)
	c.Blocked = errors.Join(c.Blocked, config.Problem{Severity: config.Fatal, Where: c.Where, Message: why})
	return false
}

func sizeMistake(size, own *hcloud.ServerType) string {
	switch {
	case size.Architecture != own.Architecture:
		return fmt.Sprintf("%s is %s, and the pool's own %s is %s; "+
			"list types of one architecture, or move it to fallbacks",
			size.Name, kubernetesArch(size.Architecture), own.Name, kubernetesArch(own.Architecture))
	case size.Cores < own.Cores, size.Memory < own.Memory:
		return fmt.Sprintf("%s (%s) is smaller than the pool's own %s (%s); "+
			"list only larger types, or make it the pool's serverType",
			size.Name, describeType(size), own.Name, describeType(own))
	case size.Cores == own.Cores && size.Memory == own.Memory:
		return fmt.Sprintf("%s is no larger than the pool's own %s (%s); move it to fallbacks",
			size.Name, own.Name, describeType(own))
	}
	return ""
}

func describeType(t *hcloud.ServerType) string {
	return fmt.Sprintf("%d cores, %g GB", t.Cores, t.Memory)
}

// IsFallback reports whether the group only stands in for the pool's own type and its sizes.
func (g *Group) IsFallback() bool { return g.ID != g.Pool.Name && !g.Larger }

// Cores is 0 for an unknown type.
func (g *Group) Cores() int { return lo.FromPtr(g.Type).Cores }

// Size returns the cores of the pool's own type or of one of its sizes, and 0 for a fallback.
func (g *Group) Size() int {
	if g.IsFallback() {
		return 0
	}
	return g.Cores()
}

// Weight returns how much of a pool's max one server of a type takes. In a pool
// with sizes that goes by its cores, and is at least 1, so that max still bounds the servers.
func (c *Config) Weight(pool *config.Pool, serverType string) float64 {
	own, other := c.Type(pool.Choices[0].ServerType), c.Type(serverType)
	if len(pool.Sizes) == 0 || own == nil || other == nil {
		return 1
	}
	return max(1, float64(other.Cores)/float64(own.Cores))
}
