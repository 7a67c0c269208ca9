package capacity

import (
	"math"
	"slices"
)

// Room is what a pool has left under its max.
type Room struct {
	// free is in servers of the pool's own type. It is negative for a pool above its max.
	free float64
	// belowMin is how many servers the pool lacks for its min.
	belowMin int
}

// RoomOf counts every server and order but the surge.
func RoomOf(pool Bounds, groups []GroupState) Room {
	room := Room{float64(pool.Max), pool.Min}
	for _, g := range groups {
		room.free -= g.weigh(g.Size() - g.Surge)
		room.belowMin -= g.Size() - g.Surge
	}
	return room
}

// LastingRoom leaves out queued and failed orders. They do not fill the pool
// for good, and a status that called it full would hide why they have no server.
func LastingRoom(pool Bounds, groups []GroupState) Room {
	groups = slices.Clone(groups)
	for i := range groups {
		groups[i].Queued, groups[i].Failed = 0, 0
	}
	return RoomOf(pool, groups)
}

// For returns how many more servers of a weight may be ordered. Large ones
// leave room for the rest of the min, which counts servers.
func (r Room) For(weight float64) int {
	if weight <= 1 {
		return whole(r.free)
	}
	return min(whole(r.free/weight), max(whole((r.free-float64(r.belowMin))/(weight-1)), 0))
}

// whole rounds down, but not for the error in a sum of thirds.
func whole(servers float64) int { return int(math.Floor(servers + 1e-6)) }

// Verdict is what becomes of an order whose turn has come.
type Verdict int

// The verdicts.
const (
	Send Verdict = iota
	// Hold is for a pool whose last places are taken by servers on their way out.
	Hold
	// Refuse is for a pool that has been filled since the order was placed.
	Refuse
)

// Admit judges one more create in a group against the servers that exist, or may.
func Admit(pool Bounds, groups []GroupState, in GroupState) Verdict {
	left := float64(pool.Max) - in.weigh(1)
	discarding, surge := 0.0, 0
	for _, g := range groups {
		left -= g.weigh(g.Starting + g.Running + g.Additional)
		discarding += g.weigh(g.Discarding)
		surge += g.surgeTaken()
	}
	switch {
	case whole(left) < 0:
		return Refuse
	case whole(left-discarding) < max(surge-pool.Surge, 0):
		return Hold
	}
	return Send
}

// SurgeRoom returns how many more replacements fit beside every server that
// exists or is ordered. The surge counts servers, whatever their size.
func SurgeRoom(pool Bounds, groups []GroupState) int {
	room := float64(pool.Max + pool.Surge)
	for _, g := range groups {
		room -= g.weigh(g.Size()-g.Surge-g.Failed+g.Discarding) + float64(g.surgeTaken())
	}
	return whole(room)
}
