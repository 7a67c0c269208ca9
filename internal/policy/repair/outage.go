package repair

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

const (
	// calmTime is how long the other Nodes must stay Ready before a repair is tried in what looked like an outage.
	calmTime = time.Hour
	// blackoutTime takes its place if no Node works at all. One pod may have killed them, one after the other.
	blackoutTime = 4 * time.Hour
)

// Census counts the dead among some servers. Many at once point to the network or the control plane, which new
// servers do not mend.
type Census struct {
	size, broken, working int
	// changed is when one last came to count as dead, or recovered.
	changed time.Time
	// repairing is set while a repair is under way.
	repairing bool
}

// Add counts a server of a pool.
func (c *Census) Add(pool *policy.Pool, m policy.Member) {
	if m.IsNew() || m.Replacement.Phase == replacement.Lingering {
		return
	}
	c.size++
	var changed time.Time
	switch {
	case m.Health.IsBroken():
		c.broken++
		c.repairing = c.repairing || m.Replacement.Phase.UnderWay()
		changed = m.HealthSince.Add(pool.Replace.UnhealthyTime)
	case m.Health == policy.Working:
		c.working++
		if m.HealthSince.After(m.JoinBy) { // It has recovered from something.
			changed = m.HealthSince
		}
	}
	if changed.After(c.changed) {
		c.changed = changed
	}
}

// Started notes a repair that has just begun.
func (c *Census) Started() { c.repairing = true }

func (c *Census) tooManyAreDead() bool { return c.broken > (c.size+4)/5 }

// IsBlackout reports whether several servers are dead, and none works. They may only be cut off.
func (c *Census) IsBlackout() bool { return c.working == 0 && c.tooManyAreDead() }

// Outage says why no repair may start among the servers, if more than a fifth of them are dead.
// cluster is the census of all pools.
func (c *Census) Outage(of string, cluster Census, now time.Time) replacement.Cause {
	const words = "more than a fifth of %s is unhealthy, which looks like a fault of the cluster and not of its servers"
	wait, condition := calmTime, "the other Nodes stay Ready"
	if cluster.working == 0 {
		wait, condition = blackoutTime, "no Node recovers"
	}
	switch due := c.changed.Add(wait); {
	case !c.tooManyAreDead():
	case now.Before(due):
		return replacement.Causef(replacement.Outage, words+"; if %s, one is repaired at %s",
			of, condition, policy.FormatTime(due))
	case c.repairing:
		return replacement.Causef(replacement.Turn, words+"; one repair is finding out whether it helps", of)
	}
	return replacement.Cause{}
}
