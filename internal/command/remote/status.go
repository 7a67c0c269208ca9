package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

const loopback = "127.0.0.1"

// Status asks the provider that leads. If all are on standby, it returns what the first of those says.
func (c *Cluster) Status(ctx context.Context) (*status.Status, error) {
	replicas, err := c.mayLead(ctx, replica.hasProvider)
	if err != nil {
		return nil, c.blame(err)
	}
	var leaders []string
	var leading, standby *status.Status
	var failures error
	for _, r := range replicas {
		switch st, err := c.ask(ctx, r); {
		case err != nil:
			failures = errors.Join(failures, fmt.Errorf("ask Pod %s: %w", r, err))
		case st.Provider.Standby:
			standby = cmp.Or(standby, st)
		default:
			leading, leaders = st, append(leaders, r.String())
		}
	}
	switch {
	case len(leaders) > 1:
		return nil, c.blame(fmt.Errorf("several providers are at work: %s; choose one with --pod. "+
			"If they have the same pools, each buys servers; turn --leader-elect on", wording.Some(leaders)))
	case leading == nil && failures != nil:
		return nil, c.blame(failures)
	}
	return cmp.Or(leading, standby), nil
}

func (c *Cluster) ask(ctx context.Context, r replica) (*status.Status, error) {
	port, err := r.statusPort()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	address, err := c.forward(ctx, r, port)
	if err != nil {
		return nil, fmt.Errorf("forward its port %s: %w", port, err)
	}
	st, err := status.Fetch(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("its port %s gave no status. It may still be starting, or have upstream's provider "+
			"or an older one; see its log: %w", port, errors.Unwrap(err)) // The local address would only mislead.
	}
	st.Problems.Addf(config.Notice, "context "+c.Context, "asked Pod %s", r)
	return st, nil
}

// forward returns an address on this host's loopback that leads to a port on a Pod's, until ctx ends.
func (c *Cluster) forward(ctx context.Context, r replica, port string) (address string, _ error) {
	dialer, err := c.dialer(r)
	if err != nil {
		return "", err
	}
	forwarder, err := portforward.NewOnAddressesForStreaming(
		dialer, []string{loopback}, []string{"0:" + port}, ctx.Done(), make(chan struct{}), io.Discard, io.Discard)
	if err != nil {
		return "", err
	}
	ended := make(chan error, 1)
	go func() { ended <- forwarder.ForwardPorts() }()
	waiting, cancel := context.WithTimeoutCause(ctx, requestTimeout, fmt.Errorf("no answer within %s", requestTimeout))
	defer cancel()
	select {
	case err := <-ended:
		return "", cmp.Or(err, ctx.Err())
	case <-waiting.Done():
		return "", context.Cause(waiting)
	case <-forwarder.Ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s:%d", loopback, ports[0].Local), nil
}

// dialer tries what kubectl does: a WebSocket, which proxies pass on, and then SPDY, which older clusters need.
func (c *Cluster) dialer(r replica) (httpstream.Dialer, error) {
	server, _, err := rest.DefaultServerUrlFor(c.config)
	if err != nil {
		return nil, err
	}
	target := server.JoinPath("/api/v1/namespaces", r.Namespace, "pods", r.Name, "portforward")
	tunnel, err := portforward.NewSPDYOverWebsocketDialerForStreaming(target, c.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target)
	return portforward.NewFallbackDialerForStreaming(tunnel, direct, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}
