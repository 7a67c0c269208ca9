// Package capacity is the arithmetic of pools: min and max across groups, which
// choices are open, slow start, cost ceilings and placement. Values go in and
// values come out.
package capacity

import "slices"

// Bounds are a pool's min and max.
type Bounds struct {
	Min, Max int
	// Surge is how far replacements may take the pool above Max.
	Surge int
	// UsesOurExpander is set if our expander picks among the pool's choices, so that all can be open.
	UsesOurExpander bool
	// Unlisted is set until the pool's servers are known. They may fill the min, so none of it is ordered.
	Unlisted bool
}

// Limits are what the autoscaler is told of a group.
type Limits struct {
	Min, Max int
	// Needed is set if every earlier choice is passed over.
	Needed bool
	// Open groups are shown room to grow.
	// The first choice is after a failure too: the autoscaler's backoff paces its retries.
	Open bool
}

// Share deals a pool's min and max out to its groups.
//
// The autoscaler shrinks several groups in one loop, each down to its own min,
// so the mins must add up. Running servers are dealt first, so that none is
// removed in favour of an order that then fails.
func Share(pool Bounds, groups []GroupState) []Limits {
	limits := make([]Limits, len(groups))
	left := pool.Min
	deal := func(i, n int) {
		n = min(n, left)
		left -= n
		limits[i].Min += n
	}
	for i, g := range groups {
		deal(i, g.Running)
	}
	for i, g := range groups {
		deal(i, g.Queued+g.Starting)
	}
	room := RoomOf(pool, groups)
	tooLarge := func(g GroupState) bool { return g.Weight > 1 && room.For(g.Weight) < max(left, 1) }
	inCharge := slices.IndexFunc(groups, func(g GroupState) bool { return !g.PassedOver && !tooLarge(g) })
	if i := max(inCharge, 0); !pool.Unlisted && !groups[i].Closed {
		deal(i, left)
	}

	for i, g := range groups {
		l := &limits[i]
		l.Min += g.Awaited
		if g.Retiring {
			l.Min = 0
		}
		l.Needed = !g.Removed && (inCharge < 0 || i <= inCharge)
		l.Open = !g.Closed && !g.Removed && (l.Needed || g.WasNeeded || pool.UsesOurExpander && !g.Blocked)
		l.Max = g.Size()
		if l.Open {
			l.Max = max(g.Size()+room.For(g.Weight), l.Min)
		}
	}
	return limits
}
