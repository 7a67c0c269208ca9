package integration_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// mount is a file as the kubelet mounts it: behind a symlink that is swapped to change it.
type mount struct {
	t    *testing.T
	path string
}

func newMount(t *testing.T, content string) mount {
	m := mount{t, filepath.Join(t.TempDir(), "file")}
	require.NoError(t, os.Symlink("..data/file", m.path))
	m.swap(content)
	return m
}

func (m mount) swap(content string) {
	version, link := m.t.TempDir(), filepath.Join(filepath.Dir(m.path), "..data")
	require.NoError(m.t, os.WriteFile(filepath.Join(version, "file"), []byte(content), 0o600))
	require.NoError(m.t, os.Symlink(version, link+"_tmp"))
	require.NoError(m.t, os.Rename(link+"_tmp", link))
}

func mountConfig(t *testing.T, r *rig, entries string) mount {
	m := newMount(t, clusterConfig(entries))
	r.env["HCLOUD_CLUSTER_CONFIG"], r.env["HCLOUD_CLUSTER_CONFIG_FILE"] = "", m.path
	return m
}

func TestNewTokenTakesEffectWithinAMinuteUnlessItIsBad(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := newMount(t, "first-token\n")
		r.env["HCLOUD_TOKEN"], r.env["HCLOUD_TOKEN_FILE"] = "", file.path
		r.cloud.SetTokens(map[string]simulator.Access{"first-token": simulator.ReadWrite})
		r.start("0:9:cx23:fsn1:web")

		for i, bad := range []string{"", "mistyped-token"} {
			file.swap(bad)
			r.scan(time.Minute)
			r.grow("web", 1)
			require.Equal(t, i+1, r.logs.count("Rejected a changed file"))
			require.InDelta(t, 1, r.metric("reload_failing", "token"), 0)
		}

		r.cloud.SetTokens(map[string]simulator.Access{"second-token": simulator.ReadWrite})
		file.swap("\ufeffsecond-token\r\n")
		r.scan(time.Minute)
		r.grow("web", 1)
		r.requireHealthy(3)
		require.Zero(t, r.metric("reload_failing"))
		require.NotContains(t, r.logs.String(), "-token")
	})
}

func TestNewConfigTakesEffectWithinAMinute(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, `"web": {"firewalls": ["edge"], "cloudInit": "one"}`)
		r.start("0:9:cx23:fsn1:web")
		group := r.group("web")
		r.grow("web", 1)

		file.swap(clusterConfig(`"web": {"firewalls": ["db"], "cloudInit": ` +
			`"two", "labels": {"v": "2"}, "fallbacks": [{"location": "nbg1"}]}`))
		time.Sleep(time.Minute)
		require.Equal(t, []string{"web"}, r.groupIDs(), "groups change only in Refresh")
		require.NoError(t, r.Refresh())
		require.Equal(t, []string{"web", "web@cx23-nbg1"}, r.groupIDs())
		require.Equal(t, "2", group.TemplateNodeInfo().Node.Labels["v"])

		r.grow("web", 2)
		r.scan(3 * time.Hour)
		servers := r.members("web")
		require.Equal(t, [][]int64{{102}, {103}}, [][]int64{servers[0].Firewalls, servers[2].Firewalls})
		require.Equal(t, "two", servers[2].UserData)
		require.Equal(t, 2, r.cloud.Requests("GET /firewalls"), "names are resolved once per load")
	})
}

func TestBadConfigIsReportedOnceAndTheLastGoodOneStays(t *testing.T) {
	for name, bad := range map[string]string{
		"half written":     `{"nodeConfigs": {"web": {"cloudInit": "user-data-marker`,
		"empty":            ``,
		"without the pool": clusterConfig(``),
		"unknown firewall": clusterConfig(`"web": {"firewalls": ["egde"]}`),
		"unusable image":   clusterConfig(`"web": {"imagesForArch": {"amd64": "os=tallos"}}`),
		"strict warning":   clusterConfig(`"web": {"firewall": ["db"]}`),
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.env["HCLOUD_STRICT"] = "true"
			file := mountConfig(t, r, `"web": {"firewalls": ["edge"]}`)
			r.start("0:9:cx23:fsn1:web")
			file.swap(bad)
			require.Less(t, r.spent(func() { r.scan(time.Hour) }), 150)

			require.Equal(t, 1, r.logs.count("Rejected a changed file"))
			require.NotContains(t, r.logs.String(), "user-data-marker")
			require.Positive(t, r.metric("reload_failures_total", "config"))
			r.grow("web", 1)
			require.Equal(t, []int64{102}, r.members("web")[0].Firewalls)

			file.swap(clusterConfig(`"web": {"firewalls": ["edge"]}`))
			r.scan(time.Minute)
			require.Zero(t, r.metric("reload_failing"))
		})
	}
}

func TestConfigThatCameBeforeItsFirewallIsTakenLater(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, `"web": {}`)
		r.start("0:9:cx23:fsn1:web")
		file.swap(clusterConfig(`"web": {"firewalls": ["late"]}`))
		r.scan(time.Minute)
		r.cloud.AddFirewall(104, "late")
		r.scan(2 * time.Minute)
		r.grow("web", 1)
		require.Equal(t, []int64{104}, r.members("web")[0].Firewalls)
	})
}

func TestFallbackComesAndGoesWithoutLosingItsServers(t *testing.T) {
	const fallback = "web@cx23-nbg1"
	simulate(t, func(t *testing.T, r *rig) {
		id := r.cloud.AddServer(simulator.Server{Name: "web-1", Location: "nbg1", Labels: memberOf("web")})
		file := mountConfig(t, r, `"web": {}`)
		r.start("0:9:cx23:fsn1:web")
		require.Equal(t, fallback, r.NodeGroupForNode(nodeOf(id)).ID())

		file.swap(clusterConfig(`"web": {"fallbacks": [{"location": "nbg1"}]}`))
		r.scan(30 * time.Second)
		require.Equal(t, fallback, r.NodeGroupForNode(nodeOf(id)).ID())

		file.swap(clusterConfig(`"web": {}`))
		r.cloud.SetStock("cx23", "fsn1", 0)
		r.grow("web", 1)
		r.scan(10 * time.Minute)
		require.Equal(t, 1, r.size(fallback))
		require.Equal(t, 1, r.group(fallback).MaxSize(), "a removed fallback never opens")

		require.NoError(t, r.remove(fallback, r.running(fallback)...))
		r.scan(2 * time.Minute)
		require.Equal(t, []string{"web"}, r.groupIDs())
	})
}

func TestFilesChangedInAnOutageTakeEffectWithinAMinuteOfItsEnd(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		configFile, tokenFile := mountConfig(t, r, `"web": {}`), newMount(t, "first-token")
		r.env["HCLOUD_TOKEN"], r.env["HCLOUD_TOKEN_FILE"] = "", tokenFile.path
		r.start("0:9:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{Status: 503})
		r.cloud.SetTokens(map[string]simulator.Access{"second-token": simulator.ReadWrite})
		tokenFile.swap("second-token")
		configFile.swap(clusterConfig(`"web": {"cloudInit": "new"}`))
		r.scan(17 * time.Minute)

		r.cloud.ClearFaults()
		r.scan(time.Minute)
		require.Zero(t, r.metric("reload_failing"))
		r.grow("web", 1)
		require.Equal(t, "new", r.members("web")[0].UserData)
	})
}

func TestNewNetworkIsNotGivenToRunningServers(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, `"web": {}`)
		r.start("0:9:cx23:fsn1:web")
		r.grow("web", 1)
		file.swap(clusterConfig(`"web": {"network": "k8s"}`))
		r.scan(3 * time.Minute)
		r.grow("web", 1)
		require.Equal(t, []int64{0, 201}, []int64{r.members("web")[0].Network, r.members("web")[1].Network})
	})
}

func TestLoweredCeilingStopsTheQueue(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, `"web": {}`)
		r.cloud.SetRemaining(100) // The queue moves slowly.
		r.start("0:150:cx23:fsn1:web")
		r.order("web", 150)
		file.swap(clusterConfig(`"web": {}`, `"maxMonthlyCost": 300`))
		r.scan(5 * time.Minute)
		r.takeFailures("web", 100, "cost_limit")
		r.requireHealthy(50)
	})
}
