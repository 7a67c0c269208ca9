package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The limits bound the time and memory that a wrong file can take. A thousand
// pools with twelve fallbacks each fit within them.
const (
	maxConfigBytes = 16 << 20
	// maxExpandedBytes lets every pool refer to one anchor with the most user data.
	maxExpandedBytes       = 64 << 20
	maxPools               = 1000   // Also the most entries of any object.
	maxItems               = 100    // In one list.
	maxValues              = 70_000 // In the whole config.
	maxYAMLMarks           = 90_000 // See yamlMarks.
	maxTextBytes           = 512    // In a key or value, except user data. The longest label key has 317.
	maxPlacementGroupNames = 100    // A project holds 50 groups, each with a name and an id.
)

var (
	errTooLarge      = errors.New("is larger than 16 MiB; check that it is the right file")
	errTooManyValues = fmt.Errorf("the config has more than the limit of %d values; check that it is the right file, "+
		"and in YAML write user data as a block, after cloudInit: |", maxValues)
)

// blockHeader matches the end of a line such as "cloudInit: |".
var blockHeader = regexp.MustCompile(` [|>][-+\d]*\s*(#.*\s*)?$`)

// yamlMarks estimates the nodes of a file, which cost the parser 200 bytes each. It counts
// the characters that can begin one, outside blocks of text.
func yamlMarks(text []byte) (marks int) {
	blockKey := -1 // The indent of the key whose block the line may be in.
	for line := range bytes.Lines(text) {
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		if blockKey >= 0 && (indent > blockKey || len(bytes.TrimSpace(line)) == 0) {
			continue
		}
		for _, mark := range []byte(",:-?[{") {
			marks += bytes.Count(line, []byte{mark})
		}
		blockKey = -1
		if len(line) <= maxTextBytes && bytes.ContainsAny(line, "|>") && blockHeader.Match(line) {
			blockKey = indent
		}
	}
	return marks
}

// spend counts a value against the limits. An alias counts each time that it is used.
func (d *decoder) spend(path string, n *yaml.Node, to reflect.Type) error {
	d.values++
	d.bytes += len(n.Value)
	switch path = cmp.Or(path, "the top level"); {
	case d.values > maxValues:
		return errTooManyValues
	case d.bytes > maxExpandedBytes:
		return errors.New("with its aliases written out, the config is larger than the limit of 64 MiB; use less text")
	case n.Kind == yaml.SequenceNode && len(n.Content) > maxItems:
		return fmt.Errorf("%s: %d items are more than the limit of %d; use fewer", path, len(n.Content), maxItems)
	case len(n.Content) > 2*maxPools:
		return fmt.Errorf("%s: %d entries are more than the limit of %d; use fewer", path, len(n.Content)/2, maxPools)
	case len(n.Value) > maxTextBytes && to != reflect.TypeFor[Secret]():
		return fmt.Errorf("%s: the value has %d bytes, more than the limit of %d; shorten it",
			path, len(n.Value), maxTextBytes)
	}
	return nil
}

// checkPlacementGroups bounds the search for a place for every server.
func (c ClusterConfig) checkPlacementGroups() error {
	names := sets.New[NameOrID]("")
	for _, entry := range c.NodeConfigs {
		names.Insert(entry.PlacementGroup).Insert(entry.PlacementGroups...)
	}
	if len(names)-1 > maxPlacementGroupNames {
		return fmt.Errorf("the pools name more placement groups than the limit of %d; use fewer",
			maxPlacementGroupNames)
	}
	return nil
}
