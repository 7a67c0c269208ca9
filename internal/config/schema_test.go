package config_test

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

const schemaPath = "../../schema/cluster-config.schema.json"

var update = flag.Bool("update", false, "rewrite the JSON Schema")

func generateSchema(t *testing.T) *jsonschema.Schema {
	schema, err := jsonschema.For[config.ClusterConfig](
		&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[config.NameOrID](): {Types: []string{"string", "integer"}},
			reflect.TypeFor[config.Quantity](): {Types: []string{"string", "number"}},
			reflect.TypeFor[config.Share]():    {Types: []string{"number", "string"}, Pattern: "^[0-9.]+ ?%$"},
			reflect.TypeFor[config.Secret]():   {Type: "string"},
			reflect.TypeFor[config.PrimaryIPsConfig](): {
				Types: []string{"string", "array"}, Items: &jsonschema.Schema{Types: []string{"string", "integer"}},
			},
		}})
	require.NoError(t, err)
	pool, scalar := schema.Properties["nodeConfigs"].AdditionalProperties, []string{"string", "number", "boolean"}
	taint := pool.Properties["taints"].Items
	for _, value := range []*jsonschema.Schema{
		pool.Properties["labels"].AdditionalProperties,
		pool.Properties["serverLabels"].AdditionalProperties, taint.Properties["value"],
	} {
		value.Type, value.Types = "", scalar
	}
	taint.Type, taint.Types, taint.Pattern = "", []string{"object", "string"},
		"^[^:,]+:(NoSchedule|PreferNoSchedule|NoExecute)$"
	pool.Properties["firewallSync"].Enum = []any{"add", "exact", "off"}
	reason := pool.Properties["replace"].Properties["when"].Items
	for _, value := range config.ReplaceReasons {
		reason.Enum = append(reason.Enum, string(value))
	}
	when := pool.Properties["replace"].Properties["when"]
	when.Types = append(when.Types, "string")
	fallback := pool.Properties["fallbacks"].Items
	fallback.Type, fallback.Types = "", []string{"object", "string"}
	auto := pool.Properties["autoFallbacks"]
	auto.Types = append(auto.Types, "boolean")
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "hetzner-autoscaler cluster config"
	schema.Description = "The clean form. The provider also accepts keys in any letter case, " +
		"quoted numbers and booleans, one item without its list, and null or empty values."
	return schema
}

func TestSchemaIsCurrent(t *testing.T) {
	generated, err := json.MarshalIndent(generateSchema(t), "", "  ")
	require.NoError(t, err)
	generated = append(generated, '\n')
	if *update {
		require.NoError(t, os.WriteFile(schemaPath, generated, 0o644))
	}
	committed, err := os.ReadFile(schemaPath)
	require.NoError(t, err)
	require.Equal(t, string(generated), string(committed), "run make generate")
}

func TestSchemaAcceptsTheExampleAndCatchesMistakes(t *testing.T) {
	schema, err := generateSchema(t).Resolve(nil)
	require.NoError(t, err)
	example, err := os.ReadFile("../../examples/cluster-config.json")
	require.NoError(t, err)
	for text, valid := range map[string]bool{
		string(example): true,
		clean:           true,
		`{"nodeConfigs": {"web": {"firewalls": [102], "reserved": ` +
			`{"cpu": 0.5}}}}`: true,
		`{"nodeConfigs": {"web": {"labels": {"a": 1}, "taints": ` +
			`["a=b:NoSchedule", {"key": "a", "value": true}]}}}`: true,
		`{"nodeConfigs": {"web": {"taints": ` +
			`["a=b"]}}}`: false,
		`{"nodeConfigs": {"web": {"max": 3, "autoFallbacks": ` +
			`{}, "firewallSync": "add", "replace": {"when": ["image"]}}}}`: true,
		`{"nodeConfigs": {"web": {"autoFallbacks": true, "fallbacks": ` +
			`["cpx32"], "replace": {"when": "image"}}}}`: true,
		`{"nodeConfigs": {"web": {"scaleDown": ` +
			`{"utilizationThreshold": "50%"}}}}`: true,
		`{"nodeConfigs": {"web": {"replace": {"when": ` +
			`["age"]}}}}`: false,
		`{"nodeConfigs": {"web": {"firewall": ` +
			`["edge"]}}}`: false,
		`{"nodeConfigs": {"web": {"labels": ` +
			`["a=b"]}}}`: false,
	} {
		var document any // The validator takes JSON of any shape.
		require.NoError(t, json.Unmarshal([]byte(text), &document))
		require.Equal(t, valid, schema.Validate(document) == nil, text)
	}
}
