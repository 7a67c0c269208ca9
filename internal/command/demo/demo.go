// Package demo runs the real provider and gRPC server against the simulator,
// and calls them as cluster-autoscaler would.
package demo

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc/pb"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/serve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	bootTime     = time.Second
	scanInterval = 100 * time.Millisecond
	anyLoopback  = "127.0.0.1:0"
	// speed turns ten minutes into five seconds.
	speed = 120
	// timeout ends a demo that is stuck.
	timeout = 2 * time.Minute

	clusterConfig = `{
	  "imagesForArch": {"amd64": "ubuntu-24.04", "arm64": "ubuntu-24.04"},
	  "nodeConfigs": {
	    "edge":    {"firewalls": ["edge"]},
	    "workers": {"publicIPv4": false, "fallbacks": [{"serverType": "cpx32"}], "replace": {"when": ["fallback"]}}
	  }
	}`
)

var pools = []string{"0:3:cx23:fsn1:edge", "0:10:cx33:fsn1:workers"}

// quickTimings shorten the fixed waits of a replacement.
func quickTimings() *contract.Timings {
	t := contract.Stock()
	for _, pause := range []*time.Duration{&t.TryPeriod, &t.TrySpacing, &t.ReadyTime, &t.ShowTime} {
		*pause /= speed
	}
	t.FirstHour = 0
	return &t
}

// Run plays the demo and tells it on out.
func Run(ctx context.Context, out io.Writer) (err error) {
	cloud := simulator.New(simulator.Options{BootTime: bootTime})
	cloud.AddSampleProject()
	endpoint, stopCloud, err := cloud.Listen(ctx, anyLoopback)
	if err != nil {
		return err
	}
	defer stopCloud()

	env := map[string]string{
		config.EnvEndpoint:      endpoint,
		config.EnvToken:         "demo",
		config.EnvFirewall:      "cluster",
		config.EnvNetwork:       "k8s",
		config.EnvClusterConfig: base64.StdEncoding.EncodeToString([]byte(clusterConfig)),
	}
	ctx, stopServer := context.WithTimeout(klog.NewContext(ctx, logr.Discard()), timeout)
	defer stopServer()
	server, err := serve.Listen(ctx, serve.Options{
		Address: anyLoopback, MetricsAddress: anyLoopback, Security: serve.Security{Insecure: true},
		Provider: hetzner.Options{NodeGroupSpecs: pools, Getenv: func(name string) string { return env[name] }, Timings: quickTimings()},
	})
	if err != nil {
		return err
	}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Run(ctx) }()
	defer func() {
		stopServer()
		err = errors.Join(err, <-stopped)
	}()

	conn, err := grpc.NewClient(server.Address(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	return (&story{caller{pb.NewCloudProviderClient(conn), cloud}, out}).tell(ctx)
}
