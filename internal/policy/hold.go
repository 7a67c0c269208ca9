package policy

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// deadNodeCycle is how often a node that may be dead is left unheld for long enough to be removed.
const deadNodeCycle = 3 * time.Hour

// Hold is why a node is kept from scale-down, and a metric label. It is empty for a node that is not.
type Hold string

// The reasons to hold a node.
const (
	ForPaidHour    Hold = "paid_hour"
	ForReplacement Hold = "replacement"
	ForOptions     Hold = "options"
)

// Holds lists them all.
var Holds = []Hold{ForPaidHour, ForReplacement, ForOptions}

// HoldOf says whether a member's Node is to be kept from scale-down just now. view may be nil.
func (m Memory) HoldOf(in instance.Instance, g fleet.Group, view *kubeview.Snapshot, t contract.Timings, now time.Time) Hold {
	if in.Phase != instance.Running || !in.HasJoined() || g.Retiring {
		return ""
	}
	pool, age := g.Spec.Pool, now.Sub(in.Server.Created)
	node, seen := nodeOf(in, pool, view)
	inEffect, _ := OptionsFor(g, t, now)
	switch {
	case in.Role != instance.Member:
		return ForReplacement // A new server is empty, so it would go before the old one.
	case mayBeDead(age, node.Readiness, inEffect, t):
		return ""
	case m.replacing && in.Replaces() != 0 && age < t.DrainTime:
		return ForReplacement // Its old Node's pods may have gone to another new Node. Its room is then that replacement's.
	case pool.ScaleDown.KeepPaidHour && mayBeIdle(seen) && isPaidFor(age, m.hourEnds.queueTime(in.Server.Created, t), inEffect, t):
		return ForPaidHour
	case t.Defaults.With(pool).KeepLonger(inEffect):
		return ForOptions
	}
	return ""
}

// HoldOf is Memory.HoldOf for a member of a pool.
func (w World) HoldOf(pool fleet.Pool, m Member) Hold {
	i := slices.IndexFunc(pool.Groups, func(g fleet.Group) bool { return g.Spec.ID == m.Group })
	return w.Memory.HoldOf(m.Instance, pool.Groups[i], w.Cluster, w.Timings, w.Now)
}

// mayBeDead leaves a node of unknown health unheld for part of each cycle. Every
// hold restarts the autoscaler's timers, and a dead Node needs an unbroken unready time.
// With twice that, even one that dies just too late for one cycle goes within the next.
func mayBeDead(age time.Duration, readiness instance.Readiness, inEffect contract.Options, t contract.Timings) bool {
	unheld := max(time.Hour, 2*(inEffect.ScaleDownUnreadyTime+t.RemovalTime))
	return readiness == instance.NotReady || readiness == instance.ReadinessUnknown && age%deadNodeCycle >= deadNodeCycle-unheld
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
