package config

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// explained reports whether an error or a misspelt key, at, around or inside
// path, already says why its value is missing. One mistake gets one message.
func (l *loader) explained(path string) bool {
	overlaps := func(other string) bool { return within(path, other) || within(other, path) }
	return slices.ContainsFunc(l.misspelt, overlaps) ||
		slices.ContainsFunc(l.problems, func(p Problem) bool { return p.Severity == Fatal && overlaps(p.Where) })
}

// examples holds a value that is valid for each key, in JSON and so in YAML too.
var examples = map[string]string{
	"serverType": `"cx23"`, "location": `"fsn1"`, "maxMonthlyCost": "99.5",
	"maxPriceFactor": "1.5", "utilizationThreshold": "0.5",
	"cpu": `"100m"`, "memory": `"512Mi"`, "ephemeral-storage": `"1Gi"`,
	"maxAge": `"30d"`, "unhealthyTime": `"10m"`, "unneededTime": `"10m"`,
	"unreadyTime": `"20m"`, "maxNodeProvisionTime": `"20m"`,
	"interval":   `"15m"`,
	"primaryIPs": `"role=egress"`, "labels": `{"role": "edge"}`, "serverLabels": `{"team": "web"}`,
	"firewalls": `["edge", 102]`, "sshKeys": `["ops", 301]`, "placementGroups": `["spread-1", "spread-2"]`,
	"sizes": `["cx43", "cx53"]`, "fallbacks": `["cpx32", {"location": "nbg1"}]`, "locations": `["fsn1", "nbg1"]`,
	"taints": `["role=edge:NoSchedule"]`, "omitLabels": `["topology.kubernetes.io/zone"]`,
	"when": `["image", "cloudInit"]`, "windows": "[" + windowExample + "]",
}

// exampleAt returns the example for the key that a path ends with, if it has one.
func exampleAt(path string) string {
	return examples[path[strings.LastIndexByte(path, '.')+1:]]
}

var shapes = map[reflect.Type]string{
	reflect.TypeFor[NameOrID]():         "a name or an id",
	reflect.TypeFor[[]NameOrID]():       "a list of names or ids",
	reflect.TypeFor[PrimaryIPsConfig](): "a list of names, ids or addresses, or a label selector",
	reflect.TypeFor[Duration]():         "a duration",
	reflect.TypeFor[Secret]():           `text (in YAML, indented below "cloudInit: |")`,
	reflect.TypeFor[bool]():             "true or false",
	reflect.TypeFor[int64]():            "a whole number",
	reflect.TypeFor[Taint]():            `an object with the keys effect, key, value, or "role=edge:NoSchedule"`,
	reflect.TypeFor[Fallback](): "one server type, one location, " +
		"or an object with the keys location, serverType",
	reflect.TypeFor[AutoFallbacksConfig]():   "true, false, or an object with the keys locations, maxPriceFactor",
	reflect.TypeFor[map[string]string]():     "an object of strings",
	reflect.TypeFor[map[string]NodeConfig](): "an object with an entry for each pool name",
}

// wrongShape quotes text only where a number or a boolean belongs: anywhere else it could be misplaced user data.
func (l *loader) wrongShape(path string, n *yaml.Node, to reflect.Type) {
	shape, found := "text", "this text"
	switch to.Kind() {
	case reflect.Slice:
		shape = "a list"
	case reflect.Struct:
		shape = "an object with the keys " + Listed(keysOf(to))
	case reflect.Float64, reflect.Int64, reflect.Bool:
		shape, found = "a number", quoteShort(n.Value, found)
	default:
	}
	shape = cmp.Or(shapes[to], shape)
	if example := exampleAt(path); example != "" && to != reflect.TypeFor[string]() {
		shape += " such as " + example
	}
	switch {
	case n.Kind == yaml.MappingNode:
		found = "an object"
	case n.Kind == yaml.SequenceNode:
		found = "a list"
	case strings.Contains(n.Value, ":\u00a0"): // As web pages give it. YAML then sees no key.
		found = "text with a no-break space after its colon; type a plain space there"
	}
	l.fatalf(path, "must be %s, not %s", shape, found)
}

// keyMistake words the YAML library's refusal of a mapping.
func keyMistake(err error) string {
	wrong, ok := errors.AsType[*yaml.TypeError](err)
	switch {
	case !ok:
		return yamlReason(err) + "; write a merge like <<: *defaults"
	case strings.Contains(wrong.Errors[0], "already defined"):
		_, key, _ := strings.Cut(wrong.Errors[0], "mapping key ")
		key, _, _ = strings.Cut(key, " already defined")
		return "the key " + clip(key) + " is given twice; remove one"
	}
	return "a key must be text; fill in any {{ template }}, or quote it"
}

// quoteShort quotes text that is too short to be a misplaced token or user data.
func quoteShort(text, otherwise string) string {
	const longest = 24
	if len(text) > longest {
		return otherwise
	}
	return strconv.Quote(text)
}
