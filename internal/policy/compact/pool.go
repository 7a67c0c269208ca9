package compact

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// Marks returns the deletion costs that pods should have, so that the pools with scaleDown.compact empty whole nodes.
func Marks(w policy.World) kubeview.Marks {
	marks := kubeview.Marks{View: w.Cluster, ByNode: map[string]kubeview.Mark{}, Pools: map[string]bool{}}
	for _, pool := range w.Pools {
		marks.Pools[pool.Name] = true
		for _, entry := range ListOf(w, pool) {
			marks.ByNode[entry.Node] = kubeview.Mark{Cost: entry.Cost, Pool: pool.Name}
		}
	}
	return marks
}

// ListOf returns a pool's list, which is empty without scaleDown.compact.
func ListOf(w policy.World, pool fleet.Pool) []Entry {
	if !pool.ScaleDown.Compact {
		return nil
	}
	aboveMin := map[string]int{}
	for _, g := range pool.Groups {
		aboveMin[g.Spec.ID] = g.Size - g.Min
	}
	var nodes []Node
	for _, m := range w.Members(pool) {
		if m.Seen == nil || !m.Seen.Ready || m.Seen.Draining {
			continue
		}
		nodes = append(nodes, Node{
			Name: m.Seen.Name, Group: m.Group, Cost: m.Seen.Cost(pool.Name),
			Capacity: amountOf(m.Seen.Usable()), Requested: amountOf(m.Seen.Requested()),
			Unwanted: m.Replacement.Phase != replacement.Absent,
			Kept:     w.KeeperOf(m) != policy.Keeper{},
		})
	}
	return List(nodes, aboveMin)
}

func amountOf(r kubeview.Resources) Amount {
	return Amount{CPU: r[corev1.ResourceCPU], Memory: r[corev1.ResourceMemory]}
}
