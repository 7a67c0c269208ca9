package config_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestUpkeepIsOffUntilAPoolAsksForIt(t *testing.T) {
	for _, e := range []env{
		nil, withEntry(`{"replace": null, "firewallSync": "off", "scaleDown": {"keepPaidHour": false}}`),
	} {
		pool := webPool(t, e)
		require.False(t, pool.Replace.Enabled())
		require.Empty(t, pool.FirewallSync)
		require.Zero(t, pool.ScaleDown)
		require.Nil(t, pool.MaxNodeProvisionTime)
	}
}

func TestReplaceTakesReasonsAndAnAge(t *testing.T) {
	for written, want := range map[string]config.Replace{
		`{"when": ["image", "CloudInit", "image"]}`: {
			When: []config.ReplaceReason{config.ReplaceImage, config.ReplaceCloudInit}, MaxSurge: 1,
		},
		`{"when": ["fallback", "serverType"], "maxSurge": 3}`: {
			When: []config.ReplaceReason{config.ReplaceFallback, config.ReplaceServerType}, MaxSurge: 3,
		},
		`{"when": ["unhealthy", "oversized"], "unhealthyTime": "3m", "paused": true}`: {
			When:     []config.ReplaceReason{config.ReplaceUnhealthy, config.ReplaceOversized},
			MaxSurge: 1, UnhealthyTime: 3 * time.Minute, Paused: true,
		},
		`{"maxAge": "30d"}`:                   {MaxAge: 720 * time.Hour, MaxSurge: 1},
		`{"maxAge": "6h"}`:                    {MaxAge: 6 * time.Hour, MaxSurge: 1},
		`{"maxAge": "6h", "interval": "15m"}`: {MaxAge: 6 * time.Hour, MaxSurge: 1, Interval: 15 * time.Minute},
	} {
		want.UnhealthyTime = cmp.Or(want.UnhealthyTime, 10*time.Minute)
		got := webPool(t, withEntry(`{"replace": `+written+"}")).Replace
		require.Equal(t, want, got, written)
		require.True(t, got.Enabled())
	}
}

func TestScaleDownHoldsOnlyWhatThePoolSets(t *testing.T) {
	for written, want := range map[string]config.ScaleDown{
		`{"unneededTime": 0, "utilizationThreshold": 0}`: {
			UnneededTime: new(time.Duration(0)), UtilizationThreshold: new(0.0),
		},
		`{"unreadyTime": "1h30m", "utilizationThreshold": 0.7}`: {
			UnreadyTime: new(90 * time.Minute), UtilizationThreshold: new(0.7),
		},
		`{"compact": true}`:                             {Compact: true},
		`{"keepPaidHour": true}`:                        {UnneededTime: new(2 * time.Minute), KeepPaidHour: true},
		`{"keepPaidHour": true, "unneededTime": "30s"}`: {UnneededTime: new(30 * time.Second), KeepPaidHour: true},
	} {
		require.Equal(t, want, webPool(t, withEntry(`{"scaleDown": `+written+"}")).ScaleDown, written)
	}
	require.Equal(t, new(20*time.Minute), webPool(t, withEntry(`{"maxNodeProvisionTime": "20m"}`)).MaxNodeProvisionTime)
}

func TestFirewallSyncIsAddOrExact(t *testing.T) {
	for written, want := range map[string]config.FirewallSync{
		"add": config.FirewallSyncAdd, "Exact": config.FirewallSyncExact,
	} {
		require.Equal(t, want,
			webPool(t, withEntry(`{"firewalls": ["edge"], "firewallSync": "`+written+`"}`)).FirewallSync)
	}
}

func TestEachUpkeepMistakeNamesItsCause(t *testing.T) {
	for want, entry := range map[string]string{
		`error: nodeConfigs.Web.replace.when[1]: ` +
			`"age" is not a reason`: `{"replace": {"when": ["image", "age"]}}`,
		"error: nodeConfigs.Web.replace.maxAge: " +
			"5h59m would waste paid hours": `{"replace": {"maxAge": "5h59m"}}`,
		`error: nodeConfigs.Web.replace.maxAge: "30" is not a duration`: `{"replace": {"maxAge": 30}}`,
		"error: nodeConfigs.Web.replace.maxAge: " +
			"must be a duration such as": `{"replace": {"maxAge": {"days": 30}}}`,
		"error: nodeConfigs.Web.replace.maxSurge: 0 is not a number of servers": `{"replace": {"maxSurge": 0}}`,
		"error: nodeConfigs.Web.replace.unhealthyTime: " +
			"30s would replace a node": `{"replace": {"unhealthyTime": "30s"}}`,
		"error: nodeConfigs.Web.primaryIPs: HCLOUD_PUBLIC_IPV4 is false":   `{"primaryIPs": "a=b"}`,
		`error: nodeConfigs.Web.firewallSync: "true" is not a way to sync`: `{"firewallSync": true}`,
		"notice: nodeConfigs.Web.firewallSync: the pool has no firewalls":  `{"firewallSync": "exact"}`,
		`error: nodeConfigs.Web.scaleDown.unreadyTime: ` +
			`"-1m" is not a duration`: `{"scaleDown": {"unreadyTime": "-1m"}}`,
		"error: nodeConfigs.Web.scaleDown.utilizationThreshold: " +
			"50 is not from 0 to": `{"scaleDown": {"utilizationThreshold": 50}}`,
		"notice: nodeConfigs.Web.scaleDown.unneededTime: " +
			"1h leaves keepPaidHour no": `{"scaleDown": {"keepPaidHour": true, "unneededTime": "1h"}}`,
		"error: nodeConfigs.Web.maxNodeProvisionTime: 0s gives a server no time": `{"maxNodeProvisionTime": "0s"}`,
	} {
		t.Run(want, func(t *testing.T) {
			e := withEntry(entry)
			e["HCLOUD_FIREWALL"], e["HCLOUD_PUBLIC_IPV4"], e["HCLOUD_PUBLIC_IPV6"] = "", "false", "false"
			_, problems := load(e, web)
			require.Len(t, problems, 1)
			require.Contains(t, problems[0].Labelled(false), want)
		})
	}
}

func TestOnlyAnotherHashOfTheSameVersionIsDrift(t *testing.T) {
	const hashOfABC = "v1-ba7816bf8f01" // The SHA-256 test vector of FIPS 180.
	for _, e := range []env{legacy("abc"), withEntry(`{"cloudInit": "abc"}`)} {
		pool := webPool(t, e)
		require.Equal(t, hashOfABC, pool.UserDataHash)
		require.Equal(t, hashOfABC, pool.ServerLabels[config.UserDataLabel])
		for label, drifted := range map[string]bool{
			hashOfABC: false, "": false, "v2-000000000000": false, "v10-00000000000": false, "v1-000000000000": true,
		} {
			require.Equal(t, drifted, pool.UserDataDrifted(map[string]string{config.UserDataLabel: label}), label)
		}
	}
}

func TestUnhealthyTimeWithoutRepairGetsANotice(t *testing.T) {
	problem := onlyProblem(t, withEntry(`{"replace": {"when": "image", "unhealthyTime": "5m"}}`), web)
	require.Contains(t, problem,
		"notice: nodeConfigs.Web.replace.unhealthyTime: repairs no node by itself; add unhealthy to when")
}

func TestAnyCloudInitVersionMakesALabelOfItsOwn(t *testing.T) {
	labelOf := func(version string) string {
		pool := webPool(t, withEntry(`{"cloudInit": "abc", "cloudInitVersion": `+version+`}`))
		return pool.ServerLabels[config.UserDataVersionLabel]
	}
	require.Equal(t, "2", labelOf(`2`))
	require.Equal(t, "2", labelOf(`"2"`))
	require.Empty(t, labelOf(`""`))
	require.True(t, config.ValidLabelValue(labelOf(`"v1.34.1+k3s1"`)))
	require.NotEqual(t, labelOf(`"v1.34.1+k3s1"`), labelOf(`"v1.34.1+k3s2"`))
}
