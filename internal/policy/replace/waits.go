package replace

import (
	"strings"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// first returns the first of some causes that counts. In a preview, those that pass with time do not.
func (r *review) first(causes ...cause) cause {
	for _, c := range causes {
		if c.Exists() && (!r.isPreview || !c.Passes()) {
			return c
		}
	}
	return cause{}
}

// because returns a cause if a condition holds.
func because(holds bool, code replacement.Code, message string) cause {
	if !holds {
		return cause{}
	}
	return cause{Code: code, Message: message}
}

// whyNotNow says what keeps a server from being replaced for a reason, whatever would be bought.
// The most lasting comes first.
func (p *poolReview) whyNotNow(m member, method method) cause {
	var blocker, own cause
	// Thousands may stand in the queue. Their pods are looked at again when their turn comes.
	if was := m.Replacement.Cause.Code; was != replacement.Proof && was != replacement.NoSlot {
		blocker = p.blockerOf(m)
	}
	if method.waits != nil {
		own = method.waits(p, m)
	}
	return p.first(
		protectionOf(m),
		blocker,
		because(p.Replace.Paused, replacement.Paused, "replace.paused is set"),
		p.drainBackoff(m),
		because(m.Draining, replacement.Progress, "the autoscaler is removing it anyway"),
		because(m.Health == policy.Starting, replacement.Progress, "it is still starting"),
		because(m.Health == policy.Unknown, replacement.StaleView, "its Node has not been seen yet"),
		p.closedWindow(method),
		own,
		p.memory.whyNotYet(m, p.Replace.Interval, p.Now),
	)
}

// protectionOf says why a server must not go at all.
func protectionOf(m member) cause {
	message := ""
	switch unasked := !m.Node.ReplaceRequested; {
	case m.Node.ScaleDownDisabled:
		message = "the Node is annotated scale-down-disabled"
	case m.Server.Protected:
		message = "the server is protected from deletion"
	case unasked && len(m.Claims) > 0:
		message = "it holds the volume of the claim " + strings.Join(m.Claims, ", ") +
			"; to give that data up, delete the claim, or annotate the Node " + kubeview.ReplaceAnnotation + "=true"
	case unasked && m.Seen != nil && m.Seen.Cordoned && m.Health.IsBroken():
		message = "someone has cordoned the Node; uncordon it, or annotate it " + kubeview.ReplaceAnnotation + "=true"
	}
	return because(message != "", replacement.Protected, message)
}

// blockerOf spares a dead Node. Its pods need a new one, whatever becomes of the old.
func (p *poolReview) blockerOf(m member) cause {
	if m.Health.IsBroken() {
		return cause{}
	}
	hint := p.drainHint(m)
	return because(hint != "", replacement.Undrainable, hint)
}

func (p *poolReview) drainHint(m member) string {
	if m.Seen == nil {
		return ""
	}
	return m.Seen.DrainBlocker(p.Drains).Why
}

// drainBackoff spares a dead node. Its earlier tries say nothing about a repair, which needs no drain to help.
func (p *poolReview) drainBackoff(m member) cause {
	drains := p.Backoffs.NotDrained[m.Server.ID]
	if drains.Count == 0 || !p.Now.Before(drains.Due()) || m.Health.IsBroken() && m.HealthSince.After(drains.At) {
		return cause{}
	}
	return replacement.Causef(replacement.Backoff, "%s; the next try is at %s",
		drains.Cause, policy.FormatTime(drains.Due()))
}

func (p *poolReview) closedWindow(method method) cause {
	windows := p.Replace.Windows
	if method.urgent || windows.Contains(p.Now) {
		return cause{}
	}
	return replacement.Causef(replacement.Window, "the next window opens %s",
		windows.Next(p.Now).In(windows.Zone()).Format("Mon 15:04 MST"))
}

func (p *poolReview) whyNoSlot(m member) cause {
	broken := m.Health.IsBroken()
	return p.first(
		because(broken && p.spare.repairs <= 0, replacement.NoSlot, "broken servers are replaced one at a time"),
		because(!broken && p.spare.slots <= 0, replacement.NoSlot, "other replacements take all of maxSurge"),
		because(!broken && p.openOrder != "", replacement.Turn,
			"the autoscaler's own orders come first, until "+p.openOrder+" is created or given up"),
	)
}

// canGrow reports whether the autoscaler could add so many servers at a monthly cost.
func (p *poolReview) canGrow(count int, cost float64) bool {
	return p.spare.members >= count && p.Ceilings.Allow(cost)
}

// pendingPodFor names a pending pod that a new server of a group would take. sibling shows what DaemonSets need.
func (p *poolReview) pendingPodFor(spec *resolve.Group, sibling member) string {
	name, known := p.pending[spec.ID]
	if !known {
		if pod := p.Cluster.PendingThatFits(spec.Template(), sibling.Seen); pod != nil {
			name = pod.String()
		}
		p.pending[spec.ID] = name
	}
	return name
}
