// Package chart tests the chart, the alert rules, the dashboard and the
// packaging. Tests that need helm, jq or promtool carry the build tag deploy.
package chart

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

const (
	repository    = "../../"
	chart         = repository + "charts/hetzner-autoscaler/"
	alertsFile    = chart + "files/alerts.yaml"
	dashboardFile = chart + "files/dashboard.json"
	schemaFile    = chart + "values.schema.json"
	manual        = repository + "docs/helm.md"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// parse reads the fields that T has from YAML or JSON.
func parse[T any](t *testing.T, text string) (parsed T) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &parsed))
	return parsed
}

// captures returns the first group of each match.
func captures(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	Alert       string            `json:"alert"`
	Expr        string            `json:"expr"`
	For         string            `json:"for,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func alerts(t *testing.T) (rules []rule) {
	t.Helper()
	for _, group := range parse[ruleFile](t, read(t, alertsFile)).Groups {
		rules = append(rules, group.Rules...)
	}
	require.NotEmpty(t, rules)
	return rules
}

type dashboard struct {
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
}

func readDashboard(t *testing.T) dashboard {
	t.Helper()
	d := parse[dashboard](t, read(t, dashboardFile))
	require.NotEmpty(t, d.Panels)
	return d
}
