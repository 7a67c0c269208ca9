package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestAKeyThatResemblesOneOfOursIsAnError(t *testing.T) {
	for lines, want := range map[string]string{
		"firewall: edge":                       `did you mean "firewalls"?`,
		"fire_walls: [edge]":                   `did you mean "firewalls"?`,
		"nodeTaints: [a=b:NoSchedule]":         `did you mean "taints"?`,
		"networkName: k8s":                     `did you mean "network"?`,
		"enable_public_ipv4: false":            `did you mean "publicIPv4"?`,
		"defaultFirewalls: [edge]":             `did you mean "firewalls"?`,
		"replace: {when: image, schedule: x}":  `did you mean "windows"?`,
		"image: debian-12":                     `did you mean "imagesForArch"?`,
		"mni: 1":                               `did you mean "min"?`,
		"replace: {when: image, window: x}":    `did you mean "windows"?`,
		"replace: {when: image, pause: true}":  `did you mean "paused"?`,
		"pause: true":                          `"paused" belongs under replace`,
		"replace: {when: image, firewalls: a}": `"firewalls" belongs under a pool`,
	} {
		got := onlyProblem(t, yamlEntry(t, lines), web)
		require.Regexp(t, "^error: ", got)
		require.Contains(t, got, want)
	}
	require.Regexp(t, "^error: .* belongs under a pool", onlyProblem(t, yamlFile(t, cleanYAML+"firewalls: [db]"), web))
}

func TestAKeyThatResemblesNoneOfOursIsAWarning(t *testing.T) {
	for _, key := range []string{"_comment", "comment", "description", "name", "id", "tag", "owner", "team", "notes"} {
		require.Regexp(t, "^warning: ", onlyProblem(t, yamlEntry(t, key+": a"), web))
	}
}

func TestAValueThatYAMLCutAtItsCommaIsAnError(t *testing.T) {
	const cut, daily = "a comma ends the value", `"14:00-16:00" has no days of its own`
	for lines, want := range map[string]string{
		"scaleDown: {utilizationThreshold: 0,5}":                          cut,
		"scaleDown: {utilizationThreshold: 0, 5}":                         cut,
		"autoFallbacks: {maxPriceFactor: 1,5, locations: nbg1}":           cut,
		"autoFallbacks: {locations: fsn1,nbg1}":                           cut,
		"labels: {version: 1,5}":                                          cut,
		"replace: {when: image, windows: Sat 02:00-04:00,14:00-16:00}":    cut,
		"replace: {when: image, windows: [Sat 02:00-04:00,14:00-16:00]}":  daily,
		"replace: {when: image, windows: [Sat 02:00-04:00, 14:00-16:00]}": daily,
		"replace: {when: image, windows: ['0 2 * * 6']}":                  "is a cron schedule",
	} {
		require.Regexp(t, "^error: .*"+want, onlyProblem(t, yamlEntry(t, lines), web))
	}
}

func TestCommasThatCutNothingAreRead(t *testing.T) {
	pool := webPool(t, yamlEntry(t, "labels: {a: b, gpu: , c: '1',d: e}\n"+
		"replace: {when: image, maxAge: , windows: [Sat 02:00-04:00, '14:00-16:00']}"))
	require.Equal(t, map[string]string{"a": "b", "gpu": "", "c": "1", "d": "e"}, pool.Labels)
	require.Equal(t, []string{"Sat 02:00-04:00", "14:00-16:00"}, pool.Replace.Windows.List())
}

func TestPrimaryIPsAreASelectorOrAList(t *testing.T) {
	for written, want := range map[string][]string{
		"egress":                        nil,
		"[]":                            nil,
		"[mail, 192.0.2.1, 4711, mail]": {"192.0.2.1", "4711", "mail"},
		"192.0.2.1":                     {"192.0.2.1"},
		"4711":                          {"4711"},
	} {
		require.Equal(t, want, webPool(t, yamlEntry(t, "primaryIPs: "+written)).PrimaryIPs.List, written)
	}
}

func TestWithoutAViewReplaceAndCompactAreErrors(t *testing.T) {
	for lines, want := range map[string]string{
		"replace: {maxAge: 30d}":          "^error: nodeConfigs.Web.replace: .* needs a view .* --watch-cluster=false",
		"scaleDown: {compact: true}":      "^error: nodeConfigs.Web.scaleDown.compact: .* needs a view",
		"scaleDown: {keepPaidHour: true}": "^notice: .* also keeps nodes that have pods",
	} {
		e := yamlEntry(t, lines)
		e["HCLOUD_TOKEN"], e["HCLOUD_FIREWALL"] = "token", "cluster"
		getenv := func(name string) string { return e[name] }
		_, problems := config.Load(config.Source{Getenv: getenv, Nodes: []string{web}, WithoutView: true})
		require.Len(t, problems, 1)
		require.Regexp(t, want, problems[0].Labelled(false))
	}
}
