package capacity

import (
	"cmp"
	"math"
	"slices"
)

// Demand is a node group that the autoscaler could grow, by so many nodes for so many pods.
type Demand struct {
	Group       string
	Nodes, Pods int
	// PoolCores is what its pool has in use.
	PoolCores int
}

// Option is a Demand with all that the expander knows of its group.
type Option struct {
	Pool string
	// Rank is the group's place among its pool's choices.
	Rank int
	// Auto is set for a fallback that nobody has ranked by hand.
	Auto bool
	// Unusable is set for a group that would refuse the order.
	Unusable bool
	// Price is that of one server, and zero if it is unknown.
	Price       float64
	Nodes, Pods int
	// Cores is set for a pool's own type and its sizes, and PoolCores to those that the pool has in use.
	Cores, PoolCores int
	// Base is set if one such server would be left with the pool's lasting load, and so pays in a small pool too.
	Base bool
}

// costPerPod compares options that serve different numbers of pods. Those left over get the next loop.
func (o Option) costPerPod() float64 {
	if o.Price == 0 || o.Unusable {
		return math.Inf(1)
	}
	return o.Price * float64(o.Nodes) / float64(max(o.Pods, 1))
}

// beats compares two options of one pool, for which sizes below so many cores are too small.
func (o Option) beats(other Option, smallest int) bool {
	sizes := o.Cores > 0 && other.Cores > 0
	switch {
	case o.Unusable != other.Unusable:
		return other.Unusable
	case sizes && (o.Cores < smallest) != (other.Cores < smallest):
		return other.Cores < smallest
	case sizes, o.Auto && other.Auto:
		return cmp.Or(cmp.Compare(o.costPerPod(), other.costPerPod()), cmp.Compare(o.Rank, other.Rank)) < 0
	}
	return o.Rank < other.Rank
}

// Choose returns the indexes of the options to keep: each pool's best size, else its earliest
// fallback, else its cheapest automatic one. If asked, it keeps only the cheapest of those. One
// that would refuse is kept only for want of any other, so that its failure is told.
func Choose(options []Option, cheapestPool bool) (kept []int) {
	best, smallest := map[string]int{}, SmallestSizes(options)
	for i, option := range options {
		if j, ok := best[option.Pool]; !ok || option.beats(options[j], smallest[option.Pool]) {
			best[option.Pool] = i
		}
	}
	lowest := math.Inf(1)
	for _, i := range best {
		kept, lowest = append(kept, i), min(lowest, options[i].costPerPod())
	}
	if slices.ContainsFunc(kept, func(i int) bool { return !options[i].Unusable }) {
		kept = slices.DeleteFunc(kept, func(i int) bool { return options[i].Unusable })
	}
	if cheapestPool {
		const tieFactor = 1 + 1e-9
		kept = slices.DeleteFunc(kept, func(i int) bool { return options[i].costPerPod() > lowest*tieFactor })
	}
	slices.Sort(kept)
	return kept
}
