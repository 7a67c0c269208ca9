package config

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// wrongFile says what a file is if it only wraps a cluster config.
func wrongFile(root *yaml.Node) error {
	top := map[string]bool{} // Whether each key holds a mapping.
	for pair := range slices.Chunk(root.Content, 2) {
		top[strings.ToLower(pair[0].Value)] = pair[1].Kind == yaml.MappingNode
	}
	has := func(key string) bool { _, found := top[key]; return found }
	switch {
	case top["sops"]:
		return errors.New("the file is still encrypted by SOPS; give what sops --decrypt makes of it")
	case has("nodeconfigs"):
	case has("apiversion") && has("kind"):
		return errors.New("the file is a whole Kubernetes manifest, such as a ConfigMap or Secret; " +
			"give only the cluster config inside it")
	case has("pools"), has("clusterconfig"), has("clusterconfigsecret"), has("hcloud"), has("provider"):
		return errors.New("the file holds the chart's values, and a cluster config has its pools under nodeConfigs; " +
			"to check the chart's values, give them with --values")
	}
	return nil
}
