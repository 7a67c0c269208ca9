package kubeview

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// Usable returns what the Node has for movable pods: its allocatable, less what DaemonSets and mirror pods request.
func (n *Node) Usable() Resources {
	taken := requestedBy(slices.DeleteFunc(slices.Clone(n.Pods), (*Pod).Movable))
	return lo.MapValues(n.Allocatable, func(all int64, name corev1.ResourceName) int64 {
		return max(all-taken[name], 0)
	})
}

// RequestedShare is the Node's utilisation as cluster-autoscaler has it by default:
// the larger of the shares of CPU and memory that all its pods request.
func (n *Node) RequestedShare() float64 { return n.shareOf(n.Pods) }

// MovableShare is the same for its movable pods.
func (n *Node) MovableShare() float64 { return n.shareOf(n.movablePods()) }

func (n *Node) shareOf(pods []*Pod) (largest float64) {
	requested := requestedBy(pods)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if all := n.Allocatable[name]; all > 0 {
			largest = max(largest, float64(requested[name])/float64(all))
		}
	}
	return min(largest, 1)
}

// UnmarkableShare is the RequestedShare that is left once the jobs have ended, and all pods that suit a mark have gone.
func (n *Node) UnmarkableShare() float64 {
	leaves := func(p *Pod) bool { return p.Movable() && (!p.IsService() || p.Marking().Suits) }
	return n.shareOf(slices.DeleteFunc(slices.Clone(n.Pods), leaves))
}

// HasRoomForAReplica reports whether one of the Node's movable pods would fit it a second time.
func (n *Node) HasRoomForAReplica() bool {
	h := hostOf(n)
	return slices.ContainsFunc(n.movablePods(), func(p *Pod) bool { return h.lacks(p) == "" })
}

// IsService reports whether the pod's controller keeps it running. Jobs and CI runners run to an end.
func (p *Pod) IsService() bool {
	return slices.Contains([]string{"ReplicaSet", "StatefulSet", "ReplicationController"}, kindOf(p.Workload()))
}
