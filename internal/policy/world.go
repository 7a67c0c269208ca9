// Package policy is what the policies go by: the fleet's state, joined with the view of the cluster. Each package
// below it is one policy, a pure function from these values to wishes. Only the autoscaler drains and removes a
// node; the policies make it want to, or not.
package policy

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
)

// World is all that the policies go by.
type World struct {
	fleet.State
	// Cluster is nil without a view.
	Cluster   *kubeview.Snapshot
	Drains    contract.Drains
	ProjectOf func(*config.Pool) drift.Project
}

// Pool is one pool of a World, with its members.
type Pool struct {
	*World
	fleet.Pool
	// Project gives the images that the pool buys, which are not the newest if those have failed.
	Project drift.Project
	// JoinTime is how long a server has to become a Ready Node.
	JoinTime time.Duration
	// Members are the servers that boot or run, oldest row first.
	Members []Member
}

// Member is what the policies make of one server.
type Member struct {
	*instance.Instance
	// Seen is its Node in the view. It is nil unless the view is current, and has one.
	Seen   *kubeview.Node
	Health Health
	// HealthSince is when its health took the present value, and JoinBy when it must be a Ready Node.
	HealthSince, JoinBy time.Time
	// Claims are those whose volumes would be lost with it.
	Claims []string
	// Choice is the one of its pool's choices that it was bought from, or nil.
	Choice *resolve.Group
	Drift  []drift.Difference
	// Replacement is its own, in which it is the old server.
	Replacement replacement.Replacement
	// Draining is set while the autoscaler removes its Node.
	Draining bool
}

// longestEviction outlasts --max-graceful-termination-sec.
const longestEviction = 15 * time.Minute

// PoolsOf returns all pools with their members.
func PoolsOf(w World) []*Pool {
	return lo.Map(w.Pools, func(pool fleet.Pool, _ int) *Pool { return PoolOf(w, pool) })
}

// PoolOf returns one pool with its members.
func PoolOf(w World, pool fleet.Pool) *Pool {
	specs, project, joinTime := pool.Specs(), w.ProjectOf(pool.Pool), w.Timings.JoinTime(pool.Pool)
	newest := project.Image
	project.Image = func(g *resolve.Group) resolve.KnownImage { return newest(g).Avoiding(w.Images, pool.Name) }
	members := make([]Member, 0, len(pool.Instances))
	for i, in := range pool.Instances {
		if in.Phase != instance.Booting && in.Phase != instance.Running {
			continue
		}
		m := Member{Instance: &pool.Instances[i], Replacement: pool.Replacements[in.Server.ID]}
		m.Node, m.Seen = NodeOf(in, pool.Pool, w.Cluster)
		m.Claims, m.JoinBy = in.Claims(w.Cluster), in.Server.Created.Add(joinTime)
		m.Draining = m.Seen != nil && m.Seen.Draining && !hasOutlivedDrain(m.Seen, w.Now)
		m.Health, m.HealthSince = w.healthOf(m)
		if i := slices.IndexFunc(specs, func(g *resolve.Group) bool { return g.Offer == in.Server.Offer }); i >= 0 {
			m.Choice = specs[i]
		}
		if in.Phase == instance.Running {
			m.Drift = drift.Of(in.Server, specs, project)
		}
		if last := len(members) - 1; last >= 0 && slices.Equal(m.Drift, members[last].Drift) {
			m.Drift = members[last].Drift // In a roll-out, thousands differ in the same way.
		}
		members = append(members, m)
	}
	return &Pool{&w, pool, project, joinTime, members}
}

// hasOutlivedDrain reports whether a Node was emptied long ago and still has the taint, as after a failed deletion.
func hasOutlivedDrain(node *kubeview.Node, now time.Time) bool {
	return !node.DrainingSince.IsZero() && now.Sub(node.DrainingSince) > longestEviction && node.Empty()
}

// Member returns an instance that boots or runs, or else nil.
func (p *Pool) Member(key instance.Key) *Member {
	if i, found := sort.Find(len(p.Members), func(i int) int { return cmp.Compare(key, p.Members[i].Key) }); found {
		return &p.Members[i]
	}
	return nil
}

// Having returns the members that match.
func (p *Pool) Having(matches func(Member) bool) (members []Member) {
	for _, m := range p.Members {
		if matches(m) {
			members = append(members, m)
		}
	}
	return members
}

// Group returns the node group of one of the pool's instances.
func (p *Pool) Group(id string) fleet.Group {
	return p.Groups[slices.IndexFunc(p.Groups, func(g fleet.Group) bool { return g.Spec.ID == id })]
}

// Options returns the autoscaler's options, with the pool's own on top.
func (p *Pool) Options() contract.Options { return p.Timings.Defaults.With(p.Pool.Pool) }

// FailedImages returns, for each architecture, the newest image that the pool avoids, with the one that it buys.
func (p *Pool) FailedImages() []resolve.KnownImage {
	failed := lo.FilterMap(p.Specs(), func(spec *resolve.Group, _ int) (resolve.KnownImage, bool) {
		known := p.Project.Image(spec)
		return known, known.Failed != nil
	})
	return lo.UniqBy(failed, func(known resolve.KnownImage) int64 { return known.Failed.ID })
}

// NodeOf adds what the view knows to what the autoscaler has shown.
func NodeOf(in instance.Instance, pool *config.Pool, view *kubeview.Snapshot) (instance.Node, *kubeview.Node) {
	seen := view.Node(in.Server.ID)
	if seen == nil || !view.Current() {
		return in.Node, nil
	}
	return in.Node.Seen(seen, pool), seen
}

// OnFallback reports whether the server only stands in for one of its pool's own type.
func (m Member) OnFallback() bool { return m.Choice != nil && m.Choice.IsFallback() }

// HasDrifted reports whether the server differs in one of the given ways.
func (m Member) HasDrifted(reasons ...drift.Reason) bool {
	return slices.ContainsFunc(m.Drift, func(d drift.Difference) bool { return slices.Contains(reasons, d.Reason) })
}

// IsNew reports whether the server was bought for another that is still there.
func (m Member) IsNew() bool { return m.Role != instance.Member && m.Replacement.Phase.IsIdle() }

// FallbackCost returns how much more a month the servers on fallbacks cost than the first choice would.
func (p *Pool) FallbackCost() (extra float64) {
	first, err := p.Config.PriceOf(p.Groups[0].Spec)
	for _, m := range p.Members {
		if m.OnFallback() && err == nil {
			extra += max(p.Monthly(m.Choice)-first.Monthly, 0)
		}
	}
	return extra
}

// Monthly returns the price of a new server of a group, or zero if it has none.
func (w World) Monthly(spec *resolve.Group) float64 {
	price, _ := w.Config.PriceOf(spec)
	return price.Monthly
}

// RoundingSlack keeps equal prices and weights equal.
const RoundingSlack = 1e-6

// RoundUp returns how many whole places of a pool's max a weight takes.
func RoundUp(weight float64) int { return int(math.Ceil(weight - RoundingSlack)) }

// FormatTime is how a policy tells when a wait ends.
func FormatTime(t time.Time) string { return t.UTC().Format("Mon 2 Jan 15:04 UTC") }
