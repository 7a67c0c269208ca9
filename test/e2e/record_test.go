//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc/pb"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	// With recordVariable set, the test below rewrites the file that the default tests replay.
	recordVariable = "E2E_RECORD"
	recordingFile  = repository + "/internal/sidecar/externalgrpc/testdata/recorded-calls.txt"
	recordingHead  = `# The first call of each RPC by a real cluster-autoscaler, and the reply that it accepted.
# Written by ` + recordVariable + `=1 make e2e. The messages are raw protobuf, as Go strings.
`
)

// The replay expects this very story: its pool, its server and its three pods.
func TestRealAutoscalerCallsEveryRPC(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		r := &recorder{machine: c.machine, calls: map[string]call{}}
		c.addJoinedServer(worker("idle"))
		a := c.deploy(setup{
			pools:     []pool{{nodes: "0:5:cx23:fsn1:workers"}},
			flags:     []string{"--expander=price", "--max-node-provision-time=3s"},
			expander:  expanderOff, // It would leave one option, which the price expander is not asked about.
			intercept: r.start,
		})
		c.awaitServers(0)

		// The autoscaler takes back an order that is not filled in time.
		// Before 1.36 it does so only for a group that has a Node, so one create must work.
		hang := simulator.Fault{Route: "POST /servers", Hang: true}
		if !a.isAtLeast("1.36") {
			require.Empty(t, os.Getenv(recordVariable),
				"the replay needs a recording of cluster-autoscaler 1.36 or later")
			hang.Skip = 1
		}
		c.cloud.Inject(hang)
		c.addPods(3)
		c.await("the order to be taken back", func() bool {
			return slices.Contains(r.rpcs(), "NodeGroupDecreaseTargetSize")
		})
		a.main.stop(syscall.SIGTERM)

		var all []string
		for _, method := range pb.CloudProvider_ServiceDesc.Methods {
			all = append(all, method.MethodName)
		}
		require.ElementsMatch(t, all, r.rpcs())
		if os.Getenv(recordVariable) != "" {
			require.NoError(t, os.WriteFile(recordingFile, []byte(r.transcript()), 0o644))
		}
	}, overGRPC)
}

// recorder is a gRPC proxy that keeps the first call of each method.
type recorder struct {
	*machine
	provider *grpc.ClientConn

	mu    sync.Mutex
	calls map[string]call
}

// call has no reply if it failed.
type call struct{ request, reply []byte }

func (r *recorder) start(server string) (proxy string) {
	var err error
	r.provider, err = grpc.NewClient(server,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(r.t, err)
	listener, front := r.listen(), grpc.NewServer(grpc.UnknownServiceHandler(r.forward))
	go func() { _ = front.Serve(listener) }() // It ends with Stop.
	r.t.Cleanup(func() {
		front.Stop()
		require.NoError(r.t, r.provider.Close())
	})
	return listener.Addr().String()
}

// forward knows nothing of our .proto: an Empty keeps every field as unknown, byte for byte.
func (r *recorder) forward(_ any, stream grpc.ServerStream) error {
	var request, reply emptypb.Empty
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	method, _ := grpc.MethodFromServerStream(stream)
	err := r.provider.Invoke(stream.Context(), method, &request, &reply)

	r.mu.Lock()
	if _, seen := r.calls[method]; !seen {
		r.calls[method] = call{request.ProtoReflect().GetUnknown(), reply.ProtoReflect().GetUnknown()}
	}
	r.mu.Unlock()
	if err != nil {
		return err
	}
	return stream.SendMsg(&reply)
}

func (r *recorder) rpcs() (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for method := range r.calls {
		names = append(names, path.Base(method))
	}
	return names
}

func (r *recorder) transcript() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	text.WriteString(recordingHead)
	for _, method := range slices.Sorted(maps.Keys(r.calls)) {
		fmt.Fprintf(&text, "\n%s\n> %+q\n< %+q\n", method, r.calls[method].request, r.calls[method].reply)
	}
	return text.String()
}
