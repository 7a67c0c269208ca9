package chart

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// Files are the arguments of Helm's --values and --set-file.
type Files struct {
	Values, SetFile []string
}

// tree is a mapping of any shape, as Helm holds one.
type tree = map[string]any

var lineInError = regexp.MustCompile(`line \d+`)

// merged returns JSON. It reads YAML with Helm's library, to which 1.10 is a number and no is false.
func (f Files) merged() ([]byte, error) {
	all := tree{}
	for _, path := range f.Values {
		raw, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var layer tree
		if err := yaml.Unmarshal(raw, &layer); err != nil { // Its text may quote user data.
			place := strings.TrimSpace(path + " " + lineInError.FindString(err.Error()))
			return nil, fmt.Errorf("%s: this is not a YAML mapping; helm lint says more", place)
		}
		merge(all, layer)
	}
	for _, argument := range f.SetFile {
		key, path, _ := strings.Cut(argument, "=")
		raw, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--set-file %s: %w; write it like pools.workers.cloudInit=FILE", key, err)
		}
		var value any = string(raw)
		for _, name := range slices.Backward(strings.Split(key, ".")) {
			value = tree{name: value}
		}
		merge(all, value.(tree))
	}
	return json.Marshal(all)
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
