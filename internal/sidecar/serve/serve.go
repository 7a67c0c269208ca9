// Package serve runs the provider behind its gRPC, expander, metrics and health endpoints.
package serve

import (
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
	"golang.org/x/sync/errgroup"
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

// Options configures a Server.
type Options struct {
	Address, MetricsAddress string
	Security                Security
	Expander                Expander
	Cluster                 Cluster
	// Provider needs its Getenv. The server sets its Registerer, its KubeClient and what concerns the expander.
	Provider hetzner.Options
}

// Server is a set of bound ports, waiting for Run.
type Server struct {
	provider                         hetzner.Options
	credentials, expanderCredentials credentials.TransportCredentials
	grpc, http                       net.Listener
	expander                         net.Listener // nil without the expander
	ready                            atomic.Bool
	// running is nil until the provider has started.
	running atomic.Pointer[hetzner.CloudProvider]
}

// Listen checks the options, binds the ports and loads or makes the expander's
// certificate, before any API request is spent.
func Listen(ctx context.Context, opts Options) (_ *Server, err error) {
	s, log := &Server{provider: opts.Provider}, klog.FromContext(ctx)
	s.provider.Expander, s.provider.ExpanderCheapest = opts.Expander.Enabled(), opts.Expander.Cheapest
	s.provider.Sidecar = true
	var securityErr, clusterErr error
	s.credentials, securityErr = opts.Security.Credentials(log)
	s.provider.KubeClient, clusterErr = opts.Cluster.client(log, opts.Provider.Getenv)
	if err := errors.Join(securityErr, clusterErr, opts.Expander.Check()); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.closePorts()
		}
	}()
	var lc net.ListenConfig
	s.grpc, err = lc.Listen(ctx, "tcp", opts.Address)
	if err != nil {
		return nil, fmt.Errorf("--address: %w", err)
	}
	s.http, err = lc.Listen(ctx, "tcp", opts.MetricsAddress)
	if err != nil {
		return nil, fmt.Errorf("--metrics-address: %w", err)
	}
	if !opts.Expander.Enabled() {
		return s, nil
	}
	s.expander, err = lc.Listen(ctx, "tcp", opts.Expander.Address)
	if err != nil {
		return nil, fmt.Errorf("--expander-address: %w", err)
	}
	s.expanderCredentials, err = opts.Expander.credentials(log)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) closePorts() {
	for _, port := range []net.Listener{s.grpc, s.http, s.expander} {
		if port != nil {
			port.Close()
		}
	}
}

// Address returns where the gRPC server listens.
func (s *Server) Address() string { return s.grpc.Addr().String() }

// Run serves until ctx ends, which is no error.
func (s *Server) Run(ctx context.Context) error {
	defer s.closePorts()
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.provider.Registerer = registry

	klog.FromContext(ctx).Info("Listening", "address", s.Address(), "metricsAddress", s.http.Addr().String())
	// The HTTP server starts first: a start-up slowed by a scarce budget is still alive.
	web := &http.Server{Handler: s.handler(registry), ReadHeaderTimeout: shutdownGrace}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := web.Serve(s.http); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer web.Close()
		return s.serveProvider(groupCtx)
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// handler's health checks ignore the state of Hetzner's API: a restart cannot
// mend an outage, and would lose the queue.
func (s *Server) handler(registry *prometheus.Registry) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET "+status.Path, func(w http.ResponseWriter, r *http.Request) {
		if provider := s.running.Load(); provider != nil {
			provider.StatusHandler().ServeHTTP(w, r)
			return
		}
		http.Error(w, "starting", http.StatusServiceUnavailable)
	})
	return mux
}

func (s *Server) serveProvider(ctx context.Context) error {
	provider, err := hetzner.BuildHetzner(ctx, s.provider)
	if err != nil {
		return err
	}
	s.running.Store(provider)
	server, checks := grpc.NewServer(grpc.Creds(s.credentials)), health.NewServer()
	externalgrpc.Register(server, provider)
	grpc_health_v1.RegisterHealthServer(server, checks)

	log := klog.FromContext(ctx)
	failed := make(chan error, 2)
	go func() { failed <- server.Serve(s.grpc) }()
	stopExpander := func() {}
	if s.expander != nil {
		expanderServer := expander.NewServer(log, provider, s.expanderCredentials)
		stopExpander = expanderServer.Stop
		go func() { failed <- expanderServer.Serve(s.expander) }()
		log.Info("The expander is listening", "address", s.expander.Addr().String())
	}
	s.ready.Store(true)
	log.Info("Serving")
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	log.Info("Shutting down")
	s.ready.Store(false)
	checks.Shutdown()
	defer time.AfterFunc(shutdownGrace, server.Stop).Stop()
	server.GracefulStop()
	stopExpander() // No order can follow its answers now.
	return errors.Join(err, provider.Cleanup(context.WithoutCancel(ctx)))
}
