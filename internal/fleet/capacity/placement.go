package capacity

import "slices"

// PlacementGroup is one of the spread groups that a pool may use.
type PlacementGroup struct {
	// Free is how many more servers it holds.
	Free int
	// Reserved is how many more of the pool's servers belong there, if every pool that shares it is to reach its max.
	Reserved int
}

// Place picks the group for a pool's next server. It uses a place reserved for
// another pool only when its own are taken. If all seem full, the API gets to decide.
func Place(groups []PlacementGroup) int {
	if i := slices.IndexFunc(groups, func(g PlacementGroup) bool { return g.Free > 0 && g.Reserved > 0 }); i >= 0 {
		return i
	}
	return max(slices.IndexFunc(groups, func(g PlacementGroup) bool { return g.Free > 0 }), 0)
}
