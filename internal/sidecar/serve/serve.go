// Package serve runs the provider behind its gRPC, expander, metrics and health endpoints.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/expander"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc"
)

// shutdownGrace lets calls under way finish, within a Pod's default grace period.
const shutdownGrace = 10 * time.Second

// Options say what to serve, and where.
type Options struct {
	Address, MetricsAddress string
	Security                Security
	Expander                Expander
	Cluster                 Cluster
	// Provider needs its Getenv. The server sets its Registerer, its KubeClient and what concerns the expander.
	Provider hetzner.Options
}

// server is a set of bound ports.
type server struct {
	credentials, expanderCredentials credentials.TransportCredentials
	grpc, http                       net.Listener
	expander                         net.Listener // nil without the expander
	// provider is nil while it starts or stops.
	provider atomic.Pointer[hetzner.CloudProvider]
}

// Run serves until ctx ends, which is no error. It checks the options, binds the ports and loads or makes the
// expander's certificate before any API request is spent.
func Run(ctx context.Context, opts Options) (err error) {
	s, log := &server{}, klog.FromContext(ctx)
	opts.Provider.Expander, opts.Provider.ExpanderCheapest = opts.Expander.Enabled(), opts.Expander.Cheapest
	opts.Provider.Sidecar = true
	var securityErr, clusterErr error
	s.credentials, securityErr = opts.Security.Credentials(log)
	opts.Provider.KubeClient, clusterErr = opts.Cluster.client(log, opts.Provider.Getenv)
	if err := errors.Join(securityErr, clusterErr, opts.Expander.Check()); err != nil {
		return err
	}

	var lc net.ListenConfig
	if s.grpc, err = lc.Listen(ctx, "tcp", opts.Address); err != nil {
		return fmt.Errorf("--address: %w", err)
	}
	defer s.grpc.Close()
	if s.http, err = lc.Listen(ctx, "tcp", opts.MetricsAddress); err != nil {
		return fmt.Errorf("--metrics-address: %w", err)
	}
	defer s.http.Close()
	if opts.Expander.Enabled() {
		if s.expander, err = lc.Listen(ctx, "tcp", opts.Expander.Address); err != nil {
			return fmt.Errorf("--expander-address: %w", err)
		}
		defer s.expander.Close()
		if s.expanderCredentials, err = opts.Expander.credentials(log); err != nil {
			return err
		}
	}
	log.Info("Listening", "address", s.grpc.Addr().String(), "metricsAddress", s.http.Addr().String())
	if err := s.serve(ctx, opts.Provider); ctx.Err() == nil {
		return err
	}
	return nil
}

// serve returns once ctx has ended, or one of the ports has failed.
func (s *server) serve(ctx context.Context, opts hetzner.Options) error {
	log := klog.FromContext(ctx)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	opts.Registerer = registry
	// The HTTP server starts first: a start-up slowed by a scarce budget is still alive.
	web := &http.Server{Handler: s.handler(registry), ReadHeaderTimeout: shutdownGrace}
	defer web.Close()
	go func() { fail(web.Serve(s.http)) }()

	provider, err := hetzner.BuildHetzner(ctx, opts)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	rpc, checks := grpc.NewServer(grpc.Creds(s.credentials)), health.NewServer()
	externalgrpc.Register(rpc, provider)
	grpc_health_v1.RegisterHealthServer(rpc, checks)
	go func() { fail(rpc.Serve(s.grpc)) }()
	stopExpander := func() {}
	if s.expander != nil {
		expanderServer := expander.NewServer(log, provider, s.expanderCredentials)
		stopExpander = expanderServer.Stop
		go func() { fail(expanderServer.Serve(s.expander)) }()
		log.Info("The expander is listening", "address", s.expander.Addr().String())
	}
	s.provider.Store(provider)
	log.Info("Serving")
	<-ctx.Done()

	log.Info("Shutting down")
	s.provider.Store(nil)
	checks.Shutdown()
	defer time.AfterFunc(shutdownGrace, rpc.Stop).Stop()
	rpc.GracefulStop()
	stopExpander() // No order can follow its answers now.
	return errors.Join(context.Cause(ctx), provider.Cleanup(context.WithoutCancel(ctx)))
}

// handler's health checks ignore the state of Hetzner's API: a restart cannot
// mend an outage, and would lose the queue.
func (s *server) handler(registry *prometheus.Registry) http.Handler {
	ok := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", ok)
	mux.Handle("GET /readyz", s.whileServing(func(*hetzner.CloudProvider) http.Handler { return ok }))
	mux.Handle("GET "+status.Path, s.whileServing((*hetzner.CloudProvider).StatusHandler))
	return mux
}

func (s *server) whileServing(handlerOf func(*hetzner.CloudProvider) http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if provider := s.provider.Load(); provider != nil {
			handlerOf(provider).ServeHTTP(w, r)
			return
		}
		http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
	}
}
