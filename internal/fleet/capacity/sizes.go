package capacity

import "slices"

// poolToSize is how many times the cores of a size a pool must have before it buys nothing smaller.
// A usable core of a large server costs less, but a small pool would leave most of it idle.
const poolToSize = 4

// overheadShare is about what a large server makes up for by losing less to DaemonSets and reservations.
const overheadShare = 0.1

// SmallestSizes returns, by pool, the cores of the largest size on offer
// that it has grown into, or does with this order.
func SmallestSizes(options []Option) map[string]int {
	smallest := map[string]int{}
	for _, o := range options {
		// Pods that are kept apart would each get a large server to themselves.
		podsKeptApart := o.Nodes > 1 && o.Nodes == o.Pods
		if o.isGrownInto() && !o.Unusable && !podsKeptApart && !slices.ContainsFunc(options, o.isUndercutBy) {
			smallest[o.Pool] = max(smallest[o.Pool], o.Cores)
		}
	}
	return smallest
}

func (o Option) isGrownInto() bool {
	beforeLastNode := o.PoolCores + (o.Nodes-1)*o.Cores
	return beforeLastNode >= poolToSize*o.Cores || o.Base && beforeLastNode >= o.Cores
}

// isUndercutBy reports whether a smaller size has plainly cheaper cores, as a cx type has beside a cpx.
func (o Option) isUndercutBy(other Option) bool {
	isSmallerSize := other.Pool == o.Pool && other.Cores > 0 && other.Cores < o.Cores && !other.Unusable
	return isSmallerSize && other.Price/float64(other.Cores) < (1-overheadShare)*o.Price/float64(o.Cores)
}
