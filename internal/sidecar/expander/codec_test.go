package expander

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/expander/pb"
)

// Requests are written in bare field numbers, so the tests do not share a
// mistake with our .proto file.

func field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(content...))
}

func varint(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

// frames cuts a request up, as HTTP/2 does.
func frames(request []byte, size int) (data mem.BufferSlice) {
	for frame := range slices.Chunk(request, size) {
		data = append(data, mem.SliceBuffer(frame))
	}
	return data
}

type offer struct {
	id          string
	nodes, pods int32
}

func decode(data mem.BufferSlice) (offers []offer, err error) {
	var req pb.BestOptionsRequest
	err = codec{}.Unmarshal(data, &req)
	for _, option := range req.GetOptions() {
		offers = append(offers, offer{option.GetNodeGroupId(), option.GetNodeCount(), option.GetPodCount()})
	}
	return offers, err
}

var (
	web           = slices.Concat(field(1, []byte("web")), varint(2, 300), field(3, []byte("debug")))
	twoLegacyPods = bytes.Repeat(field(4, []byte("\xff is no pod")), 2)
	twoPods       = bytes.Repeat(field(5, []byte("\xff is no pod")), 2)
	template      = slices.Concat(field(1, []byte("web")), field(2, []byte("a node")))
	laterFields   = slices.Concat(
		varint(20, 7), field(21, twoPods),
		protowire.AppendFixed32(protowire.AppendTag(nil, 22, protowire.Fixed32Type), 7),
		protowire.AppendFixed64(protowire.AppendTag(nil, 23, protowire.Fixed64Type), 7),
	)
)

func TestEveryVersionsPodsAreCountedOnce(t *testing.T) {
	for name, request := range map[string][]byte{
		"legacy fields": slices.Concat(field(1, web, twoLegacyPods), field(2, template)),
		"new fields":    slices.Concat(field(1, web, twoPods), field(3, template)),
		"both": slices.Concat(field(1, web, twoLegacyPods, twoPods),
			field(2, template), field(3, template)),
		"another order":    slices.Concat(field(3, template), field(1, twoPods, web)),
		"fields yet to be": slices.Concat(laterFields, field(1, laterFields, web, twoPods)),
	} {
		request = append(request, field(1, field(1, []byte("db")), field(5))...)
		for size := 1; size <= len(request); size++ {
			offers, err := decode(frames(request, size))
			require.NoError(t, err, name)
			require.Equal(t, []offer{{"web", 300, 2}, {"db", 0, 1}}, offers, "%s, in frames of %d", name, size)
		}
	}
}

func TestPodsAreNotCopied(t *testing.T) {
	data := frames(field(1, web, bytes.Repeat(field(5, make([]byte, 4096)), 5000)), 16<<10)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	offers, err := decode(data)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	require.Equal(t, []offer{{"web", 300, 5000}}, offers)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(data.Len()/100))
}

func TestABrokenRequestIsRefusedWithTheReason(t *testing.T) {
	for _, tc := range []struct {
		request []byte
		says    string
	}{
		{field(1, web, twoPods)[:20], "past the end"},
		{slices.Concat(field(1, twoPods[:5]), field(3, template)), "past the end"},
		{slices.Concat(field(1, web[:6]), field(3, template)), "past the end"},
		{protowire.AppendVarint([]byte{0x0a}, 1<<63), "past the end"},
		{[]byte{0x0a}, "EOF"},
		{[]byte{0x0f}, "wire type 7"},
		{bytes.Repeat(field(1), maxOptions+1), "more than 10000 options"},
		{field(1, field(1, make([]byte, maxIDBytes+1))), "longer than 1024 bytes"},
	} {
		_, err := decode(frames(tc.request, 7))
		require.ErrorContains(t, err, tc.says)
	}
}

func FuzzCodecAgreesWithProtobuf(f *testing.F) {
	f.Add(slices.Concat(field(1, web, twoLegacyPods, twoPods), field(3, template), laterFields), uint8(3))
	f.Fuzz(func(t *testing.T, request []byte, frameSize uint8) {
		got, err := decode(frames(request, int(frameSize)+1))
		var whole pb.BestOptionsRequest
		if err != nil || proto.Unmarshal(request, &whole) != nil {
			return // Each checks things that the other does not.
		}
		var want []offer
		for _, option := range whole.GetOptions() {
			want = append(want, offer{
				option.GetNodeGroupId(), option.GetNodeCount(),
				int32(max(len(option.GetPods()), len(option.GetLegacyPods()))),
			})
		}
		require.Equal(t, want, got)
	})
}
