package kubeview

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
)

// csiStartTime is how long after a Node is Ready the driver may take to register.
const csiStartTime = 2 * time.Minute

// controlPlaneTaints mark the Nodes that a cluster may keep the driver off.
var controlPlaneTaints = []string{"node-role.kubernetes.io/control-plane", "CriticalAddonsOnly"}

// LacksCSIDriver reports whether the cluster is known not to run Hetzner's CSI driver: no Node has it,
// although a worker has had the time, and no volume needs it. A wrong yes would strand pods with volumes.
func (s *Snapshot) LacksCSIDriver(now time.Time) bool {
	hasDriver := func(n *Node) bool { return n.Labels[config.CSILocationLabel] != "" }
	wouldHaveIt := func(n *Node) bool {
		return n.ServerID != 0 && n.Ready && now.Sub(n.Since) >= csiStartTime &&
			!contract.HasTaint(n.Taints, controlPlaneTaints...)
	}
	return s.Current() && !s.hasHetznerVolume &&
		!slices.ContainsFunc(s.nodes, hasDriver) && slices.ContainsFunc(s.nodes, wouldHaveIt)
}
