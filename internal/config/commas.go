package config

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Inside [] and {}, YAML ends an unquoted value at its first comma. What is left is often valid, and means
// something else.

func unquoted(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 && n.Value != "" }

// cutOffKey reports whether the key at index i of a mapping is the rest of the value before it, as in {cpu: 0,5}.
// A key that may stand there counts only if no space follows the comma.
func cutOffKey(mapping *yaml.Node, i int, mayStand bool) bool {
	if mapping.Style&yaml.FlowStyle == 0 || i == 0 {
		return false
	}
	before, key, value := mapping.Content[i-1], mapping.Content[i], mapping.Content[i+1]
	adjoins := key.Line == before.Line && key.Column == before.Column+utf8.RuneCountInString(before.Value)+1
	return unquoted(before) && value.Tag == nullTag && value.Value == "" && (adjoins || !mayStand)
}

// checkWindowList refuses [Sat 02:00-04:00,14:00-16:00], whose second range would be open every day.
func (l *loader) checkWindowList(path string, list *yaml.Node) {
	if list.Style&yaml.FlowStyle == 0 {
		return
	}
	afterDays := false
	for _, item := range list.Content {
		hasDays := strings.IndexAny(item.Value, "0123456789") != 0
		if unquoted(item) && !hasDays && afterDays {
			l.fatalf(path, "%s has no days of its own after the comma, so it would be open every day; "+
				"write its days before it, or put it in quotes if it is daily", quoteShort(item.Value, "a range"))
		}
		afterDays = unquoted(item) && hasDays
	}
}
