// Package expander translates cluster-autoscaler's gRPC expander protocol to
// the provider. It decides nothing itself.
package expander

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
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
		grpc.ForceServerCodecV2(codec{}),
	)
	// The handler of a stream receives its request itself, so it learns of one that is too large.
	// The autoscaler logs such a failure only from -v=4 on.
	bestOptions := func(_ any, stream grpc.ServerStream) error {
		var offered []hetzner.ExpansionOption
		if err := stream.RecvMsg(&offered); err != nil {
			log.Error(err, "A call to the expander failed, so the autoscaler chooses without it")
			return err
		}
		return stream.SendMsg(provider.BestOptions(offered))
	}
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "grpcplugin.Expander",
		Streams:     []grpc.StreamDesc{{StreamName: "BestOptions", Handler: bestOptions}},
	}, nil)
	return server
}
