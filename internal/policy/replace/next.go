package replace

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/repair"
)

// facts are how a replacement that has new servers stands at the start of one of the autoscaler's loops.
type facts struct {
	// Facts are all that a repair goes by. The rest matters only while there is a working node to lose.
	repair.Facts
	// wanted is false if the old server is to stay after all.
	wanted bool
	// wait says why no try may start just now.
	wait cause
	// readyFor is the shortest time for which a new Node has been Ready.
	readyFor time.Duration
	// proof is set while their image or user data has yet to prove itself.
	proof cause
	// filled is set if the pool needs both the old Node and the new ones for its pods.
	filled bool
	// mayKeepBoth is set if they all fit under the max and the ceilings as members.
	mayKeepBoth bool
}

// next returns the next phase of a replacement that has new servers.
// It keeps the old server whenever the new ones are in doubt. That holds in a drain too, whose deletion is refused.
func next(r replacement.Replacement, f facts, t contract.Timings, now time.Time) replacement.Verdict {
	retiring := r.Phase == replacement.Retiring
	switch {
	case r.Phase == replacement.GivenUp:
		return afterGivingUp(r, f, t, now)
	case f.New.IsGone() && r.Phase == replacement.Joining:
		return replacement.GiveUp(replacement.NotBooted, "the new server was deleted before it was Ready")
	case f.New.IsGone():
		return replacement.GiveUp(replacement.NotDrained, "the new server was deleted before the old one")
	case f.New != policy.AllReady && retiring:
		return replacement.GiveUp(replacement.NotDrained, "the new Node is gone, or no longer Ready")
	case f.Protection.Exists():
		return replacement.GiveUp(replacement.NotDrained, f.Protection.Message)
	case f.New == policy.NeverReady || f.New == policy.NoLongerReady:
		return replacement.GiveUp(replacement.NeverJoined, "the new server did not become a Ready Node in time")
	case !f.wanted:
		return replacement.GiveUp(replacement.Cancelled, "the old server is to stay after all")
	case !retiring && now.After(f.Deadline):
		return replacement.GiveUp(replacement.NotDrained, "it made no progress in time: "+r.Cause.Message)
	case f.New == policy.NotYetReady && r.Phase == replacement.Joining:
		return r.Stay()
	case f.New == policy.NotYetReady:
		return replacement.Enter(replacement.Joining, replacement.Progress, "the new Node is no longer Ready")
	case f.Draining && now.Sub(r.Since) < longestDrain(t):
		return replacement.Enter(r.Phase, replacement.Progress, "the autoscaler is draining the old Node")
	case f.filled && f.mayKeepBoth:
		verdict := replacement.Enter(replacement.Waiting, replacement.Progress,
			"other pods have filled the new Node, so it is a member now, and another is bought")
		verdict.Outcome = replacement.Filled
		return verdict
	}
	return retire(r, f, t, now)
}

func retire(r replacement.Replacement, f facts, t contract.Timings, now time.Time) replacement.Verdict {
	switch retiring := r.Phase == replacement.Retiring; {
	case retiring && now.Sub(r.Since) >= t.DrainTime:
		hint := cmp.Or(f.DrainHint,
			"look for a disruption budget, a pod that is not safe to evict, or one that fits nowhere else")
		return replacement.GiveUp(replacement.NotDrained,
			fmt.Sprintf("the autoscaler did not drain it within %s; %s", t.DrainTime, hint))
	case retiring:
	case f.proof.Exists():
		return replacement.Verdict{Phase: replacement.Settling, Cause: f.proof}
	case r.Phase == replacement.Joining || f.readyFor < t.ReadyTime:
		return replacement.Enter(replacement.Settling, replacement.Progress, "the new Node is starting its DaemonSets")
	}
	message := "the autoscaler is to drain the old Node"
	switch {
	case f.filled:
		message += ", but other pods have filled the new one, and the pool is at its max or ceiling"
	case f.DrainHint != "":
		message += ", but " + f.DrainHint
	}
	return replacement.Enter(replacement.Retiring, replacement.Progress, "%s", message)
}

// afterGivingUp waits for the autoscaler to remove the new servers. If it does not, they become members, or are
// handed over to another old server.
func afterGivingUp(r replacement.Replacement, f facts, t contract.Timings, now time.Time) replacement.Verdict {
	switch stayed := now.Sub(r.Since); {
	case f.New == policy.AllGone:
	case f.New == policy.AllReady && f.wanted && !f.wait.Exists():
		return replacement.Enter(replacement.Joining, replacement.Progress,
			"the new server is still there, so another try is free")
	case f.mayKeepBoth && (f.filled || stayed >= strandedAge || !f.wanted && stayed >= t.DrainTime):
	case f.DrainHint != "":
		return replacement.Enter(r.Phase, replacement.Undrainable, "the new Node cannot be removed, as %s", f.DrainHint)
	default:
		return r.Stay()
	}
	if !f.wanted {
		return replacement.Verdict{Phase: replacement.Absent}
	}
	return replacement.Verdict{Phase: replacement.Waiting, Cause: f.wait}
}
