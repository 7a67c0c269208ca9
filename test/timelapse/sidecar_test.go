//go:build hetzner

package timelapse

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync/atomic"
	"time"
	_ "unsafe" // for go:linkname

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/autoscaler/cluster-autoscaler/cloudprovider"
	"k8s.io/autoscaler/cluster-autoscaler/cloudprovider/builder"
	_ "k8s.io/autoscaler/cluster-autoscaler/cloudprovider/externalgrpc" // for newGRPCClient
	"k8s.io/autoscaler/cluster-autoscaler/cloudprovider/externalgrpc/protos"
	coreoptions "k8s.io/autoscaler/cluster-autoscaler/core/options"
	"k8s.io/autoscaler/cluster-autoscaler/expander"
	"k8s.io/autoscaler/cluster-autoscaler/expander/factory"
	"k8s.io/autoscaler/cluster-autoscaler/simulator/framework"
	"k8s.io/client-go/informers"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/scenario"
	_ "github.com/hetznerautoscaler/hetzner-autoscaler/test/timelapse/protonames" // See there.
)

// newGRPCClient is the autoscaler's own client. Its exported constructor dials a socket, which would stop virtual time.
//
//go:linkname newGRPCClient k8s.io/autoscaler/cluster-autoscaler/cloudprovider/externalgrpc.newExternalGrpcCloudProvider
func newGRPCClient(
	protos.CloudProviderClient, time.Duration, *cloudprovider.ResourceLimiter,
) cloudprovider.CloudProvider

// sidecar is the provider behind its gRPC service, and the connection to it.
// Each message is encoded and decoded, in memory.
type sidecar struct {
	grpc.ClientConnInterface // The protocol has no streams.
	setup                    scenario.Setup
	provider                 atomic.Pointer[hetzner.CloudProvider]
	// service is nil while the sidecar is down.
	service atomic.Pointer[service]
}

type service struct {
	methods        []grpc.MethodDesc
	implementation any
}

func startSidecar(setup scenario.Setup) *sidecar {
	s := &sidecar{setup: setup}
	s.start()
	return s
}

func (s *sidecar) start() {
	s.provider.Store(s.setup.NewProvider())
	externalgrpc.Register(s, s.provider.Load())
}

func (s *sidecar) kill() {
	s.service.Store(nil)
	require.NoError(s.setup.T, s.provider.Load().Cleanup(context.Background()))
}

func (s *sidecar) restart() {
	s.kill()
	s.start()
}

func (s *sidecar) RegisterService(description *grpc.ServiceDesc, implementation any) {
	s.service.Store(&service{description.Methods, implementation})
}

func (s *sidecar) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	service := s.service.Load()
	if service == nil {
		return status.Error(codes.Unavailable, "connection refused")
	}
	i := slices.IndexFunc(service.methods, func(m grpc.MethodDesc) bool { return m.MethodName == path.Base(method) })
	answer, err := service.methods[i].Handler(service.implementation, ctx, func(decoded any) error {
		return send(request, decoded)
	}, nil)
	if err != nil {
		return err
	}
	return send(answer, reply)
}

func send(from, to any) error {
	wire, err := proto.Marshal(from.(proto.Message))
	if err != nil {
		return err
	}
	return proto.Unmarshal(wire, to.(proto.Message))
}

// register returns a name under which the autoscaler finds this sidecar, with
// --expander=grpc,least-waste if the mode has it.
func (s *sidecar) register() (name string) {
	const grpcTimeout = 5 * time.Second
	name = fmt.Sprintf("sidecar-%p", s)
	builder.RegisterCloudProvider(name, func(
		opts *coreoptions.AutoscalerOptions, _ cloudprovider.NodeGroupDiscoveryOptions,
		limiter *cloudprovider.ResourceLimiter, _ informers.SharedInformerFactory,
	) cloudprovider.CloudProvider {
		client := newGRPCClient(protos.NewCloudProviderClient(s), grpcTimeout, limiter)
		if s.setup.Mode.Expander {
			expanders := factory.NewFactory()
			expanders.RegisterDefaultExpanders(client, opts.AutoscalingKubeClients,
				opts.KubeClient, opts.ConfigNamespace, "", "")
			expanders.RegisterFilter(name, func() expander.Filter { return s })
			strategy, err := expanders.Build([]string{name, opts.ExpanderNames})
			require.NoError(s.setup.T, err)
			opts.ExpanderStrategy = strategy
		}
		return client
	})
	return name
}

func (s *sidecar) BestOptions(options []expander.Option, _ map[string]*framework.NodeInfo) []expander.Option {
	var offered []hetzner.ExpansionOption
	for _, option := range options {
		offered = append(offered, hetzner.ExpansionOption{
			NodeGroupID: option.NodeGroup.Id(), NodeCount: option.NodeCount, Pods: len(option.Pods),
		})
	}
	var best []expander.Option
	for _, kept := range s.provider.Load().BestOptions(offered) {
		best = append(best, options[slices.IndexFunc(offered, func(o hetzner.ExpansionOption) bool {
			return o.NodeGroupID == kept.NodeGroupID
		})])
	}
	return best
}
