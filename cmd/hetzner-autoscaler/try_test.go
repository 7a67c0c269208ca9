package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/try"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestTryBuysOnlyAfterAYes(t *testing.T) {
	t.Parallel()
	cloud, e := newProject(t)
	for _, answer := range []string{"", "\n", "no\n", "yes please\n", "Y\n"} {
		var stdout, stderr bytes.Buffer
		cmd := newRootCommand(func(name string) string { return e[name] })
		cmd.SetIn(strings.NewReader(answer))
		cmd.SetOut(&stdout)
		cmd.SetErr(&stderr)
		cmd.SetArgs(withPools("try", "edge", "--output=json"))
		err := cmd.ExecuteContext(t.Context())
		assert.Regexp(t, `(?s)one cx23 in fsn1 for pool edge.* 0\.0096 EUR an hour.*Without --kubeconfig.*Buy it\?`,
			stderr.String())
		if answer != "Y\n" {
			require.ErrorIs(t, err, errDeclined)
			require.Zero(t, cloud.Requests("POST /servers"))
			continue
		}
		require.NoError(t, err)
		var result try.Result
		require.NoError(t, json.Unmarshal(stdout.Bytes(), &result))
		assert.Equal(t, try.OnlyRunning, result.Outcome)
		assert.Equal(t, cloud.Deleted()[0].ID, result.Server.ID)
	}
}

func TestTryTakesTheChartsValues(t *testing.T) {
	t.Parallel()
	cloud, e := newProject(t)
	out, err := run(t, e, "try", "web", "--yes", "--values="+writeFile(t, chartValues))
	require.NoError(t, err, out)
	assert.NotContains(t, out, "JOIN-TOKEN")
	assert.Equal(t, "JOIN-TOKEN", cloud.Deleted()[0].UserData)
	assert.Equal(t, []int64{simulator.FirewallEdge}, cloud.Deleted()[0].Firewalls)
}

func TestTryTakesNoEmptyFlagForAMissingOne(t *testing.T) {
	t.Parallel()
	cloud, e := newProject(t)
	for _, flag := range []string{"--image=", "--kubeconfig=", "--context=", "--choice=", "--timeout=-1m"} {
		_, err := run(t, e, withPools("try", "edge", "--yes", flag)...)
		name, _, _ := strings.Cut(flag, "=")
		require.ErrorContains(t, err, name+" is")
	}
	assert.Zero(t, cloud.Requests())
}

func TestTryBuysNothingForAClusterThatItCannotFind(t *testing.T) {
	t.Parallel()
	cloud, e := newProject(t)
	e["KUBECONFIG"] = writeFile(t, "")
	_, err := run(t, e, withPools("try", "edge", "--yes", "--context=prod")...)
	require.ErrorContains(t, err, `has no context "prod"`)
	assert.Zero(t, cloud.Requests())
}

func TestTryHasAnExitCodeForEachEnd(t *testing.T) {
	t.Parallel()
	for want, result := range map[int]try.Result{
		1: {Outcome: try.Interrupted}, 2: {Outcome: try.Differs}, 3: {Outcome: try.NotJoined},
		4: {Outcome: try.Passed, LeftBehind: "it may hold pods"},
	} {
		assert.Equal(t, want, exitStatus(errorOf(&result)))
	}
}

// startTrial returns once the server is created, and before it runs.
func startTrial(t *testing.T) (*simulator.Cloud, env, *process) {
	cloud, e := newProject(t)
	cloud.SetBootTime(time.Second)
	e["HCLOUD_CLUSTER_NAME"] = "prod"
	p := startProcess(t, os.Args[0], e, withPools("try", "edge", "--yes")...)
	p.await("created")
	return cloud, e, p
}

func TestTryLeavesNothingWhenItsTerminalOrPipeGoes(t *testing.T) {
	t.Parallel()
	cloud, _, p := startTrial(t)
	require.NoError(t, p.output.Close())
	require.NoError(t, p.Process.Signal(syscall.SIGHUP))
	require.EqualError(t, p.Wait(), "exit status 1")
	assert.Empty(t, cloud.Servers())
}

func TestStatusAndCleanupFindTheServerOfAKilledTry(t *testing.T) {
	t.Parallel()
	cloud, e, p := startTrial(t)
	require.NoError(t, p.Process.Kill())
	require.Error(t, p.Wait())

	provider := startServe(t, os.Args[0], e, "--insecure")
	for _, args := range [][]string{withPools("status"), {"status", "--provider=" + provider.metricsAddress}} {
		out, err := run(t, e, args...)
		require.NoError(t, err)
		assert.Contains(t, out, cloud.Servers()[0].Name)
		assert.Contains(t, out, "cleanup --cluster=prod --trials")
	}
	_, err := run(t, e, "cleanup", "--cluster=prod", "--trials", "--yes")
	require.NoError(t, err)
	assert.Empty(t, cloud.Servers())
}
