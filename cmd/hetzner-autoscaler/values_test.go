package main

import (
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

func TestValuesThatCannotBeCheckedAreNotCalledValid(t *testing.T) {
	_, e := readOnlyProject(t)
	e["HCLOUD_CLUSTER_CONFIG"], e["HCLOUD_CLUSTER_CONFIG_FILE"] = "", ""
	fromSecret := "provider: {extraEnv: [{name: HCLOUD_IMAGE, valueFrom: {secretKeyRef: {name: a, key: b}}}]}"
	for values, want := range map[string]string{
		"nodeConfigs: {}":                "the values have no pools",
		"hcloud: {firewalls: a}":         "hcloud.firewalls is no value of the chart",
		"clusterConfigSecret: {name: a}": "set HCLOUD_CLUSTER_CONFIG_FILE to a copy",
		"a: b\npools: [JOIN-TOKEN":       "line 2: this is not a YAML mapping",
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
	cmd := &cobra.Command{RunE: func(*cobra.Command, []string) error { return nil }}
	check := addCheckFlags(cmd, func(string) string { return "" })
	cmd.SetArgs([]string{"--status-taint=mine", "--values=" + writeFile(t, chartValues+`autoscaler:
  extraArgs: [--startup-taint=a, --startup-taint=b, --status-taint=c, --skip-nodes-with-system-pods=false, --v=4]`)})
	require.NoError(t, cmd.Execute())
	require.Equal(t, []string{"a", "b"}, check.Provider.TransientTaints.Startup)
	require.Equal(t, []string{"mine"}, check.Provider.TransientTaints.Status)
	require.True(t, check.Provider.DrainsSystemPods)
}
