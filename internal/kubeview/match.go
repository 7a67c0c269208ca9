package kubeview

import (
	"maps"
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
)

// MatchedByName returns a snapshot in which a Node whose provider id is not Hetzner's, such as k3s://web-1,
// stands for the server of its name. serverNamed returns that server's id, or 0.
func (s *Snapshot) MatchedByName(serverNamed func(name string) int64) *Snapshot {
	matched := s
	for i, node := range s.Nodes() {
		awaitsID := node.ProviderID == "" && contract.HasTaint(node.Taints, contract.UninitializedTaint)
		if node.ServerID != 0 || providerid.IsHetzners(node.ProviderID) || awaitsID {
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
