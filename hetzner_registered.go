package hetzner

import (
	"context"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/providerid"
)

// isRegistered tells a Node of the cluster from those that the autoscaler makes
// up: stand-ins named after an instance id, and copies for its simulations.
func isRegistered(node *corev1.Node) bool {
	return node.Name != node.Spec.ProviderID && !strings.HasPrefix(node.Name, "template-node-for-")
}

// noteRegistered learns what a real Node proves about its server: that it is
// this cluster's, and may hold pods. It returns the server's instance, if any.
func (m *manager) noteRegistered(node *corev1.Node, in *instance) *instance {
	if in == nil {
		id, _ := providerid.Server(node.Spec.ProviderID)
		s := m.table.unclaimed[id]
		p := m.poolByName[s.pool]
		if p == nil {
			return nil
		}
		delete(m.table.unclaimed, id)
		in = m.admit(p, s, true)
		m.startLabelling(in)
	}
	in.joined, in.discarded = true, false
	if in.phase == discarding {
		m.log.Info("A server that was given up has joined the cluster; keeping it", "group", in.group.id, "server", in.name, "id", in.server.id)
		in.cancelTask()
		m.table.setPhase(in, running)
	}
	m.checkLabels(node, in.group)
	return in
}

// startLabelling gives a claimed server the cluster label. If that fails, the next list asks for it again.
func (m *manager) startLabelling(in *instance) {
	m.startTask(in, func(ctx context.Context, _ *task) {
		// An update replaces all labels, so they must be fresh.
		found, err := m.readServer(ctx, in)
		if err == nil {
			if found == nil || config.OwnerOf(found.Labels, m.clusterName) != config.Unclaimed || ctx.Err() != nil {
				return
			}
			labels := maps.Clone(found.Labels)
			labels[config.ClusterLabel] = m.clusterName
			err = m.api.SetServerLabels(ctx, found.ID, labels)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if err == nil {
			in.server.owner = config.Ours
			m.table.wrote(in)
			m.labellingFails = false
			m.log.Info("Labelled a server as this cluster's", "group", in.group.id, "server", in.name, "id", in.server.id)
		} else if ctx.Err() == nil && !m.labellingFails {
			m.labellingFails = true
			m.log.Error(err, "Could not label a server as this cluster's; it counts all the same, and labelling is tried again", "group", in.group.id, "server", in.name, "id", in.server.id)
		}
	})
}

// checkLabels warns, once for each, of configured labels that a real Node lacks.
func (m *manager) checkLabels(node *corev1.Node, g *NodeGroup) {
	for key, want := range g.spec.Pool.Labels {
		if got, ok := node.Labels[key]; ok && got == want || g.pool.warnedLabels[key] {
			continue
		}
		g.pool.warnedLabels[key] = true
		m.log.Info("A Node lacks a label of its pool. Labels in nodeConfigs only describe the template; the kubelet must set them, with --node-labels in the pool's cloudInit",
			"pool", g.pool.name, "node", node.Name, "label", key+"="+want)
	}
}
