package expander

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
)

// Requests are written in bare field numbers, so the tests do not share a mistake with the codec.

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
	nodes, pods int
}

func decode(data mem.BufferSlice) (offers []offer, err error) {
	var options []hetzner.ExpansionOption
	err = codec{}.Unmarshal(data, &options)
	for _, option := range options {
		offers = append(offers, offer{option.NodeGroupID, option.NodeCount, option.Pods})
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

func TestAnAnswerHasOnlyTheIDs(t *testing.T) {
	data, err := codec{}.Marshal([]hetzner.ExpansionOption{{NodeGroupID: "web", Pods: 2}, {NodeGroupID: "db"}})
	require.NoError(t, err)
	require.Equal(t, slices.Concat(field(1, field(1, []byte("web"))), field(1, field(1, []byte("db")))),
		data.Materialize())
}

// protocol describes a request to protobuf's own decoder.
const protocol = `name: "expander.proto" syntax: "proto3"
	message_type {name: "Request"
		field {number: 1 name: "options" label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".Option"}}
	message_type {name: "Option"
		field {number: 1 name: "id" type: TYPE_STRING}
		field {number: 2 name: "node_count" type: TYPE_INT32}
		field {number: 4 name: "legacy_pods" label: LABEL_REPEATED type: TYPE_BYTES}
		field {number: 5 name: "pods" label: LABEL_REPEATED type: TYPE_BYTES}}`

func FuzzCodecAgreesWithProtobuf(f *testing.F) {
	var described descriptorpb.FileDescriptorProto
	require.NoError(f, prototext.Unmarshal([]byte(protocol), &described))
	file, err := protodesc.NewFile(&described, nil)
	require.NoError(f, err)
	requestType, fields := file.Messages().ByName("Request"), file.Messages().ByName("Option").Fields()

	f.Add(slices.Concat(field(1, web, twoLegacyPods, twoPods), field(3, template), laterFields), uint8(3))
	f.Fuzz(func(t *testing.T, request []byte, frameSize uint8) {
		got, err := decode(frames(request, int(frameSize)+1))
		whole := dynamicpb.NewMessage(requestType)
		if err != nil || proto.Unmarshal(request, whole) != nil {
			return // Each checks things that the other does not.
		}
		var want []offer
		options := whole.Get(requestType.Fields().ByName("options")).List()
		for i := range options.Len() {
			get := options.Get(i).Message().Get
			want = append(want, offer{
				get(fields.ByName("id")).String(), int(get(fields.ByName("node_count")).Int()),
				max(get(fields.ByName("pods")).List().Len(), get(fields.ByName("legacy_pods")).List().Len()),
			})
		}
		require.Equal(t, want, got)
	})
}
