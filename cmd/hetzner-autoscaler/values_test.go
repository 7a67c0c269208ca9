package main

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

const chartValues = `
hcloud: {firewall: edge}
clusterConfig: {imagesForArch: {amd64: 9001}}
pools:
  web: {serverType: cx23, location: fsn1, max: 3, cloudInit: JOIN-TOKEN}
`

func TestCommandsTakeTheChartsValues(t *testing.T) {
	t.Parallel()
	_, e := readOnlyProject(t)
	values := "--values=" + writeFile(t, chartValues)
	for command, want := range map[string]string{
		"validate": "Pool web, 0 to 3 servers\n firewalls edge\n",
		"plan":     "web",
		"status":   "Pool web",
	} {
		out, err := run(t, e, command, values)
		require.NoError(t, err, out)
		require.Contains(t, out, want)
	}
}

func TestValuesAreTakenInEachFormThatHelmTakes(t *testing.T) {
	t.Parallel()
	const larger, dotted = "pools: {web: {max: 7}}", "pools: {a.b: {serverType: cx23, location: fsn1, max: 1}}"
	base, script := writeFile(t, chartValues), writeFile(t, "#!/bin/sh")
	for name, c := range map[string]struct {
		args []string
		want string
	}{
		"two documents":  {[]string{"-f", writeFile(t, "---"+chartValues+"---\n"+larger)}, `"max":7`},
		"two files":      {[]string{"-f", base + "," + writeFile(t, larger)}, `"max":7`},
		"standard input": {[]string{"-f", base, "-f", "-"}, `"max":7`},
		"two keys, one with a dot": {
			[]string{"-f", base, "-f", writeFile(t, dotted), "--set-file",
				"pools.web.cloudInit=" + script + `,pools.a\.b.cloudInit=` + script},
			`"a.b":{"cloudInit":"#!/bin/sh"`,
		},
	} {
		cmd := &cobra.Command{RunE: func(*cobra.Command, []string) error { return nil }}
		check := addCheckFlags(cmd, func(string) string { return "" })
		cmd.SetArgs(c.args)
		cmd.SetIn(strings.NewReader(larger))
		require.NoError(t, cmd.Execute(), name)
		clusterConfig, err := base64.StdEncoding.DecodeString(check.getenv("HCLOUD_CLUSTER_CONFIG"))
		require.NoError(t, err)
		require.Contains(t, string(clusterConfig), c.want, name)
	}
}

func TestValuesThatCannotBeCheckedAreNotCalledValid(t *testing.T) {
	t.Parallel()
	_, e := readOnlyProject(t)
	e["HCLOUD_CLUSTER_CONFIG"], e["HCLOUD_CLUSTER_CONFIG_FILE"] = "", ""
	fromSecret := "provider: {extraEnv: [{name: HCLOUD_IMAGE, valueFrom: {secretKeyRef: {name: a, key: b}}}]}"
	for values, want := range map[string]string{
		"nodeConfigs: {}":                "the values have no pools",
		"hcloud: {firewalls: a}":         "hcloud.firewalls is no value of the chart",
		"clusterConfigSecret: {name: a}": "set HCLOUD_CLUSTER_CONFIG_FILE to a copy",
		"a: b\npools: [JOIN-TOKEN":       "line 2: this is not a YAML mapping",
		"a: b\n---\n[JOIN-TOKEN":         "document 2 line 1: this is not a YAML mapping",
		chartValues + fromSecret:         "takes HCLOUD_IMAGE from the cluster",
	} {
		_, err := run(t, e, "validate", "--values="+writeFile(t, values))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "JOIN-TOKEN")
	}

	e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t, `{"pools": {"web": {"max": 3}}}`)
	out, err := run(t, e, "validate")
	require.ErrorIs(t, err, errInvalid)
	require.Contains(t, out, "give them with --values")
}

func TestValuesGiveTheFlagsThatTheChartSharesWithTheProvider(t *testing.T) {
	t.Parallel()
	cmd := &cobra.Command{RunE: func(*cobra.Command, []string) error { return nil }}
	check := addCheckFlags(cmd, func(string) string { return "" })
	cmd.SetArgs([]string{"--status-taint=mine", "--values=" + writeFile(t, chartValues+`autoscaler:
  extraArgs: [--v, "4", --startup-taint, a, --startup_taint=b, --status-taint=c,
    --skip-nodes-with-system-pods=false]`)})
	require.NoError(t, cmd.Execute())
	require.Equal(t, []string{"a", "b"}, check.Provider.TransientTaints.Startup)
	require.Equal(t, []string{"mine"}, check.Provider.TransientTaints.Status)
	require.True(t, check.Provider.Drains.SystemPods)
}
