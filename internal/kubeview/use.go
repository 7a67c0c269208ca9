package kubeview

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Usable returns what the Node has for movable pods: its allocatable, less what DaemonSets and mirror pods request.
func (n *Node) Usable() Resources {
	usable := maps.Clone(n.Allocatable)
	for _, pod := range n.Pods {
		for _, request := range pod.requests {
			if name := request.name.Value(); !pod.Movable() && usable[name] > 0 {
				usable[name] = max(usable[name]-request.amount, 0)
			}
		}
	}
	return usable
}

// RequestedShare is the Node's utilisation as cluster-autoscaler has it by default:
// the larger of the shares of CPU and memory that all its pods request.
func (n *Node) RequestedShare() (largest float64) {
	usable, requested := n.Usable(), n.Requested()
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if all := n.Allocatable[name]; all > 0 {
			largest = max(largest, float64(all-usable[name]+requested[name])/float64(all))
		}
	}
	return min(largest, 1)
}

// IsService reports whether the pod's controller keeps it running. Jobs and CI runners run to an end.
func (p *Pod) IsService() bool {
	return slices.Contains([]string{"ReplicaSet", "StatefulSet", "ReplicationController"}, kindOf(p.Workload()))
}
