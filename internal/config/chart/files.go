package chart

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// Files are the arguments of Helm's --values and --set-file.
type Files struct {
	Values, SetFile []string
	// Stdin is the file "-".
	Stdin io.Reader
}

// tree is a mapping of any shape, as Helm holds one.
type tree = map[string]any

var (
	lineInError = regexp.MustCompile(`line \d+`)
	// In --set-file, commas part the assignments and dots the names, unless a backslash comes first.
	assignments = regexp.MustCompile(`(\\.|[^,])+`)
	names       = regexp.MustCompile(`(\\.|[^.])+`)
	escaped     = regexp.MustCompile(`\\(.)`)
)

// merged returns JSON.
func (f Files) merged() ([]byte, error) {
	all := tree{}
	for _, path := range f.Values {
		if err := f.addValues(all, path); err != nil {
			return nil, err
		}
	}
	for _, assignment := range assignments.FindAllString(strings.Join(f.SetFile, ","), -1) {
		if err := f.addFile(all, assignment); err != nil {
			return nil, err
		}
	}
	return json.Marshal(all)
}

func (f Files) read(path string) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(f.Stdin)
	}
	return os.ReadFile(path)
}

// addValues merges each document of a file. To Helm's YAML library, 1.10 is a number and no is false.
func (f Files) addValues(all tree, path string) error {
	raw, err := f.read(path)
	if err != nil {
		return err
	}
	documents := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(raw))
	for place, n := path, 1; ; place, n = fmt.Sprintf("%s document %d", path, n+1), n+1 {
		var layer tree
		err := documents.Decode(&layer)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil { // Its text may quote user data.
			place = strings.TrimSpace(place + " " + lineInError.FindString(err.Error()))
			return fmt.Errorf("%s: this is not a YAML mapping; helm lint says more", place)
		}
		merge(all, layer)
	}
}

func (f Files) addFile(all tree, assignment string) error {
	const example = "write it like pools.workers.cloudInit=FILE"
	key, path, _ := strings.Cut(assignment, "=")
	raw, err := f.read(escaped.ReplaceAllString(path, "$1"))
	if err != nil {
		return fmt.Errorf("--set-file %s: %w; %s", key, err, example)
	}
	var value any = string(raw)
	for _, name := range slices.Backward(names.FindAllString(key, -1)) {
		value = tree{escaped.ReplaceAllString(name, "$1"): value}
	}
	layer, hasKey := value.(tree)
	if !hasKey {
		return fmt.Errorf("--set-file %s has no key; %s", assignment, example)
	}
	merge(all, layer)
	return nil
}

// merge joins mappings, and lets any other value replace the earlier one.
func merge(into, layer tree) {
	for key, value := range layer {
		earlier, wasMapping := into[key].(tree)
		if later, isMapping := value.(tree); wasMapping && isMapping {
			merge(earlier, later)
		} else {
			into[key] = value
		}
	}
}
