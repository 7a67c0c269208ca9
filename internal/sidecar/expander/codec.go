package expander

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
)

// These bound what a request can make us allocate, well above any real one.
const (
	maxOptions = 10_000
	maxIDBytes = 1024
)

// The fields that matter, in versions 1.32 to 1.36 of the protocol. A request and its answer are both a list of
// options. The request also has each group's template Node, and each option a debug text.
var (
	optionsTag = protowire.EncodeTag(1, protowire.BytesType)

	idTag        = protowire.EncodeTag(1, protowire.BytesType)
	nodeCountTag = protowire.EncodeTag(2, protowire.VarintType)
	// Each is a whole Pod, which may hold secrets. Earlier versions send the first field, and some send both.
	legacyPodsTag = protowire.EncodeTag(4, protowire.BytesType)
	podsTag       = protowire.EncodeTag(5, protowire.BytesType)
)

// codec reads a request in the buffers it arrived in, and counts its pods as it
// skips them. The standard codec would copy them twice, and triple the memory.
type codec struct{}

func (codec) Name() string { return "proto" }

// Marshal writes only the options' ids, since the autoscaler reads no more.
func (codec) Marshal(message any) (mem.BufferSlice, error) {
	var answer []byte
	for _, option := range message.([]hetzner.ExpansionOption) {
		id := protowire.AppendString(protowire.AppendVarint(nil, idTag), option.NodeGroupID)
		answer = protowire.AppendBytes(protowire.AppendVarint(answer, optionsTag), id)
	}
	return mem.BufferSlice{mem.SliceBuffer(answer)}, nil
}

func (codec) Unmarshal(data mem.BufferSlice, message any) error {
	options, r := message.(*[]hetzner.ExpansionOption), data.Reader()
	defer r.Close()
	return eachField(r, r.Remaining(), func(tag, length uint64) error {
		if tag != optionsTag {
			return nil
		}
		if len(*options) == maxOptions {
			return fmt.Errorf("the request has more than %d options", maxOptions)
		}
		option, err := readOption(r, int(length))
		*options = append(*options, option)
		return err
	})
}

func readOption(r *mem.Reader, length int) (option hetzner.ExpansionOption, err error) {
	var pods, legacyPods int
	err = eachField(r, length, func(tag, value uint64) error {
		switch tag {
		case idTag:
			if value > maxIDBytes {
				return fmt.Errorf("a node group's id is longer than %d bytes", maxIDBytes)
			}
			id := make([]byte, value)
			_, err := io.ReadFull(r, id)
			option.NodeGroupID = string(id)
			return err
		case nodeCountTag:
			option.NodeCount = int(int32(value))
		case legacyPodsTag:
			legacyPods++
		case podsTag:
			pods++
		}
		return nil
	})
	option.Pods = max(pods, legacyPods)
	return option, err
}

var errTruncated = errors.New("a field runs past the end of its message")

// eachField visits the fields in r's next length bytes. visit gets a varint's
// value, or else the length of the content, and what it leaves unread is skipped.
func eachField(r *mem.Reader, length int, visit func(tag, value uint64) error) error {
	for end := r.Remaining() - length; r.Remaining() > end; {
		tag, value, contentLength, err := readHeader(r)
		if err != nil {
			return err
		}
		if left := r.Remaining() - end; left < 0 || contentLength > uint64(left) {
			return errTruncated
		}
		next := r.Remaining() - int(contentLength)
		if err := visit(tag, value); err != nil {
			return err
		}
		if _, err := r.Discard(r.Remaining() - next); err != nil {
			return err
		}
	}
	return nil
}

func readHeader(r *mem.Reader) (tag, value, contentLength uint64, err error) {
	tag, err = binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, 0, err
	}
	switch _, kind := protowire.DecodeTag(tag); kind {
	case protowire.VarintType:
		value, err = binary.ReadUvarint(r)
		return tag, value, 0, err
	case protowire.BytesType:
		value, err = binary.ReadUvarint(r)
		return tag, value, value, err
	case protowire.Fixed32Type:
		return tag, 4, 4, nil
	case protowire.Fixed64Type:
		return tag, 8, 8, nil
	default:
		return 0, 0, 0, fmt.Errorf("a field has the wire type %d, which proto3 lacks", kind)
	}
}
