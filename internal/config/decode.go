package config

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// decode fills into from JSON. It walks the syntax tree itself because
// encoding/json stops at the first mistake, omits map keys from its paths and
// quotes values, which may be user data.
func (l *loader) decode(raw []byte, into *ClusterConfig) error {
	text, err := toUTF8(raw)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("the config is empty; it must be JSON")
	}
	if nestedTooDeeply(text) {
		return errors.New("brackets are nested thousands deep; check that it is the right file")
	}
	// The parser wants a line comment ended, even on the last line.
	root, err := hujson.Parse(append(text, '\n'))
	if err != nil {
		// What follows these words is the literal itself, perhaps a whole cloudInit.
		reason, _, quotes := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal")
		if quotes {
			reason += `invalid value (strings need double quotes, and \n for a line break)`
		}
		return fmt.Errorf("%s; the config must be JSON", reason)
	}
	if root.Value.Kind() != '{' {
		return errors.New(`the config must be a JSON object, such as {"nodeConfigs": {}}`)
	}
	l.decodeValue("", root.Value, reflect.ValueOf(into).Elem())
	return nil
}

// nestedTooDeeply keeps the parser, which recurses without a limit, from overflowing the stack.
func nestedTooDeeply(text []byte) bool {
	const maxDepth = 10000
	depth := 0
	return slices.ContainsFunc(text, func(c byte) bool {
		switch c {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		return depth > maxDepth
	})
}

func (l *loader) decodeValue(path string, node hujson.ValueTrimmed, into reflect.Value) {
	if isEmpty(node) && into.Type() != reflect.TypeFor[Secret]() {
		return
	}
	switch node := node.(type) {
	case *hujson.Object:
		if into.Kind() == reflect.Struct || into.Kind() == reflect.Map {
			l.decodeObject(path, node, into)
			return
		}
	case *hujson.Array:
		if into.Kind() == reflect.Slice {
			into.Set(reflect.MakeSlice(into.Type(), len(node.Elements), len(node.Elements)))
			for i, element := range node.Elements {
				l.decodeValue(fmt.Sprintf("%s[%d]", path, i), element.Value, into.Index(i))
			}
			return
		}
	case hujson.Literal:
		if decodeLiteral(node, into) {
			return
		}
	}
	if !isEmpty(node) {
		l.fatalf(path, "must be %s, not %s", expectation(into.Type()), describe(node, into.Type()))
	}
}

func (l *loader) decodeObject(path string, object *hujson.Object, into reflect.Value) {
	if into.Kind() == reflect.Map && into.IsNil() {
		into.Set(reflect.MakeMap(into.Type()))
	}
	seen := map[string]bool{}
	for _, member := range object.Members {
		name, _ := member.Name.Value.(hujson.Literal)
		key := strings.TrimSpace(name.String())
		if into.Kind() == reflect.Map {
			value := reflect.New(into.Type().Elem()).Elem()
			l.decodeValue(join(path, key), member.Value.Value, value)
			into.SetMapIndex(reflect.ValueOf(key), value)
		} else {
			keys := keysOf(into.Type())
			i := slices.IndexFunc(keys, func(known string) bool { return strings.EqualFold(known, key) })
			if i < 0 {
				l.unknownKey(path, key, keys)
				continue
			}
			key = keys[i]
			l.decodeValue(join(path, key), member.Value.Value, into.Field(i))
		}
		if seen[key] {
			l.warnf(join(path, key), "is given twice, and the later one wins; remove one")
		}
		seen[key] = true
	}
}

// decodeLiteral reports whether the literal fits. Numbers and booleans may be
// quoted, as templates often write them.
func decodeLiteral(literal hujson.Literal, into reflect.Value) bool {
	text := strings.TrimSpace(literal.String())
	quoted, number := literal.Kind() == '"', literal.Kind() == '0'
	switch into := into.Addr().Interface().(type) {
	case *Secret:
		if quoted {
			*into = Secret(literal.String())
		}
		return quoted
	case *string:
		return set(into, text, quoted)
	case *Quantity:
		return set(into, Quantity(text), quoted || number)
	case *NameOrID:
		if quoted {
			return set(into, NameOrID(text), true)
		}
		id, ok := wholeNumber(text)
		return set(into, NameOrID(strconv.FormatInt(id, 10)), ok)
	case **bool:
		value, err := strconv.ParseBool(strings.ToLower(text))
		return set(into, &value, err == nil)
	case **int64:
		value, ok := wholeNumber(text)
		return set(into, &value, ok)
	case **float64:
		value, err := strconv.ParseFloat(text, 64)
		return set(into, &value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0))
	}
	return false
}

// wholeNumber also reads 60.0 and 1.61547269e+08, as tools write them whose only number is a float.
func wholeNumber(text string) (int64, bool) {
	const largestExact = 1 << 53
	value, err := strconv.ParseFloat(text, 64)
	return int64(value), err == nil && value == math.Trunc(value) && math.Abs(value) < largestExact
}

func set[T any](into *T, value T, ok bool) bool {
	if ok {
		*into = value
	}
	return ok
}

// isEmpty reports whether node is one of the ways to say "unset".
func isEmpty(node hujson.ValueTrimmed) bool {
	switch node := node.(type) {
	case *hujson.Object:
		return len(node.Members) == 0
	case *hujson.Array:
		return len(node.Elements) == 0
	case hujson.Literal:
		return node.Kind() == 'n' || strings.TrimSpace(node.String()) == ""
	}
	return false
}

func keysOf(structType reflect.Type) []string {
	var keys []string
	for field := range structType.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
