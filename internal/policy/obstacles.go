package policy

import (
	"cmp"
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

const (
	pausedWords      = "replace.paused is set"
	noSurgeRoomWords = "the pool has no room under its max plus maxSurge"
)

// whyNotNow says what keeps a server from being replaced for a reason, whatever would be bought. The most lasting comes first.
func (p poolReview) whyNotNow(m Member, method method) string {
	if why := cmp.Or(protectionOf(m), p.drainBlocker(m), p.staleness()); why != "" {
		return why
	}
	drains := p.Backoffs.NotDrained[m.Server.ID]
	hasDiedSince := m.Health.IsBroken() && m.HealthSince.After(drains.At)
	switch {
	case p.Replace.Paused:
		return pausedWords
	case drains.Count > 0 && p.Now.Before(drains.Due()) && !hasDiedSince:
		return drains.Cause + "; the next try is at " + formatTime(drains.Due())
	case m.isDraining():
		return "the autoscaler is removing it anyway"
	case m.Health == Starting:
		return "it is still starting"
	case !method.urgent && !p.Replace.Windows.Contains(p.Now):
		return "the next window opens " + p.Replace.Windows.Next(p.Now).In(p.Replace.Windows.Zone()).Format("Mon 15:04 MST")
	case method.waits != nil:
		return method.waits(p, m)
	}
	return ""
}

func (p poolReview) whyNoSlot(m Member) string {
	broken := m.Health.IsBroken()
	switch {
	case broken && p.spare.repairs <= 0:
		return "broken servers are replaced one at a time"
	case !broken && p.spare.slots <= 0:
		return "other replacements take all of maxSurge"
	case p.spare.surge <= 0:
		return noSurgeRoomWords
	case !broken && slices.ContainsFunc(p.Instances, isOpenOrder):
		return "the autoscaler's own orders come first"
	}
	return ""
}

func isOpenOrder(in instance.Instance) bool {
	return in.Order.Replaces == 0 && !in.Server.Exists()
}

func protectionOf(m Member) string {
	switch {
	case m.Node.ScaleDownDisabled:
		return "the old Node is annotated scale-down-disabled"
	case m.Server.Protected:
		return "the old server is protected from deletion"
	}
	return ""
}

// drainBlocker lets a broken Node pass: its pods need a new one, whatever becomes of the old.
func (p poolReview) drainBlocker(m Member) string {
	if m.Seen == nil || m.Health.IsBroken() {
		return ""
	}
	return m.Seen.DrainBlocker(p.DrainFlags)
}

func (p poolReview) staleness() string {
	if _, stale := p.Cluster.Stale(); stale {
		return "the view of the cluster is stale"
	}
	return ""
}

// pendingPodWouldFill reports whether there is a pending pod for which the autoscaler cannot
// buy a node. It would take the new one, and the old one could then never be drained.
func (p poolReview) pendingPodWouldFill(t target, m Member) bool {
	canGrow := p.spare.members >= t.count && p.Ceilings.Allow(t.cost)
	return !canGrow && !m.Health.IsBroken() && p.Cluster.PendingThatFits(t.spec.Template(), m.Seen) != nil
}
