package policy

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// CoresInUseByGroup returns, for each node group of a pool with sizes, the cores that its pool has in use.
func (w World) CoresInUseByGroup() map[string]int {
	cores := map[string]int{}
	for _, pool := range w.Pools {
		if len(pool.Sizes) == 0 {
			continue
		}
		inUse := w.CoresInUse(pool)
		for _, g := range pool.Groups {
			cores[g.Spec.ID] = inUse
		}
	}
	return cores
}

// CoresInUse returns the cores of a pool's members, but no more than twice what their pods ask for.
// The autoscaler leaves a pool emptier than that only for its min, or for pods that it cannot put together.
func (w World) CoresInUse(pool fleet.Pool) int {
	present, justified := 0.0, 0.0
	for _, in := range pool.Instances {
		if !in.Phase.IsActive() {
			continue
		}
		cores, own := float64(w.CoresOf(in)), 0.0
		if !in.IsDouble() {
			own = cores
		}
		present += own
		if _, seen := NodeOf(in, pool.Pool, w.Cluster); seen != nil {
			justified += 2 * cores * seen.MovableShare()
		} else {
			justified += own
		}
	}
	return int(min(present, justified))
}

// CoresOf goes by the order until there is a server.
func (w World) CoresOf(in instance.Instance) int {
	return lo.FromPtr(w.Config.Type(cmp.Or(in.Server.Offer, in.Order.Offer).ServerType)).Cores
}
