package policy

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/compact"
)

// Marks returns the deletion costs that pods should have, so that the pools with scaleDown.compact empty whole nodes.
func (w World) Marks() kubeview.Marks {
	marks := kubeview.Marks{View: w.Cluster, ByNode: map[string]kubeview.Mark{}, Pools: map[string]bool{}}
	for _, pool := range w.Pools {
		marks.Pools[pool.Name] = true
		if !pool.ScaleDown.Compact {
			continue
		}
		for _, entry := range w.NextToEmpty(pool, w.Members(pool)) {
			marks.ByNode[entry.Node] = kubeview.Mark{Cost: entry.Cost, Pool: pool.Name}
		}
	}
	return marks
}

// NextToEmpty returns the list of a pool with scaleDown.compact.
func (w World) NextToEmpty(pool fleet.Pool, members []Member) []compact.Entry {
	aboveMin := map[string]int{}
	for _, g := range pool.Groups {
		aboveMin[g.Spec.ID] = g.Size - g.Min
	}
	var nodes []compact.Node
	for _, m := range members {
		if m.Seen == nil || !m.Seen.Ready || m.Seen.Draining {
			continue
		}
		nodes = append(nodes, compact.Node{
			Name: m.Seen.Name, Group: m.Group, Cost: m.Seen.Cost(pool.Name),
			Capacity: amountOf(m.Seen.Usable()), Requested: amountOf(m.Seen.Requested()),
			Unwanted: m.Replacement.Phase != replacement.Absent,
			Kept:     w.ownKeeper(m) != Keeper{},
		})
	}
	return compact.List(nodes, aboveMin)
}

func amountOf(r kubeview.Resources) compact.Amount {
	return compact.Amount{CPU: r[corev1.ResourceCPU], Memory: r[corev1.ResourceMemory]}
}
