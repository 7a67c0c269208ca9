package externalgrpc_test

import (
	"context"
	"encoding/base64"
	"net"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// serve runs a provider with one pool behind the gRPC service, in memory, until the test ends.
func serve(
	t *testing.T, cloud *simulator.Cloud, nodes, clusterConfig string,
) (*hetzner.CloudProvider, *grpc.ClientConn) {
	t.Helper()
	env := map[string]string{
		config.EnvToken:         "token",
		config.EnvClusterName:   "prod",
		config.EnvEndpoint:      "http://simulator.invalid" + simulator.BasePath,
		config.EnvClusterConfig: base64.StdEncoding.EncodeToString([]byte(clusterConfig)),
	}
	provider, err := hetzner.BuildHetzner(klog.NewContext(t.Context(), logr.Discard()), hetzner.Options{
		NodeGroupSpecs: []string{nodes}, Getenv: func(name string) string { return env[name] }, Transport: cloud,
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, provider.Cleanup(context.Background())) })

	listener, server := bufconn.Listen(1<<16), grpc.NewServer()
	externalgrpc.Register(server, provider)
	go func() { _ = server.Serve(listener) }() // It ends with Stop.
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return listener.DialContext(ctx)
		}))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return provider, conn
}
