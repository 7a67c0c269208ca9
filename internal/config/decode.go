package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"go.yaml.in/yaml/v3"
)

const nullTag = "!!null"

// written is a value of the file, with its place.
type written struct {
	path string
	node *yaml.Node
}

// decoder is mapstructure's hook. It reports each mistake itself and lets decoding go on, so that one
// run finds them all, and no library's error quotes a value, which may be user data.
type decoder struct {
	*loader
	values, bytes int
	// refusal is why the file cannot be read at all.
	refusal error
}

func (l *loader) decode(root *yaml.Node, into *ClusterConfig) error {
	d := &decoder{loader: l}
	m, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{Result: into, TagName: "json", DecodeHook: d.convert})
	if err == nil {
		err = m.Decode(written{node: root})
	}
	return cmp.Or(d.refusal, err, into.checkPlacementGroups())
}

// convert opens one level of a value, for a field of the given type. It returns nil for one that is unset or wrong.
func (d *decoder) convert(_, to reflect.Type, data any) (any, error) {
	w, unopened := data.(written)
	if !unopened {
		return data, nil
	}
	if to.Kind() == reflect.Pointer {
		to = to.Elem()
	}
	n := cmp.Or(w.node.Alias, w.node)
	d.refusal = cmp.Or(d.refusal, d.spend(w.path, n, to))
	switch {
	case d.refusal != nil:
	case n.Tag == nullTag && n.Value == "" && to == reflect.TypeFor[ReplaceConfig]():
		return ReplaceConfig{}, nil // A bare "replace:" gets the notice that it has no reason.
	case n.Tag == nullTag && n.Value == "" && to == reflect.TypeFor[AutoFallbacksConfig]():
		d.noticef(w.path, "has no value, so it is off; write true or false")
	case n.Tag == nullTag:
	case n.Tag != "" && !strings.HasPrefix(n.Tag, "!!"):
		d.fatalf(w.path, "a tag, which starts with !, means nothing here; give the value itself, or quote it")
	case n.Kind == yaml.ScalarNode:
		return d.scalar(w.path, n, to), nil
	case to == reflect.TypeFor[PrimaryIPsConfig]() && n.Kind == yaml.SequenceNode:
		return map[string][]written{"List": d.list(w.path, n.Content...)}, nil
	case to == reflect.TypeFor[PrimaryIPsConfig]() && len(n.Content) > 0:
		d.wrongShape(w.path, n, to)
	case n.Kind == yaml.MappingNode && (to.Kind() == reflect.Struct || to.Kind() == reflect.Map):
		return d.object(w.path, n, to), nil
	case len(n.Content) == 0: // Like null, an empty list or object says "unset".
	case n.Kind == yaml.SequenceNode && to.Kind() == reflect.Slice:
		if strings.HasSuffix(w.path, ".windows") {
			d.checkWindowList(w.path, n)
		}
		return d.list(w.path, n.Content...), nil
	default:
		d.wrongShape(w.path, n, to)
	}
	return nil, nil //nolint:nilerr // The caller reports d.refusal, once and without the library's path.
}

func (d *decoder) list(path string, nodes ...*yaml.Node) []written {
	items := make([]written, len(nodes))
	for i, n := range nodes {
		items[i] = written{fmt.Sprintf("%s[%d]", path, i), n}
		d.lines[items[i].path] = n.Line
	}
	return items
}

func (d *decoder) object(path string, n *yaml.Node, to reflect.Type) map[string]written {
	var entries map[string]yaml.Node // Decoding applies the merge keys.
	if err := n.Decode(&entries); err != nil {
		d.fatalf(cmp.Or(path, "the top level"), "%s", keyMistake(err))
		return nil
	}
	known, object, ownLines := keysOf(to), map[string]written{}, map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		ownLines[key.Value] = key.Line
		if cutOffKey(n, i, to.Kind() == reflect.Map || slices.Contains(known, key.Value)) {
			delete(entries, key.Value)
			d.fatalf(join(path, clip(n.Content[i-2].Value)), "a comma ends the value, and leaves %s as a key; "+
				"write a number like 0.5, a list like [a, b], and text in quotes", quoteShort(key.Value, "its rest"))
		}
	}
	for _, spelling := range slices.Sorted(maps.Keys(entries)) {
		key, value := strings.TrimSpace(spelling), entries[spelling]
		field := slices.IndexFunc(known, func(known string) bool { return strings.EqualFold(known, key) })
		if field >= 0 {
			key = known[field]
		}
		where := join(path, clip(key))
		d.lines[where] = cmp.Or(ownLines[spelling], value.Line)
		_, twice := object[key]
		switch {
		case twice:
			d.fatalf(where, "is given twice; remove one")
		case len(key) > maxTextBytes:
			d.refusal = fmt.Errorf("%s: the key is longer than the limit of %d bytes; shorten it", where, maxTextBytes)
		case field >= 0 || to.Kind() == reflect.Map:
			object[key] = written{where, &value}
		case path != "" || !holdsAnchors(key, &value, known):
			d.unknownKey(path, clip(key), known)
		}
	}
	return object
}

// holdsAnchors reports whether an unknown top-level key is there to be referred to or ignored, and is not misspelt.
func holdsAnchors(key string, value *yaml.Node, known []string) bool {
	return strings.HasPrefix(key, "x-") || value.Anchor != "" && nearestKey(key, known) == ""
}

// keysOf returns none for a map.
func keysOf(t reflect.Type) (keys []string) {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys = append(keys, key)
		}
	}
	return keys
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// addLines gives each problem about a YAML file the line of its place, or else of the nearest one around it.
func (l *loader) addLines() {
	for i, p := range l.problems {
		place := p.Where
		for place != "" && l.lines[place] == 0 {
			place = place[:max(0, strings.LastIndexAny(place, ".["))]
		}
		if place != "" {
			l.problems[i].Message = fmt.Sprintf("line %d: %s", l.lines[place], p.Message)
		}
	}
}
