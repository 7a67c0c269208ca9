package externalgrpc_test

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// These tests speak as cluster-autoscaler 1.32 does, in bare field numbers, so
// they do not share a mistake with our .proto file.

// wire is an encoded message.
type wire []byte

func (m wire) bytes(number protowire.Number, value []byte) wire {
	return protowire.AppendBytes(protowire.AppendTag(slices.Clone(m), number, protowire.BytesType), value)
}

func (m wire) text(number protowire.Number, value string) wire { return m.bytes(number, []byte(value)) }

func (m wire) int(number protowire.Number, value int64) wire {
	return protowire.AppendVarint(protowire.AppendTag(slices.Clone(m), number, protowire.VarintType), uint64(value))
}

// all returns each value of a field: a message's or string's content, or a number's encoding.
func (m wire) all(number protowire.Number) (values []wire) {
	for len(m) > 0 {
		field, kind, tagLength := protowire.ConsumeTag(m)
		value := m[tagLength:][:protowire.ConsumeFieldValue(field, kind, m[tagLength:])]
		m = m[tagLength+len(value):]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if field == number {
			values = append(values, value)
		}
	}
	return values
}

// at follows a path of field numbers. It is empty if a field is missing.
func (m wire) at(path ...protowire.Number) wire {
	for _, number := range path {
		m = append(m.all(number), nil)[0]
	}
	return m
}

func (m wire) asInt() int {
	value, _ := protowire.ConsumeVarint(m)
	return int(value)
}

func (m wire) asDouble() float64 {
	bits, _ := protowire.ConsumeFixed64(m)
	return math.Float64frombits(bits)
}

type legacyClient struct {
	t     *testing.T
	conn  *grpc.ClientConn
	cloud *simulator.Cloud
}

func withLegacyClient(t *testing.T, test func(*testing.T, legacyClient)) {
	t.Helper()
	withPoolConfig(t, `{"cloudInit": "x"}`, test)
}

// withPoolConfig serves the pool web, with this entry of nodeConfigs.
func withPoolConfig(t *testing.T, nodeConfig string, test func(*testing.T, legacyClient)) {
	t.Helper()
	clusterConfig := `{"imagesForArch": {"amd64": "ubuntu-24.04"}, "nodeConfigs": {"web": ` + nodeConfig + `}}`
	synctest.Test(t, func(t *testing.T) {
		cloud := simulator.New(simulator.Options{BootTime: 15 * time.Second})
		_, conn := serve(t, cloud, "1:5:cx23:fsn1:web", clusterConfig)
		test(t, legacyClient{t, conn, cloud})
	})
}

// try sends raw bytes: a message without fields carries whatever it is given as unknown ones.
func (c legacyClient) try(rpc string, request wire) (wire, error) {
	var in, out emptypb.Empty
	in.ProtoReflect().SetUnknown([]byte(request))
	err := c.conn.Invoke(c.t.Context(),
		"/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"+rpc, &in, &out)
	return wire(out.ProtoReflect().GetUnknown()), err
}

func (c legacyClient) call(rpc string, request wire) wire {
	c.t.Helper()
	response, err := c.try(rpc, request)
	require.NoError(c.t, err)
	return response
}

var legacyWeb = wire{}.text(1, "web")

func legacyResize(delta int64) wire { return wire{}.int(1, delta).text(2, "web") }

func TestVersion132GrowsAndShrinksAPool(t *testing.T) {
	withLegacyClient(t, func(t *testing.T, c legacyClient) {
		c.call("Refresh", nil)
		group := c.call("NodeGroups", nil).at(1)
		require.Equal(t, "web", string(group.at(1)))
		require.Equal(t, []int{1, 5}, []int{group.at(2).asInt(), group.at(3).asInt()})
		require.Contains(t, string(group.at(4)), "cx23 in fsn1")

		c.cloud.Inject(simulator.Fault{Route: "POST /servers", Times: 1, Status: 429}) // It keeps the rest queued.
		c.call("NodeGroupIncreaseSize", legacyResize(3))
		c.call("NodeGroupDecreaseTargetSize", legacyResize(-2))
		c.call("Cleanup", nil) // The server outlives the autoscaler.
		require.Equal(t, 1, c.call("NodeGroupTargetSize", legacyWeb).at(1).asInt())

		state := func(after time.Duration) int {
			time.Sleep(after)
			return c.call("NodeGroupNodes", legacyWeb).at(1, 2, 1).asInt()
		}
		require.Equal(t, []int{2, 1}, []int{state(5 * time.Second), state(30 * time.Second)}, "creating, then running")

		node := wire{}.bytes(1, c.call("NodeGroupNodes", legacyWeb).at(1, 1)).text(2, "web-1")
		require.Equal(t, "web", string(c.call("NodeGroupForNode", wire{}.bytes(1, node)).at(1, 1)))
		require.Empty(t, c.call("NodeGroupForNode", wire{}.bytes(1, wire{}.text(1, "hrobot://7"))).at(1, 1))

		c.call("NodeGroupDeleteNodes", wire{}.bytes(1, node).text(2, "web"))
		require.Len(t, c.cloud.Deleted(), 1)
		require.Equal(t, 3, state(0), "deleting")
	})
}

func TestVersion132SeesAStockOut(t *testing.T) {
	withLegacyClient(t, func(t *testing.T, c legacyClient) {
		c.cloud.SellOut("cx23", "fsn1")
		c.call("NodeGroupIncreaseSize", legacyResize(1))
		time.Sleep(time.Second)
		instanceStatus := c.call("NodeGroupNodes", legacyWeb).at(1, 2)
		require.Equal(t, []int{2, 1}, []int{instanceStatus.at(1).asInt(), instanceStatus.at(2, 3).asInt()},
			"creating, and out of resources")
		require.Equal(t, "out_of_stock", string(instanceStatus.at(2, 1)))
		require.Contains(t, string(instanceStatus.at(2, 2)), "cx23")
	})
}

func TestOldAndNewClientsFindTheTemplateAndKeepTheirOptions(t *testing.T) {
	withLegacyClient(t, func(t *testing.T, c legacyClient) {
		template := c.call("NodeGroupTemplateNodeInfo", legacyWeb)
		require.Equal(t, template.at(1), template.at(2))
		var node corev1.Node
		require.NoError(t, node.Unmarshal(template.at(1)))
		require.Equal(t, "2", node.Status.Allocatable.Cpu().String())

		defaults := wire{}.bytes(3, wire{}.int(1, int64(10*time.Minute)))
		require.Empty(t, c.call("NodeGroupGetOptions", legacyWeb.bytes(2, defaults)))
		require.Equal(t, "hcloud/gpu-node", string(c.call("GPULabel", nil).at(1)))
		require.Empty(t, c.call("GetAvailableGPUTypes", nil))
	})
}

func TestPricesAreReadFromNewFieldsBeforeLegacyOnes(t *testing.T) {
	withLegacyClient(t, func(t *testing.T, c legacyClient) {
		hour := func(n int) []byte {
			encoded, err := new(metav1.NewTime(time.Now().Add(time.Duration(n) * time.Hour))).Marshal()
			require.NoError(t, err)
			return encoded
		}
		label := func(key, value string) wire { return wire{}.text(1, key).text(2, value) }
		node := wire{}.bytes(3, label(corev1.LabelInstanceTypeStable, "cx23")).bytes(3,
			label(corev1.LabelTopologyRegion, "fsn1"))
		legacy := wire{}.bytes(1, node).bytes(2, hour(0)).bytes(3, hour(2))
		require.InDelta(t, 2*.0096, c.call("PricingNodePrice", legacy).at(1).asDouble(), 1e-9)
		require.InDelta(t, 5*.0096,
			c.call("PricingNodePrice", legacy.bytes(4, hour(1)).bytes(5, hour(6))).at(1).asDouble(), 1e-9)

		pod := func(cores string) []byte {
			requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cores)}
			encoded, err := (&corev1.Pod{Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
			}}).Marshal()
			require.NoError(t, err)
			return encoded
		}
		const cheapestCore = .0473 / 2 / 16
		legacy = wire{}.bytes(1, pod("1")).bytes(2, hour(0)).bytes(3, hour(2))
		require.InDelta(t, 2*cheapestCore, c.call("PricingPodPrice", legacy).at(1).asDouble(), 1e-9)
		require.InDelta(t, 15*cheapestCore, c.call("PricingPodPrice",
			legacy.bytes(4, pod("3")).bytes(5, hour(1)).bytes(6, hour(6))).at(1).asDouble(), 1e-9)
	})
}

func TestBadCallsGetAStatusThatNamesTheCause(t *testing.T) {
	withLegacyClient(t, func(t *testing.T, c legacyClient) {
		for _, tc := range []struct {
			rpc     string
			request wire
			code    codes.Code
			says    string
		}{
			{"NodeGroupNodes", wire{}.text(1, "db"), codes.NotFound, `no node group "db"`},
			{"NodeGroupIncreaseSize", legacyResize(6), codes.FailedPrecondition, "its max is 5"},
			{"NodeGroupDeleteNodes", wire{}.bytes(1, nil).text(2, "web"), codes.Aborted, "is not in the node group"},
			{"PricingPodPrice", wire{}.text(1, "\xff"), codes.InvalidArgument, "decode the pod"},
			{"PricingNodePrice", nil, codes.Unavailable, "unknown server type"},
		} {
			_, err := c.try(tc.rpc, tc.request)
			require.Equal(t, tc.code, status.Code(err), tc.rpc)
			require.ErrorContains(t, err, tc.says)
		}
	})
}
