package capacity

import "github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"

// GroupState is one of a pool's node groups. The first choice comes first, then the sizes and the fallbacks.
type GroupState struct {
	// Weight is how much of the pool's max a server takes, if that is more than 1.
	Weight float64
	// Queued orders have not been sent. Starting ones have, and do not run yet.
	Queued, Starting, Running int
	// Failed orders count until the autoscaler deletes them, or it would never back off.
	Failed int
	// Discarding servers are no part of the size, but are billed until they are gone.
	Discarding int
	// Surge are servers that double for a member: a replacement, and later the server that it replaces.
	// They are part of the size, but take nothing of the pool's min and max.
	Surge int
	// Lingering are those among them that are dead, and have not been removed. They leave the surge to others.
	Lingering int
	// Additional are further replacements for one server. They take room under the max, but no share of the min.
	Additional int
	// Awaited are the replacements among both. They may yet fail, so no member may go in their favour.
	Awaited int
	// SurgeOrders are replacements whose create is under way. The autoscaler sees nothing of them.
	SurgeOrders int

	// Blocked is set while the group cannot grow as configured.
	Blocked bool
	// Removed is set for a group that is no choice of the pool any more.
	Removed bool
	// Retiring is set for the group of the servers that are on offer. Its min is always 0.
	Retiring bool
	// Closed is set while the provider itself keeps the group from growing.
	Closed bool
	// PassedOver is set while the next choice should stand in for the group.
	PassedOver bool
	// WasNeeded keeps a fallback open for a whole loop. The autoscaler would
	// take a refusal in mid-loop for a failure, and back off.
	WasNeeded bool
}

// Size is the group's target size.
func (g GroupState) Size() int {
	return g.Queued + g.Starting + g.Running + g.Failed + g.Surge + g.Additional
}

// Count enters an instance in the group's numbers, or takes it out if delta is -1.
func (g *GroupState) Count(in instance.Instance, delta int) {
	if in.IsDouble() {
		g.countDouble(in, delta)
		return
	}
	switch in.Phase {
	case instance.Queued:
		g.Queued += delta
	case instance.Sending, instance.Unconfirmed, instance.Booting:
		g.Starting += delta
	case instance.Running:
		g.Running += delta
	case instance.Failed:
		g.Failed += delta
	case instance.Discarding:
		g.Discarding += delta
	case instance.Deleting:
		if in.FailedDeletions.Count > 0 {
			g.Discarding += delta
		}
	default:
	}
}

func (g *GroupState) countDouble(in instance.Instance, delta int) {
	switch {
	case in.Phase == instance.Queued:
	case !in.Server.Exists():
		g.SurgeOrders += delta
	case in.Role == instance.Additional:
		g.Additional += delta
	default:
		g.Surge += delta
	}
	if in.Role == instance.Lingering {
		g.Lingering += delta
	}
	if in.Server.Exists() && in.Role.IsAwaited() {
		g.Awaited += delta
	}
}

func (g GroupState) weigh(servers int) float64 { return float64(servers) * max(g.Weight, 1) }

func (g GroupState) surgeTaken() int { return g.Surge + g.SurgeOrders - g.Lingering }
