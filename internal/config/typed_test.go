package config_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// yamlEntry is a file whose pool Web has the given lines, from line 4 on.
func yamlEntry(t *testing.T, lines string) env {
	if !strings.Contains(lines, "cloudInit:") {
		lines += "\ncloudInit: join"
	}
	return yamlFile(t,
		"imagesForArch: {amd64: 1}\nnodeConfigs:\n  Web:\n    "+strings.ReplaceAll(lines, "\n", "\n    ")+"\n")
}

// onlyProblem requires that there is one, and returns it with its severity.
func onlyProblem(t *testing.T, e env, nodes ...string) string {
	t.Helper()
	_, problems := load(e, nodes...)
	require.Len(t, problems, 1)
	require.NotContains(t, problems[0].Error(), secret)
	return problems[0].Labelled(false)
}

func TestAShortFormMeansWhatTheLongOneDoes(t *testing.T) {
	for short, long := range map[string]string{
		"replace: {when: image}": "replace: {when: [image]}",
		"replace: {maxAge: 9d, windows: 'Sat,Sun 01:00-2:00'}": "replace: {maxAge: " +
			"9d, windows: ['Sat,Sun 01:00-2:00']}",
		"fallbacks: [CPX32, nbg1, {location: hel1}]": "fallbacks: " +
			"[{serverType: cpx32}, {location: nbg1}, {location: hel1}]",
		"fallbacks: cpx32":                        "fallbacks: [{serverType: cpx32}]",
		"firewalls: 102":                          "firewalls: [102]",
		"taints: a=b:NoSchedule":                  "taints: [a=b:NoSchedule]",
		"autoFallbacks: yes":                      "autoFallbacks: {}",
		"autoFallbacks: off":                      "autoFallbacks: null",
		"scaleDown: {utilizationThreshold: 35%}":  "scaleDown: {utilizationThreshold: 0.35}",
		"scaleDown: {utilizationThreshold: 50 %}": "scaleDown: {utilizationThreshold: 0.5}",
	} {
		require.Equal(t, webPool(t, yamlEntry(t, long)), webPool(t, yamlEntry(t, short)), short)
	}
}

func TestSizesAndAddressesAreReadWithTheirPlace(t *testing.T) {
	pool := webPool(t, yamlEntry(t,
		"sizes: [CX43, cx53]\nfallbacks: [{serverType: cx43, location: nbg1}]\nprimaryIPs: role in (a,b),!old"))
	require.Equal(t, "[{{cx43 fsn1} nodeConfigs.Web.sizes[0]} {{cx53 fsn1} nodeConfigs.Web.sizes[1]}]",
		fmt.Sprint(pool.Sizes))
	require.Equal(t, config.Ref{Value: "role in (a,b),!old", Where: "nodeConfigs.Web.primaryIPs"}, pool.PrimaryIPs.Ref)
}

const folded = "has lost its line breaks"

func TestWhatWouldDoNothingGetsOneNotice(t *testing.T) {
	for lines, want := range map[string]string{
		"cloudInit: >\n  #!/usr/bin/env python3\n  join()": folded,
		"replace:":                         "replace: line 4: gives no reason",
		"replace: {}":                      "replace: line 4: gives no reason",
		"replace: {when: [], maxSurge: 2}": "replace: line 4: gives no reason",
		"autoFallbacks:":                   "autoFallbacks: line 4: has no value, so it is off",
		"maxMonthlyCost: 12.500":           "did you mean 12500?",
		"labels: {team: web shop}":         `labels.team: line 4: Kubernetes refuses "web shop"`,
		"labels: {role=edge: }":            "Kubernetes refuses this label's key",
		"taints: [{key: a, value: 'b c'}]": "Kubernetes refuses its key or value",
	} {
		got := onlyProblem(t, yamlEntry(t, lines), web)
		require.Regexp(t, "^notice: .*"+regexp.QuoteMeta(want), got, lines)
	}
}

func TestAPoolWhoseUserDataCannotWorkCannotGrow(t *testing.T) {
	for lines, want := range map[string]string{
		"cloudInit: >\n  #cloud-config\n  token: " + secret:                        folded,
		"cloudInit: >\n  #cloud-config\n  runcmd:\n    - " + secret:                folded,
		"cloudInit: >-\n  ## template: jinja\n  #cloud-config\n  runcmd:\n    - a": folded,
		"cloudInit: >\n  #!/bin/bash\n  if a; then\n    b\n  fi":                   folded,
		`cloudInit: '#cloud-config\nruncmd:\n-a'`:                                  folded,
		"cloudInit: ./" + secret:                                                   "is a file's path",
		"cloudInit: user-data.yaml":                                                "is a file's path",
		`cloudInit: C:\My Files\worker`:                                            "is a file's path",
		"cloudInit: https://example.com/" + secret:                                 "is a URL",
		"cloudInit: ${CLOUD_INIT}":                                                 "is a placeholder",
		"cloudInit: ENC[AES256_GCM,data:" + secret + "]":                           "is still encrypted",
		"cloudInit: |\n  $ANSIBLE_VAULT;1.1;AES256\n  6231":                        "is still encrypted",
	} {
		require.Regexp(t, "^cannot-grow: .*"+want, onlyProblem(t, yamlEntry(t, lines), web), lines)
		cfg, _ := load(yamlEntry(t, lines), web)
		require.Len(t, cfg.Pools[0].Blockers, 1, lines)
	}
}

func TestUserDataThatMayWorkGetsNoNotice(t *testing.T) {
	for _, data := range []string{
		"#cloud-config\n", "#cloud-config for workers\nruncmd: [a]\n",
		"#!/bin/bash -eu\n/opt/join.sh", "#!/usr/bin/env bash\njoin",
		"#include https://example.com/a.yaml", "# A Talos worker\nversion: v1alpha1",
		`{"ignition": {"version": "3.4.0"}}`, encode("#!/bin/sh\njoin"),
	} {
		require.EqualValues(t, data, webPool(t, legacy(data)).UserData)
	}
}

func TestAFileThatOnlyWrapsAConfigGetsOneMessage(t *testing.T) {
	const (
		manifest  = "apiVersion: v1\nkind: Secret\nstringData: {config: " + secret + "}"
		sops      = "\nsops: {version: 3.9.0}"
		encrypted = "'ENC[AES256_GCM,data:a]'"
	)
	for _, c := range []struct {
		file  string
		nodes []string
		want  string
	}{
		{manifest, nil, "^error: .* whole Kubernetes manifest"},
		{manifest, []string{web}, "^error: .* whole Kubernetes manifest"},
		{"pools: {a: {max: 1}}\nclusterConfig: {}", nil, "^error: .* the chart's values"},
		{"imagesForArch: {amd64: 1}\nnodeConfigs: {Web: {cloudInit: " + encrypted +
			"}}" + sops, []string{web}, "^error: .* encrypted by SOPS"},
		{"nodeConfigs: {a: {serverType: " + encrypted + ", location: " + encrypted +
			", max: " + encrypted + "}}" + sops, nil, "^error: .* encrypted by SOPS"},
	} {
		require.Regexp(t, c.want, onlyProblem(t, yamlFile(t, c.file), c.nodes...))
	}
}

func TestALabelYieldsOnlyToAChoiceThatContradictsIt(t *testing.T) {
	const region, zone = "topology.kubernetes.io/region", "topology.kubernetes.io/zone"
	const instanceType = "node.kubernetes.io/instance-type"
	for _, c := range []struct{ key, value, keys, contradiction string }{
		{region, "fsn1", "fallbacks: [hel1]", "a server in hel1"},
		{region, "nbg1", "", "a server in fsn1"},
		{zone, "fsn1-dc14", "autoFallbacks: {locations: [fsn1, nbg1]}", "a server in nbg1"},
		{"csi.hetzner.cloud/location", "fsn1", "fallbacks: [hel1]", "a server in hel1"},
		{"beta.kubernetes.io/arch", "amd64", "fallbacks: [cax11]", "a cax11"},
		{"kubernetes.io/arch", "x86_64", "", "a cx23"},
		{instanceType, "cx23", "sizes: [cx43]", "a cx43"},
		{instanceType, "cx23", "autoFallbacks: true", "the automatic fallbacks"},
		{zone, "fsn1", "fallbacks: [cpx22]", ""},
		{region, "eu-central", "fallbacks: [hel1]", ""},
		{region, "fsn1", "fallbacks: [hel1]\nomitLabels: [" + region + "]", ""},
		{instanceType, "k3s", "autoFallbacks: true", ""},
		{"kubernetes.io/arch", "amd64", "autoFallbacks: true", ""},
	} {
		e := yamlEntry(t, fmt.Sprintf("labels: {role: a, %s: %s}\n%s", c.key, c.value, c.keys))
		if c.contradiction == "" {
			require.Equal(t, c.value, webPool(t, e).Labels[c.key], c)
			continue
		}
		require.Regexp(t, "^notice: .* is not true of "+c.contradiction, onlyProblem(t, e, web))
		cfg, _ := load(e, web)
		require.Equal(t, map[string]string{"role": "a"}, cfg.Pools[0].Labels, c)
	}
}

func TestPublicPoolsWithoutAFirewallShareOneNotice(t *testing.T) {
	e := withEntries(`"a": {}, "b": {"publicIPv4": false}, "private": ` +
		`{"publicIPv4": false, "publicIPv6": false}, "guarded": {"firewalls": [1]}`)
	e["HCLOUD_FIREWALL"] = ""
	nodes := strings.Fields("0:1:cx23:fsn1:a 0:1:cx23:fsn1:b 0:1:cx23:fsn1:private 0:1:cx23:fsn1:guarded")
	require.Contains(t, onlyProblem(t, e, nodes...),
		"notice: HCLOUD_FIREWALL: new servers of a, b get a public address and no firewall")
}

func TestTheExampleInAnErrorIsValidForItsKeyAndFormat(t *testing.T) {
	parents := map[string]string{
		"maxPriceFactor locations":                      `{"autoFallbacks": {%s}}`,
		"utilizationThreshold unneededTime unreadyTime": `{"scaleDown": {%s}}`,
		"cpu memory ephemeral-storage":                  `{"reserved": {%s}}`,
		"maxAge interval unhealthyTime windows":         `{"replace": {"when": "unhealthy", %s}}`,
		"when":                                          `{"replace": {%s}}`,
	}
	// Those two belong to a definition, where the flag that this test gives would win.
	for _, key := range slices.DeleteFunc(slices.Collect(maps.Keys(config.Examples)), func(key string) bool {
		return key == "serverType" || key == "location"
	}) {
		entry := "{%s}"
		for keys, parent := range parents {
			if slices.Contains(strings.Fields(keys), key) {
				entry = parent
			}
		}
		with := func(value string) string { return fmt.Sprintf(entry, fmt.Sprintf("%q: %s", key, value)) }
		wrong := `{"a": 1}`
		if strings.HasSuffix(strings.ToLower(key), "labels") && key != "omitLabels" {
			wrong = "[1]"
		}
		_, advice, _ := strings.Cut(onlyProblem(t, withEntry(with(wrong)), web), " such as ")
		var example json.RawMessage
		require.NoError(t, json.NewDecoder(strings.NewReader(advice)).Decode(&example), key)
		mended := `{"cloudInit": "join", ` + with(string(example))[1:]
		webPool(t, withEntry(mended))
		webPool(t, yamlEntry(t, "<<: "+mended))
	}
	require.Contains(t, onlyProblem(t, withEntry(`{"replace": {"maxAge": 30}}`), web), `such as "30d"`)
	require.Contains(t, onlyProblem(t, yamlEntry(t, "cloudInit:\n  runcmd: ["+secret+"]"), web),
		`indented below "cloudInit: |"`)
}

func TestWhatIsPastedFromAPageNamesItsCause(t *testing.T) {
	require.Contains(t, onlyProblem(t, yamlEntry(t, "labels:\n  role:\u00a0web"), web),
		"no-break space after its colon")
	require.Contains(t, onlyProblem(t, yamlFile(t, "```yaml\nnodeConfigs: {}\n```\n"), web), "Markdown code block")
}
