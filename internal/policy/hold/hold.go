// Package hold decides which nodes are kept from scale-down, and which options the autoscaler gets for a group.
package hold

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// deadNodeCycle is how often a node that may be dead is left unheld for long enough to be removed.
const deadNodeCycle = 3 * time.Hour

// Reason is why a node is kept from scale-down, and a metric label. It is empty for a node that is not.
type Reason string

// The reasons.
const (
	// ForVolume is a Node with a volume that would be lost with it.
	ForVolume Reason = "volume"
	// ForStaleView is any Node while it is not known what would be lost with it.
	ForStaleView   Reason = "stale_view"
	ForPaidHour    Reason = "paid_hour"
	ForReplacement Reason = "replacement"
	ForOptions     Reason = "options"
)

// Reasons lists them all.
var Reasons = []Reason{ForVolume, ForStaleView, ForPaidHour, ForReplacement, ForOptions}

// Rules hold what one node's hold needs to know of all the others. The zero value knows of none.
type Rules struct {
	hourEnds hourEnds
	// replacing is set while any pool has a replacement under way.
	replacing bool
}

// NeedsRules reports whether a pool's holds depend on other nodes.
func NeedsRules(pool *config.Pool) bool { return pool.ScaleDown.KeepPaidHour || pool.Replace.Enabled() }

// RulesFor returns the rules for a loop.
func RulesFor(state fleet.State) *Rules {
	r := &Rules{}
	for _, pool := range state.Pools {
		for _, record := range pool.Replacements {
			r.replacing = r.replacing || record.Phase.UnderWay() && record.Phase.HasServers()
		}
		for _, in := range pool.Instances {
			if pool.ScaleDown.KeepPaidHour && in.Phase == instance.Running {
				r.hourEnds.add(in.Server.Created)
			}
		}
	}
	return r
}

// AgainstLoss says whether removing a server could lose data. Without a view that cannot be asked.
func AgainstLoss(in instance.Instance, view *kubeview.Snapshot) Reason {
	givenUp := in.Node.ReplaceRequested
	if node := view.Node(in.Server.ID); node != nil {
		givenUp = node.ReplaceRequested
	}
	if len(in.Claims(view)) > 0 && !givenUp {
		return ForVolume
	}
	// Only of a server that this process has ordered is it known that it never had a Node.
	mayHaveRun := in.HasJoined() || in.Phase == instance.Running && in.Order.Placed.IsZero()
	if _, stale := view.Stale(); stale && mayHaveRun {
		return ForStaleView
	}
	return ""
}

// Of says whether a member's Node is to be kept from scale-down just now. view may be nil.
func (r *Rules) Of(
	in instance.Instance, g fleet.Group, view *kubeview.Snapshot, t contract.Timings, now time.Time,
) Reason {
	if in.Phase != instance.Running {
		return ""
	}
	if reason := AgainstLoss(in, view); reason != "" || g.Retiring || !in.HasJoined() {
		return reason
	}
	pool, age := g.Spec.Pool, now.Sub(in.Server.Created)
	node, seen := policy.NodeOf(in, pool, view)
	inEffect, _ := OptionsFor(g, t, now)
	switch {
	case in.Role != instance.Member:
		return ForReplacement // A new server is empty, so it would go before the old one.
	case mayBeDead(age, node.Readiness, inEffect, t):
		return ""
	case r.replacing && in.Replaces() != 0 && age < t.DrainTime:
		return ForReplacement // Its old Node's pods may have gone to another new Node, whose replacement needs it now.
	case pool.ScaleDown.KeepPaidHour && mayBeIdle(seen) &&
		isPaidFor(age, r.hourEnds.queueTime(in.Server.Created, t), inEffect, t):
		return ForPaidHour
	case t.Defaults.With(pool).KeepLonger(inEffect):
		return ForOptions
	}
	return ""
}

// OfMember is Of for a member of a pool.
func (r *Rules) OfMember(p *policy.Pool, m policy.Member) Reason {
	return r.Of(*m.Instance, p.Group(m.Group), p.Cluster, p.Timings, p.Now)
}

// mayBeDead leaves a node of unknown health unheld for part of each cycle. Every
// hold restarts the autoscaler's timers, and a dead Node needs an unbroken unready time.
// With twice that, even one that dies just too late for one cycle goes within the next.
func mayBeDead(age time.Duration, readiness instance.Readiness, inEffect contract.Options, t contract.Timings) bool {
	unheld := max(time.Hour, 2*(inEffect.ScaleDownUnreadyTime+t.RemovalTime))
	return readiness == instance.NotReady ||
		readiness == instance.ReadinessUnknown && age%deadNodeCycle >= deadNodeCycle-unheld
}

// mayBeIdle leaves a Node with pods to the autoscaler. It drains one at a time, so
// many such Nodes could not all go in the last minutes of their hour.
func mayBeIdle(seen *kubeview.Node) bool { return seen == nil || seen.Empty() && !seen.Draining }

// isPaidFor is true until the autoscaler must begin, if an idle node is to be gone before its next hour starts.
func isPaidFor(age, queueTime time.Duration, inEffect contract.Options, t contract.Timings) bool {
	return age%time.Hour < time.Hour-inEffect.ScaleDownUnneededTime-t.RemovalTime-queueTime
}

// hourEnds counts the servers that keep their paid hour, by the minute in which it ends.
type hourEnds [60]int

func (h *hourEnds) add(created time.Time) { h[created.UTC().Minute()]++ }

// queueTime returns how much earlier a server must go, so that the autoscaler also
// has the time to delete all whose hours end with its own, or soon after.
func (h *hourEnds) queueTime(created time.Time, t contract.Timings) (longest time.Duration) {
	minute, servers := created.UTC().Minute(), 0
	for later := range h {
		servers += h[(minute+later)%len(h)]
		furtherScans := (servers - 1) / t.DeletionsPerScan
		longest = max(longest, time.Duration(furtherScans)*t.ScanInterval-time.Duration(later)*time.Minute)
	}
	return longest
}
