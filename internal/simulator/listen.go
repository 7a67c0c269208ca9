package simulator

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"
)

// Listen serves the cloud until stop is called, and returns the value for
// HCLOUD_ENDPOINT. It binds loopback only: people hand it their real tokens.
func (c *Cloud) Listen(ctx context.Context, address string) (endpoint string, stop func(), err error) {
	if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
		return "", nil, fmt.Errorf("%q is not a loopback address and port; write it like 127.0.0.1:8080", address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: c, ReadHeaderTimeout: time.Minute}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Serve(listener) // It ends with ErrServerClosed.
	}()
	return "http://" + listener.Addr().String() + BasePath, func() {
		_ = server.Close()
		<-stopped
	}, nil
}
