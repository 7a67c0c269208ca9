package scenario

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// publish adds a snapshot that the pools' selector prefers to all before it.
func (w *World) publish(image int64) {
	w.Cloud.AddSnapshot(image, "x86", map[string]string{"os": "talos"})
}

func (w *World) annotate(n *kube.Node, key, value string) {
	w.UpdateNode(n.Name, func(node *corev1.Node) { node.Annotations[key] = value })
}

func (w *World) powerOff(server simulator.Server) {
	w.Cloud.UpdateServer(server.ID, func(s *simulator.Server) { s.Status = simulator.Off })
}

// breakServers sets the health of all that match, now or later. The others are healthy.
func (w *World) breakServers(match func(simulator.Server) bool, health kube.Health) {
	w.SetHealth(func(s simulator.Server) kube.Health {
		if match(s) {
			return health
		}
		return kube.Healthy
	})
}

func (w *World) healServers() { w.breakServers(anyServer, kube.Healthy) }
