package config

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// otherNames maps what upstream's chart and its flag call a key, in lower case, to ours.
var otherNames = map[string]string{"minsize": "min", "maxsize": "max", "instancetype": "serverType", "type": "serverType", "region": "location"}

func (l *loader) unknownKey(path, key string, known []string) {
	if l.problems.count(Warning) > maxProblems {
		return // Nobody would see the advice, which is slow to find.
	}
	key = clip(key)
	advice := "the keys here are " + Listed(known)
	if parent := parentOf(key); slices.Contains(known, parent) {
		advice = "move it under " + parent
	} else if nearest, ok := nearestKey(key, known); ok {
		advice = fmt.Sprintf("did you mean %q?", nearest)
		l.misspelt[join(path, nearest)] = join(path, key)
	}
	l.warnf(join(path, key), "unknown key %q is ignored; %s", key, advice)
}

// parentOf returns the key of a pool under which a key belongs, or "".
func parentOf(key string) string {
	isKey := func(other string) bool { return strings.EqualFold(key, other) }
	switch {
	case slices.ContainsFunc(keysOf(reflect.TypeFor[ReplaceConfig]()), isKey):
		return "replace"
	case slices.ContainsFunc(keysOf(reflect.TypeFor[ScaleDownConfig]()), isKey):
		return "scaleDown"
	}
	return ""
}

// nearestKey returns the candidate that word most likely stands for, if any is close.
func nearestKey(word string, candidates []string) (nearest string, ok bool) {
	if ours := otherNames[strings.ToLower(word)]; slices.Contains(candidates, ours) {
		return ours, true
	}
	best := max(2, len(word)/3) + 1
	for _, candidate := range candidates {
		if len(word)-len(candidate) >= best {
			continue // It cannot be close, and is slow to compare.
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); d < best {
			nearest, best, ok = candidate, d, true
		}
	}
	return nearest, ok
}

// explained reports whether an error or a misspelt key, at, around or inside
// path, already says why its value is missing. One mistake gets one message.
func (l *loader) explained(path string) bool {
	overlaps := func(other string) bool { return within(path, other) || within(other, path) }
	for meant := range l.misspelt {
		if overlaps(meant) {
			return true
		}
	}
	return slices.ContainsFunc(l.problems, func(p Problem) bool { return p.Severity == Fatal && overlaps(p.Where) })
}

// examples holds a value that is valid for each key, in JSON and so in YAML too.
var examples = map[string]string{
	"serverType": `"cx23"`, "location": `"fsn1"`, "maxMonthlyCost": "99.5", "maxPriceFactor": "1.5", "utilizationThreshold": "0.5",
	"cpu": `"100m"`, "memory": `"512Mi"`, "ephemeral-storage": `"1Gi"`,
	"maxAge": `"30d"`, "unhealthyTime": `"10m"`, "unneededTime": `"10m"`, "unreadyTime": `"20m"`, "maxNodeProvisionTime": `"20m"`,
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

func (d *decoder) wrongShape(path string, n node, wanted reflect.Type) {
	shape := d.shape(wanted)
	if example := exampleAt(path); example != "" && wanted != reflect.TypeFor[string]() && wanted.Kind() != reflect.Struct {
		shape += " such as " + example
	}
	d.fatalf(path, "must be %s, not %s", shape, describe(n, wanted))
}

var shapes = map[reflect.Type]string{
	reflect.TypeFor[NameOrID]():              "a name or an id",
	reflect.TypeFor[Quantity]():              "a quantity",
	reflect.TypeFor[Selector]():              "a label selector",
	reflect.TypeFor[Duration]():              "a duration",
	reflect.TypeFor[*bool]():                 "true or false",
	reflect.TypeFor[*int64]():                "a whole number",
	reflect.TypeFor[*float64]():              "a number",
	reflect.TypeFor[*Amount]():               "a number",
	reflect.TypeFor[*Share]():                "a percentage, or a number",
	reflect.TypeFor[Taint]():                 `an object with the keys effect, key, value, or a string such as "role=edge:NoSchedule"`,
	reflect.TypeFor[Fallback]():              "one server type, one location, or an object with the keys location, serverType",
	reflect.TypeFor[*AutoFallbacksConfig]():  "true, false, or an object with the keys locations, maxPriceFactor",
	reflect.TypeFor[*ReplaceConfig]():        `an object such as {"when": ["image"]}`,
	reflect.TypeFor[[]NameOrID]():            "a list of names or ids",
	reflect.TypeFor[map[string]string]():     "an object of strings",
	reflect.TypeFor[map[string]NodeConfig](): "an object with an entry for each pool name",
}

func (d *decoder) shape(t reflect.Type) string {
	switch {
	case shapes[t] != "":
		return shapes[t]
	case t.Kind() == reflect.Slice:
		return "a list"
	case t.Kind() == reflect.Struct:
		return "an object with the keys " + Listed(keysOf(t))
	case !d.yaml:
		return "a string in double quotes"
	case t == reflect.TypeFor[Secret]():
		return `a block of text, indented below "cloudInit: |"`
	}
	return "one line of text"
}

// describe says what was found. It quotes a string only where a number or a
// boolean belongs: anywhere else it could be misplaced user data.
func describe(n node, wanted reflect.Type) string {
	switch kind := n.kind(); {
	case kind == kindObject:
		return "an object"
	case kind == kindList:
		return "a list"
	case kind == kindLiteral:
		return clip(n.text())
	case strings.Contains(n.text(), ":\u00a0"): // As web pages give it. YAML then sees no key.
		return "text with a no-break space after its colon; type a plain space there"
	case wanted == reflect.TypeFor[Taint]() || wanted == reflect.TypeFor[Fallback]():
		return "a string of another form"
	case wanted.Kind() == reflect.Pointer:
		return quoteShort(n.text(), "a string")
	}
	return "a string"
}

// quoteShort quotes text that is too short to be a misplaced token or user data.
func quoteShort(text, otherwise string) string {
	const longest = 24
	if len(text) > longest {
		return otherwise
	}
	return strconv.Quote(text)
}
