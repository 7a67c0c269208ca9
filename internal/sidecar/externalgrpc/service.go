// Package externalgrpc translates cluster-autoscaler's externalgrpc protocol to
// the provider. It decides nothing itself.
package externalgrpc

import (
	"cmp"
	"context"
	"math"

	"github.com/samber/lo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc/pb"
)

// Register has server answer the autoscaler on behalf of provider.
func Register(server grpc.ServiceRegistrar, provider *hetzner.CloudProvider) {
	pb.RegisterCloudProviderServer(server, &service{provider: provider})
}

type service struct {
	pb.UnsafeCloudProviderServer // An RPC without a method must not compile.
	provider                     *hetzner.CloudProvider
}

func (s *service) Refresh(_ context.Context, _ *emptypb.Empty) (*emptypb.Empty, error) {
	return done(codes.Unavailable, s.provider.Refresh())
}

// Cleanup does nothing: this server outlives the autoscaler that is stopping.
func (*service) Cleanup(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (s *service) NodeGroups(_ context.Context, _ *emptypb.Empty) (*pb.NodeGroupsResponse, error) {
	groups := lo.Map(s.provider.NodeGroups(), func(g *hetzner.NodeGroup, _ int) *pb.NodeGroup { return wireGroup(g) })
	return &pb.NodeGroupsResponse{NodeGroups: groups}, nil
}

func (s *service) NodeGroupForNode(
	_ context.Context, req *pb.NodeGroupForNodeRequest,
) (*pb.NodeGroupForNodeResponse, error) {
	node := kubernetesNode(req.GetNode())
	group := s.provider.NodeGroupForNode(node)
	if group == nil {
		return &pb.NodeGroupForNodeResponse{NodeGroup: &pb.NodeGroup{}}, nil
	}
	wire := wireGroup(group)
	if s.provider.IsHeld(node) {
		// The autoscaler caches this answer for the one Node, and reads its min only
		// to allow a scale-down. It grows a group to the min that NodeGroups gives.
		wire.MinSize = math.MaxInt32
	}
	return &pb.NodeGroupForNodeResponse{NodeGroup: wire}, nil
}

func (s *service) GPULabel(_ context.Context, _ *emptypb.Empty) (*pb.GPULabelResponse, error) {
	return &pb.GPULabelResponse{Label: s.provider.GPULabel()}, nil
}

// GetAvailableGPUTypes lists none: Hetzner Cloud has no server type with a GPU.
func (*service) GetAvailableGPUTypes(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (s *service) PricingNodePrice(_ context.Context, req *pb.NodePriceRequest) (*pb.PriceResponse, error) {
	start, end := cmp.Or(req.GetStart(), req.GetLegacyStart()), cmp.Or(req.GetEnd(), req.GetLegacyEnd())
	return wirePrice(s.provider.Pricing().NodePrice(kubernetesNode(req.GetNode()), start.AsTime(), end.AsTime()))
}

func (s *service) PricingPodPrice(_ context.Context, req *pb.PodPriceRequest) (*pb.PriceResponse, error) {
	encoded := req.GetPod()
	if len(encoded) == 0 {
		encoded = req.GetLegacyPod()
	}
	var pod corev1.Pod
	if err := pod.Unmarshal(encoded); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "decode the pod: %v", err)
	}
	start, end := cmp.Or(req.GetStart(), req.GetLegacyStart()), cmp.Or(req.GetEnd(), req.GetLegacyEnd())
	return wirePrice(s.provider.Pricing().PodPrice(&pod, start.AsTime(), end.AsTime()))
}

func (s *service) NodeGroupTargetSize(_ context.Context, req *pb.GroupRequest) (*pb.TargetSizeResponse, error) {
	group, err := s.group(req.GetId())
	if err != nil {
		return nil, err
	}
	return &pb.TargetSizeResponse{TargetSize: int32(group.TargetSize())}, nil
}

func (s *service) NodeGroupIncreaseSize(_ context.Context, req *pb.ResizeRequest) (*emptypb.Empty, error) {
	group, err := s.group(req.GetId())
	if err != nil {
		return nil, err
	}
	return done(codes.FailedPrecondition, group.IncreaseSize(int(req.GetDelta())))
}

func (s *service) NodeGroupDecreaseTargetSize(_ context.Context, req *pb.ResizeRequest) (*emptypb.Empty, error) {
	group, err := s.group(req.GetId())
	if err != nil {
		return nil, err
	}
	return done(codes.FailedPrecondition, group.DecreaseTargetSize(int(req.GetDelta())))
}

func (s *service) NodeGroupDeleteNodes(ctx context.Context, req *pb.DeleteNodesRequest) (*emptypb.Empty, error) {
	group, err := s.group(req.GetId())
	if err != nil {
		return nil, err
	}
	nodes := lo.Map(req.GetNodes(), func(node *pb.Node, _ int) *corev1.Node { return kubernetesNode(node) })
	return done(codes.Aborted, group.DeleteNodes(ctx, nodes))
}

func (s *service) NodeGroupNodes(_ context.Context, req *pb.GroupRequest) (*pb.NodesResponse, error) {
	group, err := s.group(req.GetId())
	if err != nil {
		return nil, err
	}
	resp := &pb.NodesResponse{}
	for _, instance := range group.Nodes() {
		wire := &pb.InstanceStatus{State: pb.InstanceStatus_State(instance.State)}
		if e := instance.ErrorInfo; e != nil {
			wire.ErrorInfo = &pb.InstanceErrorInfo{
				ErrorCode: e.ErrorCode, ErrorMessage: e.ErrorMessage, ErrorClass: int32(e.ErrorClass),
			}
		}
		resp.Instances = append(resp.Instances, &pb.Instance{Id: instance.ID, Status: wire})
	}
	return resp, nil
}

func (s *service) NodeGroupTemplateNodeInfo(_ context.Context, req *pb.GroupRequest) (*pb.TemplateResponse, error) {
	group, err := s.group(req.GetId())
	if err != nil {
		return nil, err
	}
	node, err := group.TemplateNodeInfo().Node.Marshal()
	if err != nil {
		return nil, status.Errorf(codes.Internal, "encode the template: %v", err)
	}
	return &pb.TemplateResponse{Node: node, LegacyNode: node}, nil
}

func (s *service) group(id string) (*hetzner.NodeGroup, error) {
	if group := s.provider.NodeGroup(id); group != nil {
		return group, nil
	}
	return nil, status.Errorf(codes.NotFound, "no node group %q", id)
}

func done(code codes.Code, err error) (*emptypb.Empty, error) {
	if err != nil {
		return nil, status.Error(code, err.Error())
	}
	return &emptypb.Empty{}, nil
}

func wirePrice(price float64, err error) (*pb.PriceResponse, error) {
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &pb.PriceResponse{Price: price}, nil
}

func wireGroup(group *hetzner.NodeGroup) *pb.NodeGroup {
	return &pb.NodeGroup{
		Id: group.ID(), MinSize: int32(group.MinSize()), MaxSize: int32(group.MaxSize()), Debug: group.Debug(),
	}
}

func kubernetesNode(node *pb.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.GetName(), Labels: node.GetLabels(), Annotations: node.GetAnnotations(),
		},
		Spec: corev1.NodeSpec{ProviderID: node.GetProviderId()},
	}
}
