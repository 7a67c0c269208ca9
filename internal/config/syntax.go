package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tidwall/jsonc"
	"go.yaml.in/yaml/v3"
)

// parse returns the syntax tree of JSON or YAML. Its scalars are text, so that 1.10 stays 1.10.
// YAML is read only from a file that is named so and is not JSON: it would misread JSON's comments and escapes.
func parse(raw []byte, path string) (*yaml.Node, error) {
	text, err := toUTF8(raw)
	if err != nil {
		return nil, err
	}
	extension := strings.ToLower(filepath.Ext(path))
	plain := jsonc.ToJSON(text)
	switch start := bytes.TrimSpace(plain); {
	case bytes.HasPrefix(start, []byte("```")):
		return nil, errors.New("the config is inside a Markdown code block; remove the lines that begin with ```")
	case (extension == ".yaml" || extension == ".yml") && !json.Valid(plain):
		return parseYAML(text)
	case len(start) == 0:
		return nil, errors.New("the config is empty; it must be JSON")
	case start[0] != '{':
		return nil, fmt.Errorf("the config is not JSON that starts with {; give YAML in a file named .yaml or .yml, "+
			"and use base64 only in %s, and only once", EnvClusterConfig)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(plain, &struct{}{})); ok {
		return nil, fmt.Errorf("%s: %w; the config must be JSON", placeAfter(text[:syntax.Offset-1]), syntax)
	}
	tokens, budget := json.NewDecoder(bytes.NewReader(plain)), 2*maxValues // A key is a node too.
	tokens.UseNumber()
	return jsonTree(tokens, &budget)
}

func jsonTree(tokens *json.Decoder, budget *int) (*yaml.Node, error) {
	if *budget--; *budget < 0 {
		return nil, errTooManyValues
	}
	n := &yaml.Node{Kind: yaml.MappingNode}
	switch token, err := tokens.Token(); token {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag, Value: "null"}, err
	case json.Delim('['):
		n.Kind = yaml.SequenceNode
	case json.Delim('{'):
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: fmt.Sprint(token)}, nil
	}
	for tokens.More() {
		child, err := jsonTree(tokens, budget)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err := tokens.Token()
	return n, err
}

// parseYAML returns the mapping in the one document that is not empty.
func parseYAML(text []byte) (root *yaml.Node, err error) {
	if yamlMarks(text) > maxYAMLMarks {
		return nil, errTooManyValues
	}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the config is empty; it must be YAML")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("%s; a file of this name must be YAML, with plain spaces and not tabs or no-break "+
				"spaces; if it is JSON, name it .json", yamlReason(err))
		case document.Content[0].Tag == nullTag:
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins, and only one is read", document.Line)
		case document.Content[0].Kind != yaml.MappingNode:
			return nil, errors.New("the config must be a YAML mapping, with keys such as nodeConfigs, and not base64")
		default:
			root = document.Content[0]
		}
	}
}

// yamlReason allows for the parser, which may give the line where the faulty block begins.
func yamlReason(err error) string {
	return clip(strings.Replace(strings.TrimPrefix(err.Error(), "yaml: "), "line ", "at or after line ", 1))
}
