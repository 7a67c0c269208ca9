package externalgrpc_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc/pb"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// These tests replay what test/e2e recorded of a real cluster-autoscaler, which
// had a pool of one idle server and then three pending pods. The bytes are
// fixed, so a field that changes its number in our .proto loses its meaning.

func TestRealClientFindsThePoolAndItsServer(t *testing.T) {
	replayTest(t, func(t *testing.T, r *replay) {
		require.NoError(t, r.send("Refresh", &emptypb.Empty{}))
		isThePool := func(group *pb.NodeGroup) {
			assert.Equal(t, "workers", group.GetId())
			assert.EqualValues(t, 5, group.GetMaxSize())
			assert.Contains(t, group.GetDebug(), "cx23")
		}
		replayAnswers(r, "NodeGroups", func(reply *pb.NodeGroupsResponse) {
			require.Len(t, reply.GetNodeGroups(), 1)
			isThePool(reply.GetNodeGroups()[0])
		})
		replayAnswers(r, "NodeGroupForNode", func(reply *pb.NodeGroupForNodeResponse) {
			isThePool(reply.GetNodeGroup())
		})
		replayAnswers(r, "NodeGroupTargetSize", func(reply *pb.TargetSizeResponse) {
			assert.EqualValues(t, 1, reply.GetTargetSize())
		})
		replayAnswers(r, "NodeGroupNodes", func(reply *pb.NodesResponse) {
			require.Len(t, reply.GetInstances(), 1)
			assert.Equal(t, r.providerID, reply.GetInstances()[0].GetId())
			assert.Equal(t, pb.InstanceStatus_RUNNING, reply.GetInstances()[0].GetStatus().GetState())
		})
		assert.Equal(t, "idle", replayRequest[pb.NodeGroupForNodeRequest](r, "NodeGroupForNode").GetNode().GetName())
	})
}

func TestRealClientGetsTheTemplateAndTheGPULabel(t *testing.T) {
	replayTest(t, func(t *testing.T, r *replay) {
		replayAnswers(r, "NodeGroupTemplateNodeInfo", func(reply *pb.TemplateResponse) {
			var node corev1.Node
			require.NoError(t, node.Unmarshal(reply.GetNode()))
			assert.Equal(t, "cx23", node.Labels[corev1.LabelInstanceTypeStable])
		})
		replayAnswers(r, "GPULabel", func(reply *pb.GPULabelResponse) {
			assert.Equal(t, "hcloud/gpu-node", reply.GetLabel())
		})
		replayAnswers(r, "GetAvailableGPUTypes", func(reply *emptypb.Empty) {
			assert.Empty(t, reply.ProtoReflect().GetUnknown())
		})
	})
}

func TestRealClientKeepsItsOwnOptions(t *testing.T) {
	replayTest(t, func(t *testing.T, r *replay) {
		request := replayRequest[pb.OptionsRequest](r, "NodeGroupGetOptions")
		assert.Equal(t, "workers", request.GetId())
		assert.Equal(t, 2*time.Second, request.GetDefaults().GetScaleDownUnneeded().AsDuration())
		assert.Equal(t, 20*time.Minute, request.GetDefaults().GetScaleDownUnready().AsDuration())
		assert.Equal(t, 3*time.Second, request.GetDefaults().GetMaxNodeProvision().AsDuration())
		replayAnswers(r, "NodeGroupGetOptions", func(reply *pb.OptionsResponse) { assert.Nil(t, reply.GetOptions()) })
	})
}

func TestRealClientGetsPricesForOneHour(t *testing.T) {
	replayTest(t, func(t *testing.T, r *replay) {
		node := replayRequest[pb.NodePriceRequest](r, "PricingNodePrice")
		assert.Equal(t, time.Hour, node.GetEnd().AsTime().Sub(node.GetStart().AsTime()))
		const cx23, ipv4 = 0.0088, 0.0008
		replayAnswers(r, "PricingNodePrice", func(reply *pb.PriceResponse) {
			assert.InEpsilon(t, cx23+ipv4, reply.GetPrice(), 1e-9)
		})

		request := replayRequest[pb.PodPriceRequest](r, "PricingPodPrice")
		assert.Equal(t, time.Hour, request.GetEnd().AsTime().Sub(request.GetStart().AsTime()))
		var pod corev1.Pod
		require.NoError(t, pod.Unmarshal(request.GetPod()))
		require.Len(t, pod.Spec.Containers, 1)
		want, err := r.provider.Pricing().PodPrice(&pod, request.GetStart().AsTime(), request.GetEnd().AsTime())
		require.NoError(t, err)
		var reply pb.PriceResponse
		require.NoError(t, r.send("PricingPodPrice", &reply))
		assert.InEpsilon(t, want, reply.GetPrice(), 1e-9)
	})
}

func TestRealClientsOrderIsFilledEvenAfterItsCleanup(t *testing.T) {
	replayTest(t, func(t *testing.T, r *replay) {
		require.NoError(t, r.send("Cleanup", &emptypb.Empty{}))
		require.NoError(t, r.send("NodeGroupIncreaseSize", &emptypb.Empty{}))
		time.Sleep(time.Minute)
		assert.Len(t, r.cloud.Servers(), 1+3)
	})
}

func TestRealClientTakesBackQueuedServers(t *testing.T) {
	replayTest(t, func(t *testing.T, r *replay) {
		// The first create hangs, which keeps the other three queued.
		r.cloud.Inject(simulator.Fault{Route: "POST /servers", Hang: true})
		group := r.provider.NodeGroups()[0]
		require.NoError(t, group.IncreaseSize(4))

		require.NoError(t, r.send("NodeGroupDecreaseTargetSize", &emptypb.Empty{}))
		assert.Equal(t, 1+4-3, group.TargetSize())
	})
}

func TestRealClientDeletesItsServer(t *testing.T) {
	replayTest(t, func(t *testing.T, r *replay) {
		require.NoError(t, r.send("NodeGroupDeleteNodes", &emptypb.Empty{}))
		require.Len(t, r.cloud.Deleted(), 1)
		assert.Equal(t, "idle", r.cloud.Deleted()[0].Name)
	})
}

// replay is the recorded project, behind the real provider and gRPC service.
type replay struct {
	t          *testing.T
	cloud      *simulator.Cloud
	provider   *hetzner.CloudProvider
	conn       *grpc.ClientConn
	providerID string
	calls      map[string]replayCall
}

type replayCall struct {
	method         string
	request, reply []byte
}

func replayTest(t *testing.T, test func(*testing.T, *replay)) {
	synctest.Test(t, func(t *testing.T) {
		r := &replay{t: t, cloud: simulator.New(simulator.Options{})}
		id := r.cloud.AddServer(simulator.Server{
			Name: "idle", Labels: map[string]string{config.PoolLabel: "workers", config.ClusterLabel: "prod"},
		})
		r.providerID = fmt.Sprintf("hcloud://%d", id)
		r.calls = replayLoad(t, r.providerID)
		const clusterConfig = `{"imagesForArch": {"amd64": ` +
			`"ubuntu-24.04"}, "nodeConfigs": {"workers": {"cloudInit": "#cloud-config"}}}`
		r.provider, r.conn = serve(t, r.cloud, "0:5:cx23:fsn1:workers", clusterConfig)
		test(t, r)
	})
}

var (
	replayEntry = regexp.MustCompile(`(?m)^(/\S+/(\w+))\r?\n> (".*")\r?\n< (".*")`)
	// Simulated ids all have ten digits, so one can replace another within a message.
	replayProviderID = regexp.MustCompile(`hcloud://\d{10}`)
)

// replayLoad reads the recording, in which the server had another id.
func replayLoad(t *testing.T, providerID string) map[string]replayCall {
	text, err := os.ReadFile("testdata/recorded-calls.txt")
	require.NoError(t, err)
	message := func(quoted string) []byte {
		raw, err := strconv.Unquote(replayProviderID.ReplaceAllLiteralString(quoted, providerID))
		require.NoError(t, err)
		return []byte(raw)
	}
	calls := map[string]replayCall{}
	for _, entry := range replayEntry.FindAllStringSubmatch(string(text), -1) {
		calls[entry[2]] = replayCall{method: entry[1], request: message(entry[3]), reply: message(entry[4])}
	}
	return calls
}

// send sends a recorded request byte for byte, as the unknown fields of an empty message.
func (r *replay) send(rpc string, reply proto.Message) error {
	require.Contains(r.t, r.calls, rpc)
	var raw emptypb.Empty
	raw.ProtoReflect().SetUnknown(r.calls[rpc].request)
	return r.conn.Invoke(r.t.Context(), r.calls[rpc].method, &raw, reply)
}

// replayMessage is a pointer to a generated message.
type replayMessage[T any] interface {
	*T
	proto.Message
}

// replayAnswers checks two replies: today's, and the one that the real client accepted.
func replayAnswers[T any, M replayMessage[T]](r *replay, rpc string, check func(M)) {
	reply := M(new(T))
	require.NoError(r.t, r.send(rpc, reply))
	check(reply)
	check(replayDecode[T, M](r.t, r.calls[rpc].reply))
}

func replayRequest[T any, M replayMessage[T]](r *replay, rpc string) M {
	return replayDecode[T, M](r.t, r.calls[rpc].request)
}

// replayDecode fails on a field that our .proto does not know.
func replayDecode[T any, M replayMessage[T]](t *testing.T, raw []byte) M {
	whole, known := M(new(T)), M(new(T))
	require.NoError(t, proto.Unmarshal(raw, whole))
	require.NoError(t, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(raw, known))
	require.True(t, proto.Equal(whole, known), "unknown fields in %v", whole)
	return whole
}
