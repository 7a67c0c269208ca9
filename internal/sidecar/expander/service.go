// Package expander translates cluster-autoscaler's gRPC expander protocol to
// the provider. It decides nothing itself.
package expander

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/stats"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/expander/pb"
)

// MaxRequestBytes is far above gRPC's default, as each option repeats its pods
// whole. A larger request is refused by its length prefix, unread.
const MaxRequestBytes = 100 << 20

// NewServer returns a server that answers the autoscaler on behalf of provider.
// It has a codec of its own, so no other service can share it.
func NewServer(
	log klog.Logger, provider *hetzner.CloudProvider, transport credentials.TransportCredentials,
) *grpc.Server {
	server := grpc.NewServer(
		grpc.Creds(transport),
		grpc.MaxRecvMsgSize(MaxRequestBytes),
		grpc.MaxConcurrentStreams(1), // gRPC holds each request whole, and the autoscaler asks one at a time.
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)}),
		grpc.StatsHandler(failureLog{log}),
	)
	pb.RegisterExpanderServer(server, &service{provider: provider})
	return server
}

type service struct {
	pb.UnsafeExpanderServer // An RPC without a method must not compile.
	provider                *hetzner.CloudProvider
}

func (s *service) BestOptions(_ context.Context, req *pb.BestOptionsRequest) (*pb.BestOptionsResponse, error) {
	var offered []hetzner.ExpansionOption
	for _, option := range req.GetOptions() {
		offered = append(offered, hetzner.ExpansionOption{
			NodeGroupID: option.GetNodeGroupId(),
			NodeCount:   int(option.GetNodeCount()), Pods: int(option.GetPodCount()),
		})
	}
	resp := &pb.BestOptionsResponse{}
	for _, option := range s.provider.BestOptions(offered) {
		resp.Options = append(resp.Options, &pb.Option{NodeGroupId: option.NodeGroupID})
	}
	return resp, nil
}

// failureLog logs failed calls, which the autoscaler does only from -v=4 on. An
// interceptor would miss them: they fail before it runs.
type failureLog struct {
	log klog.Logger
}

func (f failureLog) HandleRPC(_ context.Context, event stats.RPCStats) {
	if end, ok := event.(*stats.End); ok && end.Error != nil {
		f.log.Error(end.Error, "A call to the expander failed, so the autoscaler chooses without it")
	}
}

func (failureLog) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (failureLog) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (failureLog) HandleConn(context.Context, stats.ConnStats)                       {}
