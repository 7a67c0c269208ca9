package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func withEntries(entries string) env {
	entries = strings.ReplaceAll(entries, "{", `{"cloudInit": "join", `)
	return env{"HCLOUD_CLUSTER_CONFIG": encode(`{"imagesForArch": {"amd64": 1}, "nodeConfigs": {` + entries + "}}")}
}

func summaries(cfg *config.Config) (pools []string) {
	for _, p := range cfg.Pools {
		pools = append(pools, fmt.Sprintf("%s %d-%d %v", p.Name, p.Min, p.Max, p.Choices[0]))
	}
	return pools
}

func TestPoolsOfTheFileFollowThoseOfTheFlags(t *testing.T) {
	e := withEntries(`"z": {}, "y": {}, "unused": {},
		"b": {"serverType": "CX33", "location": " NBG1", "min": 0, "max": "3"},
		"a": {"serverType": "cx23", "location": "fsn1", "max": 0}`)
	cfg, problems := load(e, "0:1:cx23:fsn1:z", "0:2:cx23:fsn1:y")
	require.Empty(t, problems)
	fromFile := []string{"a 0-0 {{cx23 fsn1} nodeConfigs.a}", "b 0-3 {{cx33 nbg1} nodeConfigs.b}"}
	require.Equal(t, append([]string{
		"z 0-1 {{cx23 fsn1} --nodes=0:1:cx23:fsn1:z}", "y 0-2 {{cx23 fsn1} --nodes=0:2:cx23:fsn1:y}",
	}, fromFile...), summaries(cfg))

	cfg, problems = load(e)
	require.Empty(t, problems, "the file's pools need no flag")
	require.Equal(t, fromFile, summaries(cfg))

	cfg, _ = load(withEntries(`"a": {"serverType": "cx23", "location": "fsn1", "min": 2, "max": 4}`))
	require.Equal(t, []string{"a 2-4 {{cx23 fsn1} nodeConfigs.a}"}, summaries(cfg))
}

func TestAFaultyDefinitionAddsNoPoolAndSaysWhy(t *testing.T) {
	const offer = `"serverType": "cx23", "location": "fsn1"`
	for want, entries := range map[string]string{
		"warning: nodeConfigs.Web: the pool is defined by --nodes=": `"Web": {` +
			offer + `, "max": 6}`,
		"so the keys location, max are ignored": `"Web": {"location": "fsn1", "max": 1}`,
		`did you mean "max"?`: `"a": {` +
			offer + `, "maxSize": 1}`,
		`unknown key "minSize"; did you mean "min"?`: `"Web": {"minSize": 1}`,
		`unknown key "instanceType"; did you mean "serverType"?`: `"a": {"instanceType": ` +
			`"cx23", "location": "fsn1", "max": 1}`,
		`unknown key "region"; did you mean "location"?`: `"a": {"serverType": ` +
			`"cx23", "region": "fsn1", "max": 1}`,
		"so the keys location are ignored":                                              `"Web": {"location": "nbg1"}`,
		"error: nodeConfigs.a: is no pool, because it has location, serverType but not": `"a": {` + offer + `}`,
		"it has min but not location, max, serverType":                                  `"a": {"min": 1}`,
		"error: nodeConfigs.a.max: must be a whole number": `"a": {` +
			offer + `, "max": "many"}`,
		"error: nodeConfigs.a.min: -1 is not a number of servers": `"a": {` +
			offer + `, "min": -1, "max": 1}`,
		"error: nodeConfigs.a.max: 3000000000 is not a number of servers": `"a": {` +
			offer + `, "max": 3e9}`,
		"error: nodeConfigs.a: min 2 is above max 1": `"a": {` +
			offer + `, "min": 2, "max": 1}`,
		`error: nodeConfigs.a.location: "fsn1,nbg1" is not one name`: `"a": {"serverType": ` +
			`"cx23", "location": "fsn1,nbg1", "max": 1}`,
		`error: nodeConfigs.a@b: the name "a@b" has an @`: `"a@b": {` +
			offer + `, "max": 1}`,
		`error: nodeConfigs.a:b: the name "a:b" is empty or has a colon`: `"a:b": {` +
			offer + `, "max": 1}`,
		`the name "" is empty`: `" ": {` +
			offer + `, "max": 1}`,
	} {
		t.Run(want, func(t *testing.T) {
			if !strings.HasPrefix(entries, `"Web"`) {
				entries += `, "Web": {}`
			}
			cfg, problems := load(withEntries(entries), web)
			require.Len(t, problems, 1)
			require.Contains(t, problems[0].Labelled(false), want)
			require.Equal(t, []string{"Web 0-5 {{cx23 fsn1} --nodes=" + web + "}"}, summaries(cfg))
		})
	}
}

func TestNoPoolsAtAllGetANotice(t *testing.T) {
	_, problems := load(withEntries(`"unused": {}`))
	require.Len(t, problems, 1)
	require.Contains(t, problems[0].Labelled(true), "notice: --nodes: no pools")
}

func TestThePoolLimitCountsFlagsAndFileTogether(t *testing.T) {
	e := withEntries(numbered(1000, `"p§": {"serverType": "cx23", "location": "fsn1", "max": 1},`))
	cfg, problems := load(e)
	require.Empty(t, problems)
	require.Len(t, cfg.Pools, 1000)
	_, problems = load(e, web)
	require.ErrorContains(t, problems.Err(false), "1001 pools, with those of --nodes, are more than the limit")
}

func TestAutoFallbacksAreOffUntilTheKeyIsGiven(t *testing.T) {
	const where = "nodeConfigs.Web.autoFallbacks"
	for written, want := range map[string]*config.AutoFallbacks{
		`null`:  nil,
		`false`: nil,
		`{"enabled": false, "maxPriceFactor": 3}`: nil,
		`true`:              {Locations: []string{"fsn1"}, MaxPriceFactor: 2, Where: where},
		`{"enabled": true}`: {Locations: []string{"fsn1"}, MaxPriceFactor: 2, Where: where},
		`{}`:                {Locations: []string{"fsn1"}, MaxPriceFactor: 2, Where: where},
		`{"locations": ["NBG1", "hel1", "nbg1"], "maxPriceFactor": 1.5}`: {
			Locations: []string{"nbg1", "hel1"}, MaxPriceFactor: 1.5, Where: where,
		},
	} {
		require.Equal(t, want, webPool(t, withEntry(`{"autoFallbacks": `+written+"}")).AutoFallbacks, written)
	}
}

func TestAPoolMayHaveItsOwnCostCeiling(t *testing.T) {
	require.Zero(t, webPool(t, nil).MaxMonthlyCost, "the overall ceiling is not the pool's")
	require.InDelta(t, 40.5, webPool(t, withEntry(`{"maxMonthlyCost": 40.5}`)).MaxMonthlyCost, 0)
}
