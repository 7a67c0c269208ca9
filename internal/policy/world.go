// Package policy is what the policies go by: the fleet's state, joined with the view of the cluster. Each package
// below it is one policy, a pure function from these values to wishes. Only the autoscaler drains and removes a
// node; the policies make it want to, or not.
package policy

import (
	"math"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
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
	Cluster    *kubeview.Snapshot
	DrainFlags kubeview.DrainFlags
	Project    func(*config.Pool) drift.Project
}

// Member is what the policies make of one server.
type Member struct {
	*instance.Instance
	// Seen is its Node in the view. It is nil unless the view is current, and has one.
	Seen   *kubeview.Node
	Health Health
	// HealthSince is when its health took the present value.
	HealthSince time.Time
	// Claims are those whose volumes would be lost with it.
	Claims []string
	// Choice is the one of its pool's choices that it was bought from, or nil.
	Choice *resolve.Group
	Drift  []drift.Difference
	// Replacement is its own, in which it is the old server.
	Replacement replacement.Replacement
	// outlivedDrain is set if its Node was emptied long ago and still has the taint, as after a deletion that failed.
	outlivedDrain bool
}

// longestEviction outlasts --max-graceful-termination-sec.
const longestEviction = 15 * time.Minute

// Members returns a pool's servers that boot or run, oldest row first.
func (w World) Members(pool fleet.Pool) []Member {
	specs, project := pool.Specs(), w.Project(pool.Pool)
	members := make([]Member, 0, len(pool.Instances))
	for i, in := range pool.Instances {
		if in.Phase != instance.Booting && in.Phase != instance.Running {
			continue
		}
		m := Member{Instance: &pool.Instances[i], Replacement: pool.Replacements[in.Server.ID]}
		m.Node, m.Seen = NodeOf(in, pool.Pool, w.Cluster)
		m.Claims = in.Claims(w.Cluster)
		m.outlivedDrain = m.Seen != nil && !m.Seen.DrainingSince.IsZero() &&
			w.Now.Sub(m.Seen.DrainingSince) > longestEviction && m.Seen.Empty()
		m.Health, m.HealthSince = w.healthOf(m, pool.Pool)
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
	return members
}

// FailedImages returns, for each architecture, the newest image that a pool avoids, with the one that it buys.
func (w World) FailedImages(pool fleet.Pool) (failed []resolve.KnownImage) {
	for _, spec := range pool.Specs() {
		known := w.Project(pool.Pool).Image(spec)
		isSame := func(other resolve.KnownImage) bool { return other.Failed.ID == known.Failed.ID }
		if known.Failed != nil && !slices.ContainsFunc(failed, isSame) {
			failed = append(failed, known)
		}
	}
	return failed
}

// AllMembers returns the members of each pool, by its name.
func (w World) AllMembers() map[string][]Member {
	members := make(map[string][]Member, len(w.Pools))
	for _, pool := range w.Pools {
		members[pool.Name] = w.Members(pool)
	}
	return members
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

// IsDraining reports whether the autoscaler is removing its Node.
func (m Member) IsDraining() bool { return m.Seen != nil && m.Seen.Draining && !m.outlivedDrain }

// HasDrifted reports whether the server differs in one of the given ways.
func (m Member) HasDrifted(reasons ...drift.Reason) bool {
	return slices.ContainsFunc(m.Drift, func(d drift.Difference) bool { return slices.Contains(reasons, d.Reason) })
}

// IsNew reports whether the server was bought for another that is still there.
func (m Member) IsNew() bool { return m.Role != instance.Member && m.Replacement.Phase.IsIdle() }

// ExtraCost returns how much more a month a server on a fallback costs than the first choice.
func (w World) ExtraCost(pool fleet.Pool, m Member) float64 {
	if !m.OnFallback() {
		return 0
	}
	first, err := w.Config.PriceOf(pool.Groups[0].Spec)
	if err != nil {
		return 0
	}
	return max(w.Monthly(m.Choice)-first.Monthly, 0)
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
