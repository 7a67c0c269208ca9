package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/preview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

var (
	beforeTheRise = time.Date(2026, time.June, 14, 12, 0, 0, 0, time.UTC)
	afterTheRise  = time.Date(2026, time.June, 15, 12, 0, 0, 0, time.UTC)
)

// runningProject has a read-only token, and a pool web of two cx23 at 5.99 a month. web-1 has an older price.
func runningProject(t *testing.T) (*simulator.Cloud, env) {
	cloud, e := readOnlyProject(t)
	delete(e, "HCLOUD_NETWORK")
	addMember(cloud, "web", 1, beforeTheRise)
	addMember(cloud, "web", 2, afterTheRise)
	return cloud, e
}

func addMember(cloud *simulator.Cloud, pool string, n int, created time.Time) {
	cloud.AddServer(simulator.Server{
		Name: fmt.Sprint(pool, "-", n), Labels: map[string]string{"hcloud/node-group": pool}, Created: created,
		Image: simulator.SnapshotX86, Firewalls: []int64{simulator.FirewallCluster}, IPv4: true, IPv6: true,
	})
}

// configureWeb lays keys over those with which web was bought. Further lines may follow them.
func configureWeb(t *testing.T, e env, keys string, lines ...string) {
	text := "imagesForArch: {amd64: 9001}\nnodeConfigs:\n  web: {<<: {serverType: " +
		"cx23, location: fsn1, max: 4, cloudInit: join}, " + keys + "}\n"
	text += strings.Join(lines, "\n") + "\n"
	e["HCLOUD_CLUSTER_CONFIG_FILE"] = t.TempDir() + "/config.yaml"
	require.NoError(t, os.WriteFile(e["HCLOUD_CLUSTER_CONFIG_FILE"], []byte(text), 0o600))
}

func TestPlanSaysWhatWouldHappenToRunningServers(t *testing.T) {
	t.Parallel()
	const roll = "serverType: cx33, replace: {when: serverType"
	presentBuild := fmt.Sprintf("9001-v1-%.6x", sha256.Sum256([]byte("join")))
	for name, tc := range map[string]struct {
		keys, more string
		change     func(*simulator.Server)
		says       []string
		unchanged  bool
	}{
		"nothing": {
			keys: "max: 2, maxMonthlyCost: 11.98, replace: {when: image}",
			says: []string{"11.98 EUR, unchanged", "No change"}, unchanged: true,
		},
		"only a higher min": {
			keys: "min: 3", says: []string{"below the min by 1, which the autoscaler buys"}, unchanged: true,
		},
		"a roll-out": {keys: roll + ", windows: [Mon 03:00-03:01]}", says: []string{
			"replace 2 servers (web-1, web-2) for serverType, with cx33 in fsn1\n",
			"lose an older price 1 server (web-1)",
			"All servers, a month, net: 11.98 EUR before, 17.98 EUR after\n",
		}},
		"an age": {keys: "replace: {maxAge: 6h}", says: []string{"for maxAge, with cx23"}},
		"drift": {keys: "serverType: cx33", says: []string{
			"stay as they are 2 servers (web-1, web-2): type is cx23, not cx33\n",
		}},
		"a paused roll-out": {keys: roll + ", paused: true}", says: []string{
			"not replaced for serverType, because replace.paused is set",
		}},
		"a protected server": {keys: roll + "}",
			change: func(s *simulator.Server) { s.Protected = true }, says: []string{
				"replace 1 server (web-2)", "1 server (web-1): type is cx23, not cx33; " +
					"not replaced for serverType, because the server is protected",
			}},
		"a repair": {keys: "replace: {when: unhealthy}",
			change: func(s *simulator.Server) { s.Status = simulator.Off }, says: []string{
				"replace 1 server (web-1) for unhealthy",
			}},
		"a roll-out that meets a ceiling": {keys: roll + "}", more: "maxMonthlyCost: 15", says: []string{
			"replace 1 server (web-1)", "cx33 in fsn1 would pass a cost ceiling", "14.98 EUR after",
		}},
		"a roll-out above the max": {keys: roll + "}, max: 1", says: []string{
			"stay as they are 2 servers", "no room under its max plus maxSurge", "11.98 EUR, unchanged",
		}},
		"user data that cannot be compared": {keys: "cloudInit: other, replace: {when: cloudInit}",
			unchanged: true, says: []string{
				"cloudInit does not replace 2 servers (web-1, web-2), for lack of the label",
			}},
		"a size that may be oversized": {
			keys:   "sizes: [cx33], replace: {when: oversized}",
			change: func(s *simulator.Server) { s.Type = "cx33" }, unchanged: true,
			says: []string{"oversized may replace 1 server (web-1)"},
		},
		"a build that has failed": {keys: roll + "}", change: func(s *simulator.Server) {
			s.Labels["hcloud/replacement-failed"] = presentBuild
		}, says: []string{
			"stay as they are 2 servers", "never became a Ready Node",
		}},
		"a firewall to add": {keys: "firewalls: [edge], firewallSync: add", says: []string{
			"add firewall edge to 2 servers (web-1, web-2)\n a month",
		}},
		"a firewall to remove": {keys: "firewallSync: exact", change: func(s *simulator.Server) {
			s.Firewalls = []int64{simulator.FirewallDB}
		}, says: []string{
			"add firewall cluster to 1 server (web-1)\n remove firewall db from 1 server (web-1)\n a month",
		}},
		"a firewall without sync": {keys: "firewalls: [edge]", says: []string{
			"stay as they are 2 servers (web-1, web-2): lacks firewall edge\n",
		}},
		"a lower max": {keys: "max: 1", says: []string{"above the max by 1."}},
		"a size against the max": {keys: "sizes: [cx43]", change: func(s *simulator.Server) {
			s.Type = "cx43"
		}, says: []string{"above the max by 1."}},
		"the pool's ceiling": {
			keys: "maxMonthlyCost: 10", says: []string{"above the ceiling 1.98 EUR over the maxMonthlyCost of 10.00"},
		},
		"the overall ceiling": {more: "maxMonthlyCost: 10", says: []string{"The pools together are 1.98 EUR over"}},
		"a ceiling below the min": {
			keys: "min: 4, maxMonthlyCost: 18", says: []string{"below the min by 2, and maxMonthlyCost refuses 1"},
		},
		"a dropped pool": {change: func(s *simulator.Server) { s.Labels["hcloud/node-group"] = "ci" }, says: []string{
			"Pool ci is not in the configuration\n left without a pool 1 server (web-1)",
			"drained and deleted as they become unneeded", "All servers, a month, net: 11.98 EUR, unchanged",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cloud, e := runningProject(t)
			if tc.change != nil {
				cloud.UpdateServer(cloud.Servers()[0].ID, tc.change)
			}
			configureWeb(t, e, tc.keys, tc.more)
			out, err := run(t, e, "plan")
			if tc.unchanged {
				require.NoError(t, err, out)
			} else {
				require.ErrorIs(t, err, errChanges, out)
			}
			for _, want := range tc.says {
				require.Contains(t, out, want)
			}
		})
	}
}

func TestPlanSpendsWhatOnePoolSavesInAnother(t *testing.T) {
	t.Parallel()
	cloud, e := runningProject(t)
	addMember(cloud, "zoo", 1, afterTheRise)
	cloud.UpdateServer(cloud.Servers()[2].ID, func(s *simulator.Server) { s.Type = "cpx32" })
	configureWeb(t, e, "serverType: cx33, replace: {when: serverType}",
		"  zoo: {serverType: cx23, location: fsn1, max: 1, replace: {when: serverType}}", "maxMonthlyCost: 30")
	out, err := run(t, e, "plan", "--output=json")
	require.ErrorIs(t, err, errChanges)
	var changes preview.Changes
	require.NoError(t, json.Unmarshal([]byte(out), &changes))
	require.Equal(t, preview.CostChange{Before: 47.97, After: 23.97, Ceiling: 30}, changes.MonthlyCost)
	require.Equal(t, []preview.Replaced{
		{Name: "web-1", Reason: "serverType", ServerType: "cx33", Location: "fsn1", LosesOlderPrice: true},
		{Name: "web-2", Reason: "serverType", ServerType: "cx33", Location: "fsn1"},
	}, changes.Pools[0].Replaced)
}

func TestPlanReplacesByALargerSizeOnlyWithinTheMax(t *testing.T) {
	t.Parallel()
	// A cx43 takes four of the max, and a cpx32 two. The own type cannot be ordered.
	for limit, replaced := range map[int]int{5: 0, 6: 1, 8: 2} {
		cloud, e := runningProject(t)
		cloud.UpdateServerType("cx23", func(t *schema.ServerType) { t.Locations = nil })
		for _, s := range cloud.Servers() {
			cloud.UpdateServer(s.ID, func(s *simulator.Server) { s.Type = "cpx32" })
		}
		configureWeb(t, e, fmt.Sprint("sizes: [cx43], fallbacks: [cpx32], replace: {when: fallback}, max: ", limit))
		out, _ := run(t, e, "plan", "--output=json")
		var changes preview.Changes
		require.NoError(t, json.Unmarshal([]byte(out), &changes))
		require.Len(t, changes.Pools[0].Replaced, replaced, out)
		require.Zero(t, changes.Pools[0].AboveMax)
	}
}

func TestPlanCountsAReplacementUnderWayOnce(t *testing.T) {
	t.Parallel()
	cloud, e := runningProject(t)
	addMember(cloud, "web", 3, time.Now())
	servers := cloud.Servers()
	cloud.UpdateServer(servers[2].ID, func(s *simulator.Server) {
		s.Type, s.Labels["hcloud/replaces"] = "cx33", fmt.Sprint(servers[0].ID)
	})
	configureWeb(t, e, "max: 2, serverType: cx33, replace: {when: serverType}")
	out, err := run(t, e, "plan")
	require.ErrorIs(t, err, errChanges)
	require.Contains(t, out, "replace 2 servers (web-1, web-2)")
	require.Contains(t, out, "20.97 EUR before, 17.98 EUR after")
	require.NotContains(t, out, "above the max")
}

func TestPlanCountsServersWithoutTheClusterLabelAndNoneOfAnotherCluster(t *testing.T) {
	t.Parallel()
	cloud, e := runningProject(t)
	e["HCLOUD_CLUSTER_NAME"] = "prod"
	cloud.UpdateServer(cloud.Servers()[1].ID, func(s *simulator.Server) { s.Labels["hcloud/cluster"] = "staging" })
	configureWeb(t, e, "serverType: cx33, replace: {when: serverType}")
	out, err := run(t, e, "plan")
	require.ErrorIs(t, err, errChanges)
	require.Contains(t, out, "replace 1 server (web-1)")
	require.Contains(t, out, "counted 1 server (web-1) without the hcloud/cluster label")
	require.NotContains(t, out, "web-2")
}

func TestPlanExitsWith0ForNoChange2ForAChangeAnd1ForAnError(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		keys, says string
		fault      simulator.Fault
		status     int
	}{
		"no change":               {says: `"changed": false`},
		"a change":                {keys: "max: 1", says: `"changed": true`, status: 2},
		"a mistake":               {keys: "max: 1, firewalls: [egde]", says: `"valid": false`, status: 1},
		"a warning":               {keys: "typo: 1", says: `"valid": false`, status: 1},
		"a pool that cannot grow": {keys: "maxMonthlyCost: 1", says: `"aboveCeiling": 10.98`, status: 1},
		"no list of servers": {
			fault: simulator.Fault{Route: "GET /servers", Status: 503}, says: `"unchecked": true`, status: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud, e := runningProject(t)
			delete(e, "HCLOUD_STRICT")
			if tc.fault.Status != 0 {
				cloud.Inject(tc.fault)
			}
			configureWeb(t, e, tc.keys)
			p := startProcess(t, os.Args[0], e, "plan", "--strict", "--output=json")
			out, _ := p.finish()
			require.Equal(t, tc.status, p.ProcessState.ExitCode(), out)
			require.Contains(t, out, tc.says)
		})
	}
}

func TestValidateAndStatusWarnOfLosingAnOlderPrice(t *testing.T) {
	t.Parallel()
	const notice = "notice: nodeConfigs.web.replace: would replace 1 server made before 15 June 2026 (web-1)"
	for keys, warns := range map[string]bool{
		"":                          false,
		"replace: {when: image}":    true,
		"replace: {maxAge: 10y}":    true,
		"replace: {when: fallback}": false,
		"replace: {when: fallback}, location: nbg1, fallbacks: [fsn1]": true,
	} {
		cloud, e := runningProject(t)
		e["HCLOUD_CLUSTER_NAME"] = "prod"
		for _, s := range cloud.Servers() {
			cloud.UpdateServer(s.ID, func(s *simulator.Server) { s.Labels["hcloud/cluster"] = "prod" })
		}
		configureWeb(t, e, keys, "  edge: {}", "  workers: {}")
		provider := startServe(t, os.Args[0], e, "--insecure", "--kubeconfig="+kubeconfigFor(t, newAPIServer(0, 0)))
		for _, command := range [][]string{
			{"validate"}, {"status", "--metrics-address=" + answering(t, hangUp)},
			{"status", "--provider=" + provider.metricsAddress},
		} {
			out, err := run(t, e, command...)
			require.NoError(t, err, out)
			require.Contains(t, out, `pool "web" is a cx or cax type`)
			if warns {
				require.Contains(t, out, notice, keys)
			} else {
				require.NotContains(t, out, "older price", keys)
			}
		}
	}
}
