package demo

import (
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// caller makes the calls that cluster-autoscaler would, in a cluster that every running server joins.
type caller struct {
	provider *hetzner.CloudProvider
	cloud    *simulator.Cloud
	cluster  cluster
	joined   map[int64]bool
}

// scan is the start of one loop. It returns the Nodes' servers by group.
func (c caller) scan(ctx context.Context) (map[string][]simulator.Server, error) {
	time.Sleep(scanInterval)
	if err := c.provider.Refresh(); err != nil {
		return nil, err
	}
	groups := map[string][]simulator.Server{}
	for _, server := range c.running() {
		if !c.joined[server.ID] {
			c.joined[server.ID] = true
			c.cluster.nodes.Add(nodeOf(server))
			if server.Labels[config.ReplacesLabel] == "" {
				c.cluster.schedule(server.Name, server.Name)
			}
		}
		if group := c.provider.NodeGroupForNode(nodeOf(server)); group != nil {
			groups[group.ID()] = append(groups[group.ID()], server)
		}
	}
	return groups, ctx.Err()
}

func (c caller) running() []simulator.Server {
	return slices.DeleteFunc(c.cloud.Servers(), func(s simulator.Server) bool { return s.Status != simulator.Running })
}

// order grows an empty group, scans until each instance runs or has failed, and returns the failed ones.
func (c caller) order(ctx context.Context, group *hetzner.NodeGroup, count int) (failed []hetzner.Instance, err error) {
	if err := group.IncreaseSize(count); err != nil {
		return nil, err
	}
	for {
		servers, err := c.scan(ctx)
		failed = slices.DeleteFunc(group.Nodes(), func(in hetzner.Instance) bool { return in.ErrorInfo == nil })
		if err != nil || len(servers[group.ID()])+len(failed) == count {
			return failed, err
		}
	}
}

// drain moves the pod of an old server to its replacement, and deletes the server.
func (c caller) drain(ctx context.Context, group *hetzner.NodeGroup, old simulator.Server) error {
	for _, server := range c.running() {
		if server.Labels[config.ReplacesLabel] == strconv.FormatInt(old.ID, 10) {
			c.cluster.schedule(old.Name, server.Name)
		}
	}
	node := nodeOf(old)
	defer c.cluster.nodes.Delete(node)
	// The taint says when the drain began, in whole seconds. Rounded up, that is after the server changed groups.
	node.Spec.Taints = []corev1.Taint{{Key: contract.DrainTaint, Value: strconv.FormatInt(time.Now().Unix()+1, 10)}}
	return group.DeleteNodes(ctx, []*corev1.Node{node})
}

// empty deletes all of a group's instances.
func empty(ctx context.Context, group *hetzner.NodeGroup) error {
	var nodes []*corev1.Node
	for _, in := range group.Nodes() {
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: in.ID}}
		node.Name, nodes = in.ID, append(nodes, node)
	}
	return group.DeleteNodes(ctx, nodes)
}
