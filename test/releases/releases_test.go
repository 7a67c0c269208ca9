// Package releases_test opens the configs that each release took, and the servers that each one left.
package releases_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/standin"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/scenario"
)

// upgrade is today's provider in a cluster that a release has run in.
type upgrade struct {
	*testing.T
	cloud      *simulator.Cloud
	cluster    *kube.Cluster
	env        map[string]string
	autoscaler scenario.Autoscaler
}

// onUpgrade runs a test on virtual time.
func onUpgrade(t *testing.T, name string, test func(*upgrade)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			cloud := simulator.New(simulator.Options{BootTime: 15 * time.Second})
			cloud.AddSampleProject()
			test(&upgrade{T: t, cloud: cloud, cluster: kube.New(cloud), env: map[string]string{
				"HCLOUD_ENDPOINT": "http://simulator.invalid/v1", "HCLOUD_TOKEN": "token",
			}})
		})
	})
}

// start starts the provider and the autoscaler, with the given values of --nodes.
func (u *upgrade) start(nodes ...string) {
	getenv := func(name string) string { return u.env[name] }
	u.autoscaler = standin.Start(scenario.Setup{
		T: u.T, Context: klog.NewContext(u.Context(), klog.Logger{}),
		Mode: scenario.Mode{View: true}, Flags: scenario.StockFlags,
		Cluster: u.cluster, ViewClient: u.cluster.Connect(),
		Options: hetzner.Options{NodeGroupSpecs: nodes, Getenv: getenv, Transport: u.cloud},
	})
	u.Cleanup(u.autoscaler.Stop)
}

// run lets time pass. Before start, only the cluster moves on.
func (u *upgrade) run(d time.Duration) {
	for range d / scenario.StockFlags.ScanInterval {
		u.cluster.Step()
		synctest.Wait()
		if u.autoscaler != nil {
			u.autoscaler.Loop()
		}
		time.Sleep(scenario.StockFlags.ScanInterval)
	}
}

func (u *upgrade) writeConfig(name, content string) {
	path := filepath.Join(u.TempDir(), name)
	require.NoError(u, os.WriteFile(path, []byte(content), 0o600))
	u.env["HCLOUD_CLUSTER_CONFIG_FILE"] = path
}
