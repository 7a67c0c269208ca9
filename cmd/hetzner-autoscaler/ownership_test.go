package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestStatusAndPlanNeverChooseAmongClusters(t *testing.T) {
	t.Parallel()
	const nameless = "uid-11111111-1111-1111-1111-111111111111"
	for _, command := range []string{"status", "plan"} {
		cloud, e := readOnlyProject(t)
		add := func(name, cluster string) {
			labels := map[string]string{"hcloud/node-group": "edge", "hcloud/cluster": cluster}
			cloud.AddServer(simulator.Server{Name: name, Labels: labels})
		}
		add("edge-1", nameless)
		out, _ := run(t, e, withPools(command)...)
		require.Contains(t, out, "Pool edge: 1 server,")
		require.Contains(t, out, "this is about "+nameless)

		add("edge-2", "staging")
		add("edge-3", "staging")
		out, err := run(t, e, withPools(command)...)
		require.Error(t, err)
		require.Contains(t, out+err.Error(), "2 clusters: "+nameless+", staging; set HCLOUD_CLUSTER_NAME")

		e["HCLOUD_CLUSTER_NAME"] = nameless
		out, _ = run(t, e, withPools(command)...)
		require.Contains(t, out, "Pool edge: 1 server,")
		require.Contains(t, out, "edge-3")
	}
}
