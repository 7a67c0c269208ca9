package compact

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

// Marks returns the deletion costs that pods should have, so that the pools with scaleDown.compact empty whole nodes.
func Marks(w policy.World) kubeview.Marks {
	marks := kubeview.Marks{View: w.Cluster, ByNode: map[string]kubeview.Mark{}, Pools: map[string]bool{}}
	for _, pool := range w.Pools {
		marks.Pools[pool.Name] = true
		for _, in := range pool.Instances {
			if node := w.Cluster.Node(in.Server.ID); node != nil {
				marks.ByNode[node.Name] = kubeview.Mark{}
			}
		}
		if pool.ScaleDown.Compact {
			for _, entry := range ListOf(policy.PoolOf(w, pool)) {
				marks.ByNode[entry.Node] = kubeview.Mark{Cost: entry.Cost, Pool: pool.Name}
			}
		}
	}
	return marks
}

// ListOf returns a pool's list, which is empty without scaleDown.compact, and once the pool has left the config.
func ListOf(pool *policy.Pool) []Entry {
	if !pool.ScaleDown.Compact || len(pool.Choices()) == 0 {
		return nil
	}
	threshold := pool.Options().ScaleDownUtilizationThreshold
	aboveMin := map[string]int{}
	for _, g := range pool.Groups {
		aboveMin[g.Spec.ID] = g.Size - g.Min
	}
	var nodes []Node
	own := map[string]*kubeview.Node{}
	for _, m := range pool.Members {
		if m.Seen == nil {
			continue
		}
		if own[m.Seen.Name] = m.Seen; !m.Seen.Ready || m.Seen.Draining {
			continue
		}
		unwanted := m.Replacement.Phase != replacement.Absent
		staysBusy := !unwanted && m.Seen.UnmarkableShare() > threshold
		nodes = append(nodes, Node{
			Name: m.Seen.Name, Group: m.Group, Cores: pool.CoresOf(*m.Instance), Cost: m.Seen.Cost(pool.Name),
			Capacity: m.Seen.Usable(), Requested: m.Seen.Requested(),
			Unwanted: unwanted, Kept: staysBusy || pool.KeeperOf(m) != policy.Keeper{},
		})
	}
	list := List(nodes, aboveMin)
	if len(list) == 0 || len(list) < len(nodes) {
		return list
	}
	// A cost only ranks. The pods of a pool's last Node go last without one, unless they have siblings elsewhere.
	if last := len(list) - 1; !alsoRunsOutside(own[list[last].Node], own, pool.Cluster) {
		return list[:last]
	}
	return list
}

// alsoRunsOutside reports whether one of a Node's workloads has a pod outside the pool.
func alsoRunsOutside(node *kubeview.Node, pool map[string]*kubeview.Node, view *kubeview.Snapshot) bool {
	workloads := node.Workloads()
	isOfThem := func(pod *kubeview.Pod) bool {
		_, found := slices.BinarySearch(workloads, pod.Workload())
		return found && pod.Marking().Suits
	}
	return slices.ContainsFunc(view.Nodes(), func(other *kubeview.Node) bool {
		return pool[other.Name] == nil && slices.ContainsFunc(other.Pods, isOfThem)
	})
}
