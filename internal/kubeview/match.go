package kubeview

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
)

// uninitializedTaint is on a Node until the cloud controller manager has given it a provider id. No pod runs there.
const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// MatchedByName returns a snapshot in which a Node whose provider id is not Hetzner's, such as k3s://web-1,
// stands for the server of its name. serverNamed returns that server's id, or 0.
func (s *Snapshot) MatchedByName(serverNamed func(name string) int64) *Snapshot {
	matched := s
	for i, node := range s.Nodes() {
		if node.ServerID != 0 || providerid.IsHetzners(node.ProviderID) || node.awaitsProviderID() {
			continue
		}
		server := serverNamed(node.Name)
		if server == 0 || s.byServer[server] != nil {
			continue
		}
		if matched == s {
			matched = new(*s)
			matched.nodes, matched.byServer = slices.Clone(s.nodes), maps.Clone(s.byServer)
		}
		node = new(*node)
		node.ServerID, node.MatchedByName = server, true
		matched.nodes[i], matched.byServer[server] = node, node
	}
	return matched
}

func (n *Node) awaitsProviderID() bool {
	return n.ProviderID == "" &&
		slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == uninitializedTaint })
}
