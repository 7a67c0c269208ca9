package replace

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/repair"
)

// offerDeadline is when a try must have put its old node on offer.
func offerDeadline(p *pool, r replacement.Replacement) time.Time {
	return r.Began.Add(2*p.JoinTime + p.Timings.ProofTime + p.Timings.DrainTime)
}

// longestDrain is how long a drain that has begun is waited for.
func longestDrain(t contract.Timings) time.Duration { return 3 * t.DrainTime }

// Deadline returns when the step that an old server's replacement has reached ends at the latest.
// It is zero for a wait that has no end, or whose cause tells it.
func Deadline(p *policy.Pool, old policy.Member) time.Time {
	switch r, t := old.Replacement, p.Timings; {
	case r.Phase == replacement.Waiting && r.Cause.Code == replacement.Progress && old.Health == policy.Starting:
		return old.JoinBy
	case !r.Phase.UnderWay(), r.Phase == replacement.Lingering, r.Cause.Code == replacement.Proof:
		return time.Time{}
	case old.Draining && !old.Health.IsBroken():
		return r.Since.Add(longestDrain(t))
	case r.Phase == replacement.Joining:
		return joiningDeadline(p, r)
	case old.Health.IsBroken():
		return r.Since.Add(repair.LingerTime)
	case r.Phase == replacement.Settling:
		return r.Since.Add(t.ReadyTime)
	default:
		return r.Since.Add(t.DrainTime)
	}
}

// joiningDeadline goes by the newest server, once that exists.
func joiningDeadline(p *pool, r replacement.Replacement) time.Time {
	if len(r.New) > 0 {
		if newest := p.Instance(r.New[len(r.New)-1]).Server; newest.Exists() {
			return newest.Created.Add(p.JoinTime)
		}
	}
	return offerDeadline(p, r)
}
