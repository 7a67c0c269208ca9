package config

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/tailscale/hujson"
)

func (l *loader) unknownKey(path, key string, known []string) {
	advice := "the keys here are " + Listed(known)
	if nearest, ok := nearestKey(key, known); ok {
		advice = fmt.Sprintf("did you mean %q?", nearest)
	}
	l.warnf(join(path, key), "unknown key %q is ignored; %s", key, advice)
}

// nearestKey returns the candidate that word most likely misspells, if any is close.
func nearestKey(word string, candidates []string) (nearest string, ok bool) {
	const longestName = 253 // Longer text is no typo, and slow to compare.
	if len(word) > longestName {
		return "", false
	}
	best := max(2, len(word)/3) + 1
	for _, candidate := range candidates {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); d < best {
			nearest, best, ok = candidate, d, true
		}
	}
	return nearest, ok
}

var expectations = map[reflect.Type]string{
	reflect.TypeFor[NameOrID]():              "a name or an id",
	reflect.TypeFor[Quantity]():              `a quantity such as "512Mi"`,
	reflect.TypeFor[*bool]():                 "true or false",
	reflect.TypeFor[*int64]():                "a whole number",
	reflect.TypeFor[*float64]():              "a number such as 99.5",
	reflect.TypeFor[[]NameOrID]():            `a list of names or ids such as ["edge", 102]`,
	reflect.TypeFor[map[string]string]():     `an object of strings such as {"key": "value"}`,
	reflect.TypeFor[map[string]NodeConfig](): "an object with an entry for each pool name",
}

func expectation(t reflect.Type) string {
	if text, ok := expectations[t]; ok {
		return text
	}
	if t.Kind() == reflect.Slice {
		return "a list, each item " + expectation(t.Elem())
	}
	if t.Kind() == reflect.Struct {
		return "an object with the keys " + Listed(keysOf(t))
	}
	return "a string in double quotes"
}

// describe says what was found. It quotes a string only where a number or a
// boolean belongs: anywhere else it could be misplaced user data.
func describe(node hujson.ValueTrimmed, wanted reflect.Type) string {
	const longestScalar = 24
	literal, ok := node.(hujson.Literal)
	switch {
	case node.Kind() == '{':
		return "an object"
	case !ok:
		return "a list"
	case literal.Kind() == '"' && (wanted.Kind() != reflect.Pointer || len(literal) > longestScalar):
		return "a string"
	}
	return string(literal)
}
