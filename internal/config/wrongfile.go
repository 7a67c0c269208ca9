package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// wrongFile says what a file is if it only wraps a cluster config. Otherwise it returns "".
func wrongFile(root *yaml.Node) string {
	top := map[string]*yaml.Node{}
	for pair := range slices.Chunk(root.Content, 2) {
		top[strings.ToLower(pair[0].Value)] = pair[1]
	}
	switch {
	case top["sops"] != nil && top["sops"].Kind == yaml.MappingNode:
		return "the file is still encrypted by SOPS; give what sops --decrypt makes of it"
	case top["nodeconfigs"] != nil:
	case top["apiversion"] != nil && top["kind"] != nil:
		return "the file is a whole Kubernetes manifest, such as a ConfigMap or Secret, and defines no pools; give only the cluster config inside it"
	case top["clusterconfig"] != nil:
		return "the file holds the chart's values, and defines no pools; give only what is under clusterConfig"
	}
	return ""
}

// blameFile reports a wrong file once, in place of the problems from index from on,
// which it has caused. That is an error if one of them was, and otherwise a warning.
func (l *loader) blameFile(cfg *Config, file clusterFile, from int) {
	severity := Warning
	if l.problems[from:].count(Fatal) > 0 {
		severity = Fatal
		cfg.Pools = nil // Looking up their names would only bring more errors.
	}
	blockers := slices.DeleteFunc(slices.Clone(l.problems[from:]), func(p Problem) bool { return p.Severity != CannotGrow || severity == Fatal })
	l.problems = append(l.problems[:from], Problem{severity, file.variable, file.wrong})
	l.problems = append(l.problems, blockers...)
}
