package compat_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	inMemory     = "http://simulator.invalid/v1"
	scanInterval = 10 * time.Second
)

var examplePools = []string{"0:3:cx23:fsn1:edge", "1:10:cx33:fsn1:workers"}

// exampleEnv is strict, so that a new warning about a released example fails too.
func exampleEnv(endpoint string) map[string]string {
	return map[string]string{
		"HCLOUD_ENDPOINT": endpoint, "HCLOUD_TOKEN": "token", "HCLOUD_STRICT": "true", "HCLOUD_CLUSTER_NAME": "prod",
		"HCLOUD_FIREWALL": "cluster", "HCLOUD_NETWORK": "k8s", "HCLOUD_SSH_KEY": "ops",
		"HCLOUD_CLUSTER_CONFIG_FILE": "testdata/examples/cluster-config.json",
	}
}

func newProject() *simulator.Cloud {
	cloud := simulator.New(simulator.Options{BootTime: 15 * time.Second})
	cloud.AddSampleProject()
	return cloud
}

func lookUp(env map[string]string) func(string) string {
	return func(name string) string { return env[name] }
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func start(t *testing.T, opts hetzner.Options) *hetzner.CloudProvider {
	t.Helper()
	provider, err := hetzner.BuildHetzner(klog.NewContext(t.Context(), klog.Logger{}), opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, provider.Cleanup(context.Background())) })
	return provider
}

// scan is the autoscaler's loop, on virtual time.
func scan(t *testing.T, provider *hetzner.CloudProvider, d time.Duration) {
	for range d / scanInterval {
		require.NoError(t, provider.Refresh())
		time.Sleep(scanInterval)
	}
}

func TestVariablesAreStillRead(t *testing.T) {
	tokenFile := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte("token"), 0o600))
	// Of variables that replace one another, these are the last to be tried.
	env := map[string]string{"HCLOUD_ENDPOINT": inMemory, "HCLOUD_TOKEN_FILE": tokenFile, "HCLOUD_CLOUD_INIT": encode("#cloud-config\n")}
	var mu sync.Mutex
	var names []string
	start(t, hetzner.Options{NodeGroupSpecs: examplePools, Transport: newProject(), Getenv: func(name string) string {
		mu.Lock()
		defer mu.Unlock()
		names = append(names, name)
		return env[name]
	}})
	mu.Lock()
	defer mu.Unlock()
	requireKept(t, "variables", names)
}

func TestMetricsAreKept(t *testing.T) {
	env, registry := exampleEnv(inMemory), prometheus.NewRegistry()
	// Some series exist only with a ceiling, a fallback or replace.
	env["HCLOUD_CLUSTER_CONFIG"] = encode(`{"imagesForArch": {"amd64": "os=talos"}, "maxMonthlyCost": 100,
		"nodeConfigs": {"web": {"cloudInit": "#cloud-config\n", "maxMonthlyCost": 50, "fallbacks": [{"location": "nbg1"}], "replace": {"when": ["image"]}}}}`)
	delete(env, "HCLOUD_CLUSTER_CONFIG_FILE")
	start(t, hetzner.Options{NodeGroupSpecs: []string{"0:1:cx23:fsn1:web"}, Getenv: lookUp(env), Transport: newProject(), Registerer: registry})
	families, err := registry.Gather()
	require.NoError(t, err)

	var lines []string
	for _, family := range families {
		lines = append(lines, fmt.Sprint(family.GetName(), " ", family.GetType()))
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				line := family.GetName() + " " + label.GetName()
				if slices.Contains([]string{"cause", "state", "file", "reason", "outcome"}, label.GetName()) { // Alerts select by these values.
					line += "=" + label.GetValue()
				}
				lines = append(lines, line)
			}
		}
	}
	requireKept(t, "metrics", lines)
}

func TestReleasedExamplesYieldTheSameGroupsAndServers(t *testing.T) {
	for record, example := range map[string]struct {
		file  string
		nodes []string
	}{
		"example":                 {"cluster-config.json", examplePools},
		"example-anchors":         {"anchors.yaml", examplePools},
		"example-ci-pool":         {file: "ci-pool.yaml"},
		"example-new-image":       {file: "new-image.yaml"},
		"example-production-pool": {file: "production-pool.yaml"},
	} {
		t.Run(record, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env := exampleEnv(inMemory)
				env["HCLOUD_CLUSTER_CONFIG_FILE"] = "testdata/examples/" + example.file
				requireKept(t, record, groupsAndServers(t, env, example.nodes))
			})
		})
	}
}

// groupsAndServers describes each node group, and a server of each that can grow.
func groupsAndServers(t *testing.T, env map[string]string, nodes []string) (lines []string) {
	cloud := newProject()
	provider := start(t, hetzner.Options{NodeGroupSpecs: nodes, Getenv: lookUp(env), Transport: cloud})
	scan(t, provider, time.Minute)
	for _, group := range provider.NodeGroups() {
		lines = append(lines, fmt.Sprintf("group %s min %d max %d", group.ID(), group.MinSize(), group.MaxSize()))
		node := group.TemplateNodeInfo().Node
		for key, value := range node.Labels {
			if value != node.Name {
				lines = append(lines, fmt.Sprintf("group %s label %s=%s", group.ID(), key, value))
			}
		}
		for _, taint := range node.Spec.Taints {
			lines = append(lines, fmt.Sprintf("group %s taint %s", group.ID(), taint.ToString()))
		}
		if group.MaxSize() > 0 {
			require.NoError(t, group.IncreaseSize(1))
		}
	}
	scan(t, provider, 2*time.Minute)
	for _, server := range cloud.Servers() {
		lines = append(lines, describe(server)...)
	}
	return lines
}

var randomSuffix = regexp.MustCompile(`-[0-9a-f]{16}$`)

func describe(s simulator.Server) []string {
	name := "server " + randomSuffix.ReplaceAllString(s.Name, "-<16 hex digits>")
	lines := []string{
		fmt.Sprintf("%s is a %s %s in %s, image %d, IPv4 %t, IPv6 %t", name, s.Status, s.Type, s.Location, s.Image, s.IPv4, s.IPv6),
		fmt.Sprintf("%s has firewalls %v, SSH keys %v, network %d", name, s.Firewalls, s.SSHKeys, s.Network),
		fmt.Sprintf("%s has user data with SHA-256 %x", name, sha256.Sum256([]byte(s.UserData))),
	}
	for key, value := range s.Labels {
		lines = append(lines, fmt.Sprintf("%s label %s=%s", name, key, value))
	}
	return lines
}

func TestServersThatTheReleaseMadeStayMembersAndUntouched(t *testing.T) {
	for name, tc := range map[string]struct {
		clusterName string
		labels      map[string]string
	}{
		"with a cluster name":             {"prod", map[string]string{"hcloud/node-group": "workers", "hcloud/cluster": "prod"}},
		"without one, as upstream's were": {"", map[string]string{"hcloud/node-group": "workers"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud, env, want := newProject(), exampleEnv(inMemory), map[string][]hetzner.Instance{}
				env["HCLOUD_CLUSTER_NAME"] = tc.clusterName
				for i, location := range []string{"fsn1", "nbg1"} {
					id := cloud.AddServer(simulator.Server{
						Name: fmt.Sprint("workers-0123456789abcde", i), Type: "cx33", Location: location, Labels: tc.labels, Network: simulator.NetworkK8s, IPv4: true,
					})
					want[[]string{"workers", "workers@cx33-nbg1"}[i]] = []hetzner.Instance{{ID: fmt.Sprint("hcloud://", id), State: hetzner.InstanceRunning}}
				}
				before := cloud.Servers()
				provider := start(t, hetzner.Options{NodeGroupSpecs: examplePools, Getenv: lookUp(env), Transport: cloud})
				scan(t, provider, 2*time.Hour)

				got := map[string][]hetzner.Instance{}
				for _, group := range provider.NodeGroups() {
					if instances := group.Nodes(); len(instances) > 0 {
						got[group.ID()] = instances
					}
				}
				require.Equal(t, want, got)
				require.Equal(t, before, cloud.Servers())
			})
		})
	}
}
