package compat_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/preview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/validate"
	expanderpb "github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/expander/pb"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc/pb"
)

func TestConfigKeysAreKept(t *testing.T) {
	requireKept(t, "config-keys", schemaKeys(t, root+"schema/cluster-config.schema.json"))
}

func TestChartValuesAreKept(t *testing.T) {
	requireKept(t, "chart-values", schemaKeys(t, root+"charts/hetzner-autoscaler/values.schema.json"))
}

// schemaKeys has a line for each type that each key takes.
func schemaKeys(t *testing.T, file string) (lines []string) {
	var top jsonschema.Schema
	require.NoError(t, json.Unmarshal(read(t, file), &top))
	var walk func(path string, s *jsonschema.Schema)
	walk = func(path string, s *jsonschema.Schema) {
		if s == nil {
			return
		}
		if name, ok := strings.CutPrefix(s.Ref, "#/definitions/"); ok {
			walk(path, top.Definitions[name])
		}
		for _, kind := range append(slices.Clone(s.Types), s.Type) {
			if kind != "" && path != "" {
				lines = append(lines, path+" "+kind)
			}
		}
		for _, value := range s.Enum {
			lines = append(lines, fmt.Sprintf("%s = %v", path, value))
		}
		if s.If != nil && s.If.Type != "" {
			lines = append(lines, path+" "+s.If.Type)
		}
		for _, alternative := range slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*jsonschema.Schema{s.Then, s.Else}) {
			walk(path, alternative)
		}
		for key, property := range s.Properties {
			walk(path+"."+key, property)
		}
		walk(path+".*", s.AdditionalProperties)
		walk(path+"[]", s.Items)
	}
	walk("", &top)
	return lines
}

// TestOutputFieldsAreKept also covers the keys that only a running provider, or a rare state, fills in.
func TestOutputFieldsAreKept(t *testing.T) {
	requireKept(t, "output-fields", slices.Concat(
		jsonFields("status ", reflect.TypeFor[status.Status]()),
		jsonFields("plan ", reflect.TypeFor[preview.Changes]()),
		jsonFields("validate ", reflect.TypeFor[validate.Validation]()),
	))
}

// jsonFields returns the path of each key that a type can be encoded with.
func jsonFields(prefix string, typ reflect.Type) (paths []string) {
	switch typ.Kind() {
	case reflect.Pointer:
		return jsonFields(prefix, typ.Elem())
	case reflect.Slice:
		return jsonFields(prefix+"[]", typ.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(typ) {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
				paths = append(paths, prefix+"."+key)
				paths = append(paths, jsonFields(prefix+"."+key, field.Type)...)
			}
		}
	default:
	}
	return paths
}

func TestRPCsAreKept(t *testing.T) {
	var lines []string
	for _, serviceName := range []string{pb.CloudProvider_ServiceDesc.ServiceName, expanderpb.Expander_ServiceDesc.ServiceName} {
		service, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(serviceName))
		require.NoError(t, err)
		lines = append(lines, "service "+serviceName)
		methods := service.(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			method := methods.Get(i)
			name := string(method.Name())
			lines = slices.Concat(lines, []string{name}, wireFields(name+" request ", method.Input()), wireFields(name+" response ", method.Output()))
		}
	}
	requireKept(t, "rpcs", lines)
}

// wireFields names fields by their numbers, as nothing else reaches the wire.
func wireFields(prefix string, message protoreflect.MessageDescriptor) (lines []string) {
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		path := fmt.Sprint(prefix, field.Number())
		lines = append(lines, fmt.Sprint(path, " ", field.Cardinality(), " ", field.Kind()))
		if field.Message() != nil {
			lines = append(lines, wireFields(path+".", field.Message())...)
		}
	}
	return lines
}
