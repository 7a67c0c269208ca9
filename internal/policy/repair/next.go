// Package repair decides what becomes of a dead node, and when to stop trying.
//
// A repair differs from other replacements in having nothing to lose. It waits for no proof, never takes the old node
// back, and may remove it before a new one is bought.
package repair

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// LingerTime is how long a dead node that is on offer keeps its pool's next repair waiting.
const LingerTime = 10 * time.Minute

// Facts are how a replacement stands at the start of one of the autoscaler's loops.
type Facts struct {
	// Protection says why the old server must not go at all.
	Protection replacement.Cause
	// DrainHint names a pod or a budget that may keep the Node that is on offer from being drained.
	DrainHint string
	// Draining is set while the autoscaler removes the old Node.
	Draining bool
	New      policy.Progress
	// Deadline is when the old node must be on offer.
	Deadline time.Time
}

// Next returns the next phase of a repair that is under way.
func Next(r replacement.Replacement, f Facts, t contract.Timings, now time.Time) replacement.Verdict {
	offered := r.RoleOfOld().IsOffered()
	switch {
	case f.Protection.Exists() && r.Phase.HasServers():
		return replacement.GiveUp(replacement.NotDrained, f.Protection.Message)
	case f.Protection.Exists():
		return replacement.Verdict{Phase: replacement.Waiting, Cause: f.Protection}
	case !offered:
		return join(r, f, t, now)
	case r.Phase == replacement.Lingering, now.Sub(r.Since) >= LingerTime:
		return linger(f)
	case r.Phase == replacement.Retiring && f.New != policy.AllReady:
		return linger(f) // The new server is a member from now on. If it is dead, it gets a repair of its own.
	}
	return r.Stay()
}

func join(r replacement.Replacement, f Facts, t contract.Timings, now time.Time) replacement.Verdict {
	switch {
	case f.New.IsGone():
		return replacement.GiveUp(replacement.NotBooted, "the new server was deleted before it was Ready")
	case f.New == policy.NoLongerReady:
		return linger(f)
	case f.New == policy.NeverReady:
		return replacement.GiveUp(replacement.NeverJoined, "the new server did not become a Ready Node in time")
	case f.New == policy.NotYetReady && now.After(f.Deadline):
		return replacement.GiveUp(replacement.Unavailable, "the new server did not arrive in time")
	case f.New == policy.NotYetReady:
		return replacement.Verdict{Phase: replacement.Joining, Cause: r.Cause}
	case r.Phase == replacement.Joining:
		return replacement.Enter(replacement.Settling, replacement.Progress, "the new Node is Ready")
	case f.Draining && now.Sub(r.Since) < t.DrainTime: // It must not change groups in its drain.
		return replacement.Enter(r.Phase, replacement.Progress, "the autoscaler is draining the dead Node")
	}
	return replacement.Enter(replacement.Retiring, replacement.Progress, "the autoscaler is to remove the dead Node")
}

func linger(f Facts) replacement.Verdict {
	message := "the autoscaler has not removed the dead Node, which is still billed"
	if f.DrainHint != "" {
		message += "; " + f.DrainHint
	}
	return replacement.Enter(replacement.Lingering, replacement.Undrainable, "%s", message)
}
