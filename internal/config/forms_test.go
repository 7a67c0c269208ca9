package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func legacy(userData string) env {
	return env{"HCLOUD_CLUSTER_CONFIG": "", "HCLOUD_CLOUD_INIT": encode(userData)}
}

// webPool loads a config that must have no problem.
func webPool(t *testing.T, e env) *config.Pool {
	t.Helper()
	cfg, problems := load(e, web)
	require.Empty(t, problems)
	return cfg.Pools[0]
}

func TestLabelAndTaintValuesMayBeNumbersOrBooleans(t *testing.T) {
	pool := webPool(t, withEntry(`{"labels": {"a": 1.10, "b": true}, "serverLabels": {"c": 0},
		"taints": [{"key": "d", "value": false, "effect": "NoSchedule"},
			"e=1:NoExecute", "example.com/f:NoSchedule"]}`))
	require.Equal(t, map[string]string{"a": "1.10", "b": "true"}, pool.Labels)
	require.Equal(t, "0", pool.ServerLabels["c"])
	require.Equal(t, []corev1.Taint{{
		Key: "d", Value: "false", Effect: "NoSchedule",
	}, {Key: "e", Value: "1", Effect: "NoExecute"}, {Key: "example.com/f", Effect: "NoSchedule"}}, pool.Taints)
}

func TestAnIDPrintedAsAFloatIsThatIDEverywhere(t *testing.T) {
	for written, want := range map[string]string{
		"1.61547269e+08": "161547269", "1.61547269E8": "161547269", "161547269.0": "161547269", "1e+06": "1000000",
		"1e5": "1e5", "2.0": "2.0", "24.04": "24.04", "007": "007", "1.55e+01": "1.55e+01",
	} {
		variables := legacy("join")
		for _, name := range []string{"HCLOUD_IMAGE", "HCLOUD_FIREWALL", "HCLOUD_NETWORK", "HCLOUD_SSH_KEY"} {
			variables[name] = written
		}
		entry := `{"cloudInit": "join", "imagesForArch": {"amd64": ` +
			`ID}, "firewalls": [ID], "network": ID, "sshKeys": [ID]}`
		for _, e := range []env{
			variables,
			withEntry(strings.ReplaceAll(entry, "ID", `"`+written+`"`)),
			yamlFile(t, "nodeConfigs: {Web: "+strings.ReplaceAll(entry, "ID", written)+"}"),
		} {
			pool := webPool(t, e)
			require.Equal(t, []string{want, want, want, want}, []string{
				pool.AMD64.Value, pool.Firewalls[len(pool.Firewalls)-1].Value,
				pool.Network.Value, pool.SSHKeys[0].Value,
			})
		}
	}
}

func TestAnOmittedLabelTakesItsBetaTwinWithIt(t *testing.T) {
	pool := webPool(t, withEntry(
		`{"omitLabels": ["topology.kubernetes.io/zone", "csi.hetzner.cloud/location", "beta.kubernetes.io/os", ""]}`))
	require.ElementsMatch(t, []string{
		corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone,
		"csi.hetzner.cloud/location", "beta.kubernetes.io/os",
	}, pool.OmitLabels)
}

func TestUserDataThatIsNotUTF8BlocksThePool(t *testing.T) {
	for name, e := range map[string]env{
		"gzip":                  legacy("\x1f\x8b\x08" + secret),
		"UTF-16":                legacy("\xff\xfe#\x00"),
		"UTF-16 without a mark": legacy("#\x00c\x00"),
		"binary in YAML": yamlFile(t,
			"{imagesForArch: {amd64: 1}, nodeConfigs: {Web: {cloudInit: !!binary H4sI}}}"),
	} {
		cfg, problems := load(e, web)
		require.NoError(t, problems.Err(true), name)
		require.Len(t, cfg.Pools[0].Blockers, 1, name)
		require.ErrorContains(t, problems[0], "is not UTF-8 text", name)
		require.NotContains(t, problems[0].Error(), secret)
	}
}

func TestLikelyMistakesGetANoticeAndStillStartWhenStrict(t *testing.T) {
	shared := legacy("join")
	shared["HCLOUD_NETWORK"] = "k8s"
	for want, tc := range map[string]struct {
		env   env
		nodes []string
	}{
		`nodeConfigs.Web.cloudInit: pool "Web" has no user data`: {env: withEntry(`{"cloudInit": " \n"}`)},
		"is not YAML (at or after line 3 of the user data)": {
			env: legacy("#cloud-config\nruncmd:\n\t- " + secret),
		},
		"cloudInit: starts with #cloud-config but is not YAML, so": {
			env: withEntry(`{"cloudInit": "#cloud-config\ntoken: *` + secret + `"}`),
		},
		`write {"key": "a", "value": "b", "effect": "NoExecute"}`: {
			env: withEntry(`{"taints": [{"key": "a", "value": "b:NoExecute"}]}`),
		},
		`write {"key": "a", "value": "", "effect": "NoSchedule"}`: {
			env: withEntry(`{"taints": [{"key": "a:NoSchedule"}]}`),
		},
		"taints[0]: has no effect": {env: withEntry(`{"taints": [{"key": "a"}]}`)},
		"reserved.memory: 1500m counts thousandths of a byte": {
			env: withEntry(`{"reserved": {"memory": "1500m", "cpu": "1m"}}`),
		},
		"reserved.ephemeral-storage: 0.5 is less than one byte": {
			env: withEntry(`{"reserved": {"ephemeral-storage": 0.5, "memory": 0}}`),
		},
		"the max of its pools (a, b) adds up to 101": {
			shared, []string{"0:100:cx23:fsn1:a", "0:1:cx23:fsn1:b"},
		},
		"--enforce-node-group-min-size; pools with a min above 0: a": {
			shared, []string{"1:50:cx23:fsn1:a", "0:50:cx23:fsn1:b"},
		},
	} {
		t.Run(want, func(t *testing.T) {
			if tc.nodes == nil {
				tc.nodes = []string{web}
			}
			_, problems := load(tc.env, tc.nodes...)
			require.Len(t, problems, 1)
			require.Equal(t, config.Notice, problems[0].Severity)
			require.ErrorContains(t, problems[0], want)
			require.NotContains(t, fmt.Sprint(problems), secret)
		})
	}
}
