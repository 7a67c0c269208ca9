package chart

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestValuesTakeEveryKeyOfTheClusterConfig(t *testing.T) {
	schema := parse[*jsonschema.Schema](t, read(t, schemaFile))
	pool := schema.Definitions["pool"]
	assert.ElementsMatch(t, jsonKeys[config.NodeConfig](), slices.Collect(maps.Keys(pool.Properties)))
	assert.ElementsMatch(t, jsonKeys[config.AutoFallbacksConfig](), valuePaths("", pool.Properties["autoFallbacks"]))
	assert.ElementsMatch(t, jsonKeys[config.ReplaceConfig](), valuePaths("", pool.Properties["replace"]))
	assert.ElementsMatch(t, jsonKeys[config.ScaleDownConfig](), valuePaths("", pool.Properties["scaleDown"]))
	assert.ElementsMatch(t, jsonKeys[config.Reserved](), valuePaths("", pool.Properties["reserved"]))
	assert.ElementsMatch(t,
		jsonKeys[config.ClusterConfig](),
		append(valuePaths("", schema.Properties["clusterConfig"]), "$schema", "nodeConfigs"))
}

func TestValuesTakeEveryReasonToReplace(t *testing.T) {
	reasons := parse[*jsonschema.Schema](t, read(t, schemaFile)).Definitions["reason"].Enum
	assert.Equal(t, fmt.Sprint(config.ReplaceReasons), fmt.Sprint(reasons))
}

func TestManualListsEveryValueAndNoOther(t *testing.T) {
	var listed []string
	for _, firstCell := range captures("(?m)^\\| (`[^|]*) \\|", section(t, "Values")) {
		listed = append(listed, captures("`([^`]+)`", firstCell)...)
	}
	values := valuePaths("", parse[*jsonschema.Schema](t, read(t, schemaFile)))
	assert.ElementsMatch(t, slices.DeleteFunc(values, func(path string) bool { return path == "global" }), listed)
}

func TestManualListsEveryAlertWithItsSeverity(t *testing.T) {
	var rows []string
	for _, alert := range alerts(t) {
		rows = append(rows, fmt.Sprintf("`%s` | %s", alert.Alert, alert.Labels["severity"]))
	}
	assert.ElementsMatch(t, rows, captures("(?m)^\\| (`\\w+` \\| \\w+) \\|", section(t, "Alerts")))
}

// section returns the text under a heading of the manual.
func section(t *testing.T, heading string) string {
	t.Helper()
	_, text, _ := strings.Cut(read(t, manual), "\n## "+heading+"\n")
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

// valuePaths returns the dotted path of each leaf. A reference is a leaf.
func valuePaths(prefix string, schema *jsonschema.Schema) (paths []string) {
	for name, property := range schema.Properties {
		if len(property.Properties) == 0 {
			paths = append(paths, prefix+name)
		}
		paths = append(paths, valuePaths(prefix+name+".", property)...)
	}
	return paths
}

func jsonKeys[T any]() (keys []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}
