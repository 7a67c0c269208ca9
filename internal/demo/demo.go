// Package demo runs the real provider and gRPC server against the simulator,
// and calls them as cluster-autoscaler would.
package demo

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/externalgrpc/pb"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/serve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	bootTime     = time.Second
	scanInterval = 100 * time.Millisecond
	anyLoopback  = "127.0.0.1:0"

	clusterConfig = `{
	  "imagesForArch": {"amd64": "ubuntu-24.04", "arm64": "ubuntu-24.04"},
	  "nodeConfigs": {
	    "edge":    {"firewalls": ["edge"]},
	    "workers": {"publicIPv4": false, "fallbacks": [{"serverType": "cax21", "location": "nbg1"}]}
	  }
	}`
)

var pools = []string{"0:3:cx23:fsn1:edge", "0:10:cx33:fsn1:workers"}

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
	ctx, stopServer := context.WithCancel(klog.NewContext(ctx, logr.Discard()))
	defer stopServer()
	server, err := serve.Listen(ctx, serve.Options{
		Address: anyLoopback, MetricsAddress: anyLoopback, Security: serve.Security{Insecure: true},
		Provider: hetzner.Options{NodeGroupSpecs: pools, Getenv: func(name string) string { return env[name] }},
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
	return (&story{out: out, cloud: cloud, autoscaler: autoscaler{pb.NewCloudProviderClient(conn)}}).tell(ctx)
}

type story struct {
	autoscaler
	out   io.Writer
	cloud *simulator.Cloud
}

func (s *story) sayf(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *story) tell(ctx context.Context) error {
	s.sayf("The cloud in this demo is simulated: it needs no account and buys nothing.")
	s.sayf("The provider and its gRPC server are the real ones, called as cluster-autoscaler calls them.")
	s.sayf("Pools: --nodes=%s", strings.Join(pools, " --nodes="))
	for _, chapter := range []func(context.Context) error{s.grow, s.sellOut, s.shrink} {
		if err := chapter(ctx); err != nil {
			return err
		}
		if err := s.showCloud(); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) grow(ctx context.Context) error {
	s.sayf("\n1. Grow edge by 2 and workers by 3. Only edge has a firewall of its own.")
	if err := errors.Join(s.scan(ctx), s.increase(ctx, "edge", 2), s.increase(ctx, "workers", 3)); err != nil {
		return err
	}
	_, err := s.settle(ctx, "edge", "workers")
	return err
}

func (s *story) sellOut(ctx context.Context) error {
	s.sayf("\n2. cx33 sells out in fsn1. Grow workers by 2 more.")
	s.cloud.SetStock("cx33", "fsn1", 0)
	if err := s.increase(ctx, "workers", 2); err != nil {
		return err
	}
	failed, err := s.settle(ctx, "workers")
	if err != nil {
		return err
	}
	for _, instance := range failed {
		info := instance.GetStatus().GetErrorInfo()
		s.sayf("   %s: %s", info.GetErrorCode(), info.GetErrorMessage())
	}
	if err := s.remove(ctx, "workers", failed); err != nil {
		return err
	}
	fallback, err := s.openFallback(ctx, "workers")
	if err != nil {
		return err
	}
	s.sayf("   The fallback %s has opened, so the %d are ordered there.", fallback, len(failed))
	if err := s.increase(ctx, fallback, len(failed)); err != nil {
		return err
	}
	_, err = s.settle(ctx, fallback)
	return err
}

func (s *story) shrink(ctx context.Context) error {
	s.sayf("\n3. Shrink both pools to nothing.")
	if err := s.removeAll(ctx); err != nil {
		return err
	}
	time.Sleep(bootTime) // Deleting takes the simulator less than booting does.
	return nil
}

// showCloud prints the simulator's own records, not the provider's view of them.
func (s *story) showCloud() error {
	names := map[int64]string{simulator.FirewallCluster: "cluster", simulator.FirewallEdge: "edge", simulator.FirewallDB: "db"}
	servers := s.cloud.Servers()
	w := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	if len(servers) > 0 {
		fmt.Fprintln(w, "\n   SERVER\tTYPE\tLOCATION\tSTATUS\tPUBLIC IPV4\tFIREWALLS")
	}
	for _, server := range servers {
		var firewalls []string
		for _, id := range server.Firewalls {
			firewalls = append(firewalls, names[id])
		}
		fmt.Fprintf(w, "   %s\t%s\t%s\t%s\t%t\t%s\n", server.Name, server.Type, server.Location, server.Status, server.IPv4, strings.Join(firewalls, ", "))
	}
	fmt.Fprintf(w, "\n   The simulator holds %d servers. Requests so far: %d (%d creates, %d deletes, %d action polls).\n",
		len(servers), s.cloud.Requests(), s.cloud.Requests("POST /servers"), s.cloud.Requests("DELETE /servers/{id}"), s.cloud.Requests("GET /actions"))
	return w.Flush()
}
