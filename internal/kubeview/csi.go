package kubeview

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// csiLocationLabel is on each Node where Hetzner's CSI driver has registered.
	csiLocationLabel = "csi.hetzner.cloud/location"
	// csiStartTime is how long after a Node is Ready the driver may take to register.
	csiStartTime = 2 * time.Minute
)

// controlPlaneTaints mark the Nodes that a cluster may keep the driver off.
var controlPlaneTaints = []string{"node-role.kubernetes.io/control-plane", "CriticalAddonsOnly"}

// LacksCSIDriver reports whether the cluster is known not to run Hetzner's CSI driver: no Node has it,
// although a worker has had the time, and no volume needs it. A wrong yes would strand pods with volumes.
func (s *Snapshot) LacksCSIDriver(now time.Time) bool {
	hasDriver := func(n *Node) bool { return n.Labels[csiLocationLabel] != "" }
	wouldHaveIt := func(n *Node) bool {
		return n.ServerID != 0 && n.Ready && now.Sub(n.Since) >= csiStartTime &&
			!slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool {
				return slices.Contains(controlPlaneTaints, t.Key)
			})
	}
	return s.Current() && !s.hasHetznerVolume &&
		!slices.ContainsFunc(s.nodes, hasDriver) && slices.ContainsFunc(s.nodes, wouldHaveIt)
}
