package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc/pb"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const month = 730 * time.Hour

// caller makes the calls that cluster-autoscaler would, in a cluster that every running server has joined.
type caller struct {
	client pb.CloudProviderClient
	cloud  *simulator.Cloud
}

// scan is the start of one loop. It returns the Nodes' servers by group.
func (c caller) scan(ctx context.Context) (map[string][]simulator.Server, error) {
	time.Sleep(scanInterval)
	if _, err := c.client.Refresh(ctx, &pb.Empty{}); err != nil {
		return nil, err
	}
	return c.groups(ctx)
}

func (c caller) increase(ctx context.Context, group string, delta int) error {
	_, err := c.client.NodeGroupIncreaseSize(ctx, &pb.ResizeRequest{Id: group, Delta: int32(delta)})
	return err
}

// settle scans until each instance of the groups runs or has failed, and returns the failed ones.
func (c caller) settle(ctx context.Context, groups ...string) (failed []*pb.Instance, err error) {
	for len(groups) > 0 {
		if _, err := c.scan(ctx); err != nil {
			return nil, err
		}
		size, err := c.client.NodeGroupTargetSize(ctx, &pb.GroupRequest{Id: groups[0]})
		if err != nil {
			return nil, err
		}
		nodes, err := c.client.NodeGroupNodes(ctx, &pb.GroupRequest{Id: groups[0]})
		if err != nil {
			return nil, err
		}
		settled := slices.DeleteFunc(nodes.GetInstances(), func(i *pb.Instance) bool {
			return i.GetStatus().GetState() != pb.InstanceStatus_RUNNING && i.GetStatus().GetErrorInfo() == nil
		})
		if len(settled) == int(size.GetTargetSize()) {
			failed = append(failed, slices.DeleteFunc(settled, func(i *pb.Instance) bool { return i.GetStatus().GetErrorInfo() == nil })...)
			groups = groups[1:]
		}
	}
	return failed, nil
}

// openFallback returns the pool's first fallback that has room to grow.
func (c caller) openFallback(ctx context.Context, pool string) (string, error) {
	groups, err := c.client.NodeGroups(ctx, &pb.Empty{})
	if err != nil {
		return "", err
	}
	for _, group := range groups.GetNodeGroups() {
		if strings.HasPrefix(group.GetId(), pool+"@") && group.GetMaxSize() > 0 {
			return group.GetId(), nil
		}
	}
	return "", fmt.Errorf("no fallback of %s is open", pool)
}

func (c caller) remove(ctx context.Context, group string, instances []*pb.Instance) error {
	req := &pb.DeleteNodesRequest{Id: group}
	for _, instance := range instances {
		req.Nodes = append(req.Nodes, &pb.Node{Name: instance.GetId(), ProviderId: instance.GetId()})
	}
	_, err := c.client.NodeGroupDeleteNodes(ctx, req)
	return err
}

func (c caller) removeAll(ctx context.Context) error {
	groups, err := c.client.NodeGroups(ctx, &pb.Empty{})
	if err != nil {
		return err
	}
	for _, group := range groups.GetNodeGroups() {
		nodes, err := c.client.NodeGroupNodes(ctx, &pb.GroupRequest{Id: group.GetId()})
		if err != nil {
			return err
		}
		if err := c.remove(ctx, group.GetId(), nodes.GetInstances()); err != nil {
			return err
		}
	}
	return nil
}

// nodeOf returns the Node that a server registers once it runs.
func nodeOf(server simulator.Server) *pb.Node {
	return &pb.Node{Name: server.Name, ProviderId: providerid.ForServer(server.ID)}
}

// groups asks for the group of each Node, and returns the servers by group.
func (c caller) groups(ctx context.Context) (map[string][]simulator.Server, error) {
	groups := map[string][]simulator.Server{}
	for _, server := range c.cloud.Servers() {
		if server.Status != simulator.Running {
			continue
		}
		answer, err := c.client.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{Node: nodeOf(server)})
		if err != nil {
			return nil, err
		}
		id := answer.GetNodeGroup().GetId()
		groups[id] = append(groups[id], server)
	}
	return groups, nil
}

// scaleDown tries twice, as the autoscaler would: without a view of the cluster, the first deletion after a change of groups is refused.
func (c caller) scaleDown(ctx context.Context, group string, server simulator.Server) error {
	request := &pb.DeleteNodesRequest{Id: group, Nodes: []*pb.Node{nodeOf(server)}}
	if _, err := c.client.NodeGroupDeleteNodes(ctx, request); err == nil {
		return nil
	}
	_, err := c.client.NodeGroupDeleteNodes(ctx, request)
	return err
}

func (c caller) monthlyPrice(ctx context.Context, server simulator.Server) (float64, error) {
	now := time.Now()
	answer, err := c.client.PricingNodePrice(ctx, &pb.NodePriceRequest{Node: nodeOf(server), Start: timestamppb.New(now), End: timestamppb.New(now.Add(month))})
	return answer.GetPrice(), err
}
