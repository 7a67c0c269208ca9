package externalgrpc

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc/pb"
)

// NodeGroupGetOptions answers empty to leave the autoscaler its defaults. Any
// other answer replaces them all, so it is a changed clone of them. That also keeps
// the fields that a newer autoscaler sends and this version does not know.
func (s *service) NodeGroupGetOptions(_ context.Context, req *pb.OptionsRequest) (*pb.OptionsResponse, error) {
	group, defaults := s.provider.NodeGroup(req.GetId()), req.GetDefaults()
	if group == nil || defaults == nil {
		return &pb.OptionsResponse{}, nil
	}
	// The versions that dropped the legacy fields have a start-up time, which the wire lacks.
	zeroesStartupTime := defaults.GetLegacyScaleDownUnneeded() == nil
	options := group.GetOptions(hetzner.AutoscalingOptions{
		ScaleDownUtilizationThreshold:    defaults.GetScaleDownUtilizationThreshold(),
		ScaleDownGpuUtilizationThreshold: defaults.GetScaleDownGpuUtilizationThreshold(),
		ScaleDownUnneededTime: duration(defaults.GetScaleDownUnneeded(),
			defaults.GetLegacyScaleDownUnneeded()),
		ScaleDownUnreadyTime: duration(defaults.GetScaleDownUnready(),
			defaults.GetLegacyScaleDownUnready()),
		MaxNodeProvisionTime: duration(defaults.GetMaxNodeProvision(),
			defaults.GetLegacyMaxNodeProvision()),
	}, zeroesStartupTime)
	if options == nil {
		return &pb.OptionsResponse{}, nil
	}
	wire := proto.CloneOf(defaults)
	wire.ScaleDownUtilizationThreshold = options.ScaleDownUtilizationThreshold
	wire.ScaleDownGpuUtilizationThreshold = options.ScaleDownGpuUtilizationThreshold
	wire.ScaleDownUnneeded, wire.LegacyScaleDownUnneeded = wireDuration(options.ScaleDownUnneededTime)
	wire.ScaleDownUnready, wire.LegacyScaleDownUnready = wireDuration(options.ScaleDownUnreadyTime)
	wire.MaxNodeProvision, wire.LegacyMaxNodeProvision = wireDuration(options.MaxNodeProvisionTime)
	return &pb.OptionsResponse{Options: wire}, nil
}

func duration(current *durationpb.Duration, legacy *pb.Options_LegacyDuration) time.Duration {
	if current != nil {
		return current.AsDuration()
	}
	return time.Duration(legacy.GetNanoseconds())
}

// wireDuration fills both forms, even for zero: an old client that misses its own panics.
func wireDuration(d time.Duration) (*durationpb.Duration, *pb.Options_LegacyDuration) {
	return durationpb.New(d), &pb.Options_LegacyDuration{Nanoseconds: d.Nanoseconds()}
}
