package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/validate"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestValidateShowsWhatAPoolWouldBuy(t *testing.T) {
	t.Parallel()
	_, e := readOnlyProject(t)
	out, err := run(t, e, withPools("validate", "--insecure", "--address=127.0.0.1:1")...)
	require.NoError(t, err)
	require.Contains(t, out, `Pool edge, 0 to 3 servers
 firewalls cluster, edge
 network k8s
 public IPv4, IPv6
 SSH keys none
 placement none
 replace only on request
 scaleDown the autoscaler's settings
 firewallSync off
 first choice cx23 in fsn1
 image ubuntu-24.04 (161547269)
 allocatable 2 CPU, 3708 Mi memory, 36.0 GB disk, 110 pods
 a month, net 5.99 EUR each, 0.00 EUR at min, 17.97 EUR at max
`)
	require.Contains(t, out, "fallback 2 cpx32 in fsn1")
	require.NotContains(t, out, "JOIN-TOKEN")

	out, err = run(t, e, withPools("validate", "--output=json")...)
	require.NoError(t, err)
	var validation validate.Validation
	require.NoError(t, json.Unmarshal([]byte(out), &validation))
	require.True(t, validation.Valid)
	require.Equal(t, validate.MonthlyCost{Each: 8.99, AtMin: 8.99, AtMax: 89.9},
		*validation.Pools[1].Choices[0].MonthlyCost)
}

func TestValidateShowsHowItReadTheKeysAboutRunningServers(t *testing.T) {
	t.Parallel()
	_, e := readOnlyProject(t)
	e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t, `{"imagesForArch": {"amd64": 9001}, "nodeConfigs": {"edge": {
		"replace": {"when": ["Image", "unhealthy"], "maxAge": "720h",
			"windows": ["fri-sun 22:00-4:00", "12:00-13:00"], "timeZone": "Europe/Berlin", "paused": true},
		"scaleDown": {"keepPaidHour": true, "utilizationThreshold": "35%"}, "firewallSync": "Exact"}}}`)
	out, err := run(t, e, "validate", "--nodes=0:3:cx23:fsn1:edge")
	require.NoError(t, err, out)
	require.Contains(t, out, `
 replace when image, unhealthy for 10m, older than 30d; 1 at a time; `+
		`starts Fri,Sat,Sun 22:00-04:00 or 12:00-13:00 (Europe/Berlin); paused
 scaleDown unneededTime 2m, utilizationThreshold 35%, keepPaidHour
 firewallSync exact
`)

	out, err = run(t, e, "validate", "--offline", "--output=json", "--nodes=0:3:cx23:fsn1:edge")
	require.NoError(t, err, out)
	var validation struct {
		Pools []struct{ ScaleDown json.RawMessage }
	}
	require.NoError(t, json.Unmarshal([]byte(out), &validation))
	require.JSONEq(t, `{"unneededTime": "2m", "utilizationThreshold": 0.35, "keepPaidHour": true}`,
		string(validation.Pools[0].ScaleDown))
}

// TestValidateCatchesWhatPeopleType runs each line of expected.txt.
func TestValidateCatchesWhatPeopleType(t *testing.T) {
	t.Parallel()
	const folder = "testdata/typed/"
	_, e := readOnlyProject(t)
	delete(e, "HCLOUD_STRICT")
	expected, err := os.ReadFile(folder + "expected.txt")
	require.NoError(t, err)
	cases := strings.Split(strings.TrimSpace(string(expected)), "\n")[1:]
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Len(t, cases, len(files)-1, "each file has a line")
	for _, line := range cases {
		fields := strings.SplitN(line, "|", 4)
		file, flags, exit, pattern := strings.TrimSpace(fields[0]), strings.Fields(fields[1]),
			strings.TrimSpace(fields[2]), strings.TrimSpace(fields[3])
		t.Run(file, func(t *testing.T) {
			e["HCLOUD_CLUSTER_CONFIG_FILE"] = folder + file
			out, err := run(t, e, append([]string{"validate"}, flags...)...)
			require.Equal(t, exit == "0", err == nil, out)
			require.Regexp(t, "(?i)"+pattern, out)
		})
	}
}

func TestValidateListsEveryProblemAndFailsOnlyForSeriousOnes(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		entries, strict string
		flags, says     []string
		valid           bool
	}{
		"errors": {
			entries: `"edge": {"firewalls": ["egde"], "maxPods": -1}, "workers": ` +
				`{"fallbacks": [{"serverType": "cx99"}]}`, flags: []string{"--tls-cert=a"},
			says: []string{
				`error: nodeConfigs.edge.firewalls[0]`, "error: nodeConfigs.edge.maxPods",
				`pool "workers@cx99-fsn1" cannot grow`, "error: flags",
			},
		},
		"a pool that cannot grow": {
			entries: `"edge": {"imagesForArch": {"amd64": 9002}}, "workers": {}`, says: []string{"cannot-grow: "},
		},
		"a warning": {
			entries: `"edge": {"typo": 1}, "workers": {}`,
			says:    []string{"warning: nodeConfigs.edge.typo"}, valid: true,
		},
		"a warning under strict": {
			entries: `"edge": {"typo": 1}, "workers": {}`, strict: "true", says: []string{"error under HCLOUD_STRICT"},
		},
		"hints": {
			entries: `"edge": {}, "workers": {}, "db": {"serverType": "cx23", "location": "nbg1", "min": 1, "max": 1}`,
			strict:  "true",
			says:    []string{"marks cx23 in fsn1 as unavailable", "at their min, 14.98"}, valid: true,
		},
		"a warning with --strict": {
			entries: `"edge": {"typo": 1}, "workers": {}`, strict: "false",
			flags: []string{"--strict", "--offline"}, says: []string{"error under HCLOUD_STRICT"},
		},
		"replace without a view": {
			entries: `"edge": {"replace": {"when": "image"}}, "workers": {}`, flags: []string{"--watch-cluster=false"},
			says: []string{"nodeConfigs.edge.replace", "--watch-cluster"},
		},
		"a notice with --strict": {
			entries: `"edge": {"replace": {}}, "workers": {}`, flags: []string{"--strict"},
			says: []string{"notice: nodeConfigs.edge.replace"}, valid: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			cloud, e := readOnlyProject(t)
			cloud.UpdateServerType("cx23", func(t *schema.ServerType) { t.Locations[0].Available = false })
			e["HCLOUD_STRICT"] = tc.strict
			e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t,
				`{"imagesForArch": {"amd64": 9001}, "maxMonthlyCost": 10, "nodeConfigs": {`+tc.entries+`}}`)
			out, err := run(t, e, append(withPools("validate"), tc.flags...)...)
			require.Equal(t, tc.valid, err == nil, out)
			for _, want := range tc.says {
				require.Contains(t, out, want)
			}
		})
	}
}

func TestValidateOfflineNeedsNoTokenAndSendsNothing(t *testing.T) {
	t.Parallel()
	cloud, e := newProject(t)
	e["HCLOUD_TOKEN"], e["HCLOUD_TOKEN_FILE"] = "", "only-in-the-cluster"
	out, err := run(t, e, withPools("validate", "--offline")...)
	require.NoError(t, err)
	require.Contains(t, out, "were not checked")

	e["HCLOUD_TOKEN"] = "token"
	e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t, `{"imagesForArch": {"amd64": `+
		`1}, "nodeConfigs": {"edge": {"placementGroup": "a"}, "workers": {"placementGroup": "a"}}}`)
	out, err = run(t, e, withPools("validate", "--offline")...)
	require.Error(t, err)
	require.Contains(t, out, "too few for the max of their pools (edge, workers)")
	require.Zero(t, cloud.Requests())
}

func TestValidateEndsWithTotalsThatMindTheCeilings(t *testing.T) {
	t.Parallel()
	// A month of cx23 is 5.99, of cx33 8.99, and of cpx32 35.99. Edge may have 3 servers, and workers 1 to 10.
	const fallbacks = `"fallbacks": [{"serverType": "cpx32"}, {"location": "nbg1"}]`
	for name, tc := range map[string]struct {
		overall, workers string
		monthly, without [3]float64
	}{
		"no ceiling": {monthly: [3]float64{8.99, 107.87, 377.87}},
		"the pool's": {
			workers: `"maxMonthlyCost": 100,`, monthly: [3]float64{8.99, 107.87, 117.97},
			without: [3]float64{0, 0, 377.87},
		},
		"both": {
			overall: `"maxMonthlyCost": 110,`, workers: `"maxMonthlyCost": 100,`,
			monthly: [3]float64{8.99, 107.87, 110}, without: [3]float64{0, 0, 377.87},
		},
		"a low one": {
			overall: `"maxMonthlyCost": 50,`, monthly: [3]float64{8.99, 50, 50}, without: [3]float64{0, 107.87, 377.87},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, e := readOnlyProject(t)
			e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t, `{`+tc.overall+
				`"imagesForArch": {"amd64": 9001}, "nodeConfigs": {"edge": {}, "workers": {`+tc.workers+fallbacks+`}}}`)
			out, err := run(t, e, withPools("validate", "--output=json")...)
			require.NoError(t, err, out)
			var validation validate.Validation
			require.NoError(t, json.Unmarshal([]byte(out), &validation))
			for i, total := range []validate.Total{
				validation.Totals.AtMin, validation.Totals.AtMax, validation.Totals.AtWorst,
			} {
				require.Equal(t, []float64{tc.monthly[i], tc.without[i]},
					[]float64{total.Monthly, total.WithoutCeilings})
				require.InEpsilon(t, total.Monthly/624, total.Hourly, 0.01, "a month is capped at about 624 hours")
			}

			out, err = run(t, e, withPools("validate")...)
			require.NoError(t, err)
			require.Regexp(t, fmt.Sprintf(`at min 0.0144 EUR 8.99 EUR\nat max .*\nat max, `+
				`most expensive choices \S+ EUR %.2f EUR.*\n$`, tc.monthly[2]), out)
			require.Equal(t, tc.without[2] > 0, strings.HasSuffix(out, "377.87 EUR without it\n"))
		})
	}
}

func TestValidateListsAutomaticFallbacksWithTheirPrices(t *testing.T) {
	t.Parallel()
	_, e := readOnlyProject(t)
	e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t,
		`{"imagesForArch": {"amd64": 9001}, "nodeConfigs": {"edge": {"autoFallbacks": {}}}}`)
	out, err := run(t, e, "validate", "--nodes=0:3:cx23:fsn1:edge")
	require.NoError(t, err, out)
	require.Regexp(t, `fallback 1, automatic cx33 in fsn1\n.*\n.*\n a month, net 8.99 EUR each`, out)
	require.Regexp(t, `most expensive choices .* 26.97 EUR\n$`, out)
}

func TestValidateWarnsOfAFallbackElsewhereOnlyWithoutTheExpander(t *testing.T) {
	t.Parallel()
	const notice = "a pod that gets a volume in nbg1"
	_, e := readOnlyProject(t)
	out, err := run(t, e, withPools("validate")...)
	require.NoError(t, err)
	require.Contains(t, out, notice)

	out, err = run(t, e, append(withPools("validate"), expanderFlags(t.TempDir())...)...)
	require.NoError(t, err)
	require.NotContains(t, out, notice)
}

func TestValidateTellsAnOutageFromAMistake(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		fault simulator.Fault
		flags []string
		want  error
	}{
		"an outage":       {fault: simulator.Fault{Status: 503}, want: errUnchecked},
		"a refused token": {fault: simulator.Fault{Status: 401, Code: "unauthorized"}, want: errInvalid},
		"an outage and a mistake": {
			fault: simulator.Fault{Status: 503}, flags: []string{"--nodes=9:1:cx23:fsn1:db"}, want: errInvalid,
		},
		"an outage and a flag": {
			fault: simulator.Fault{Status: 503}, flags: []string{"--tls-cert=a"}, want: errInvalid,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud, e := readOnlyProject(t)
			cloud.Inject(tc.fault)
			out, err := run(t, e, append(withPools("validate", "--output=json"), tc.flags...)...)
			require.ErrorIs(t, err, tc.want)
			var validation validate.Validation
			require.NoError(t, json.Unmarshal([]byte(out), &validation))
			require.False(t, validation.Valid)
			require.Equal(t, errors.Is(err, errUnchecked), validation.Unchecked)
		})
	}
}
