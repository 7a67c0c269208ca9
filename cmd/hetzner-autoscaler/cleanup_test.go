package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/cleanup"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const unnamedUID = "6f1c2a9e-03b4-4d57-8a60-b1d2c3e4f5a6"

// sharedProject holds servers of a named cluster, an unnamed one and upstream. Its environment has only the token.
func sharedProject(t *testing.T) (*simulator.Cloud, env) {
	cloud, e := newProject(t)
	for name, cluster := range map[string]string{"a": "prod", "b": "prod", "c": "uid-" + unnamedUID, "d": ""} {
		labels := map[string]string{config.PoolLabel: "pool-" + name}
		if cluster != "" {
			labels[config.ClusterLabel] = cluster
		}
		cloud.AddServer(simulator.Server{Name: name, Labels: labels, IPv4: true, Protected: name == "b"})
	}
	return cloud, env{"HCLOUD_ENDPOINT": e["HCLOUD_ENDPOINT"], "HCLOUD_TOKEN": e["HCLOUD_TOKEN"]}
}

func unnamedCluster(t *testing.T) (server *httptest.Server, kubeconfigFlag string) {
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/api/v1/namespaces", r.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"items": [{"metadata": {"name": "kube-system", "uid": %q}}]}`, unnamedUID)
	}))
	t.Cleanup(server.Close)
	return server, "--kubeconfig=" + writeFile(t, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config",
		"current-context": "c", "clusters": [{"name": "c", "cluster": {"server": %q}}],
		"contexts": [{"name": "c", "context": {"cluster": "c"}}]}`, server.URL))
}

func TestCleanupNeverGuessesTheCluster(t *testing.T) {
	t.Parallel()
	cloud, e := sharedProject(t)
	out, err := run(t, e, "cleanup", "--yes")
	require.ErrorIs(t, err, errNoCluster)
	assert.Equal(t, "CLUSTER SERVERS A MONTH POOLS\n(unlabelled) 1 5.99 EUR pool-d\nprod 2 11.98 EUR pool-a, pool-b\n"+
		"uid-"+unnamedUID+" 1 5.99 EUR pool-c\n", out)

	server, kubeconfig := unnamedCluster(t)
	server.Close()
	_, err = run(t, e, "cleanup", "--yes", kubeconfig)
	require.ErrorContains(t, err, "if the cluster is gone, run cleanup without --kubeconfig")

	e[config.EnvClusterName] = "prod"
	for _, unclear := range []string{"--cluster=", "--kubeconfig=", kubeconfig, "--pool="} {
		_, err = run(t, e, "cleanup", "--yes", unclear)
		require.Error(t, err, unclear)
	}
	assert.Empty(t, cloud.Deleted())
}

func TestCleanupDeletesOnlyWithYes(t *testing.T) {
	t.Parallel()
	cloud, e := sharedProject(t)
	out, err := run(t, e, "cleanup", "--cluster=prod")
	require.NoError(t, err)
	assert.Contains(t, out, "Cluster prod: 2 servers, 11.98 EUR a month\n")
	assert.Regexp(t, `\nb \d+ pool-b cx23 fsn1 5.99 EUR, protected\n`, out)
	assert.Empty(t, cloud.Deleted())

	for _, want := range []string{"Deleted 1 of 2 servers, which saves 5.99 EUR a month", "Deleted 0 of 1 server"} {
		out, err = run(t, e, "cleanup", "--cluster=prod", "--yes")
		require.NoError(t, err)
		assert.Contains(t, out, want)
		assert.Len(t, cloud.Servers(), 3)
	}
}

func TestCleanupTakesTheClusterFromEachSource(t *testing.T) {
	t.Parallel()
	_, kubeconfig := unnamedCluster(t)
	for flag, want := range map[string]struct{ clusterName, server string }{
		"--pool=pool-a":               {"prod", "a"},
		kubeconfig:                    {"", "c"},
		"--cluster=uid-" + unnamedUID: {"prod", "c"},
		"--unlabelled":                {"prod", "d"},
	} {
		cloud, e := sharedProject(t)
		e[config.EnvClusterName] = want.clusterName
		out, err := run(t, e, "cleanup", "--yes", "--output=json", flag)
		require.NoError(t, err)
		var survey cleanup.Survey
		require.NoError(t, json.Unmarshal([]byte(out), &survey))
		require.Len(t, survey.Servers, 1)
		assert.Equal(t, cleanup.Deleted, survey.Servers[0].Outcome)
		require.Len(t, cloud.Deleted(), 1)
		assert.Equal(t, want.server, cloud.Deleted()[0].Name)
	}
}
