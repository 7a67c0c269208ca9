package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const ubuntu = 161547269

// answering returns the address of a server that is no provider.
func answering(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestStatusAsksTheRunningProvider(t *testing.T) {
	t.Parallel()
	cloud, e := newProject(t)
	cloud.SellOut("cx23", "fsn1")
	server := startServe(t, os.Args[0], e, "--insecure")
	server.connect(nil)
	server.instances("edge")
	out, err := run(t, nil, "status", "--exit-code", "--provider=http://"+server.metricsAddress)
	require.NoError(t, err)
	require.Regexp(t, "^Nothing needs attention.\n", out)

	require.Equal(t, []string{"out_of_stock"}, server.grow("edge", 1))
	_, port, err := net.SplitHostPort(server.metricsAddress)
	require.NoError(t, err)
	for _, flag := range []string{
		"--provider=" + server.metricsAddress, "--provider=http://" + server.metricsAddress + "/",
		"--provider=http://" + server.metricsAddress + "/status",
		"--metrics-address=:" + port, "--metrics-address=0.0.0.0:" + port,
	} {
		out, err = run(t, e, "status", flag)
		require.NoError(t, err, flag)
		require.Regexp(t, `^Needs attention:\n- Pool edge cannot grow. Sold out for \w+: cx23 in fsn1`, out, flag)
	}

	out, err = run(t, nil, "status", "--exit-code", "--output=json", "--provider="+server.metricsAddress)
	require.ErrorIs(t, err, errNeedsAttention)
	var st status.Status
	require.NoError(t, json.Unmarshal([]byte(out), &st))
	require.EqualValues(t, "out_of_stock", st.Pools[0].Choices[0].CannotGrow.Cause)
	_, served := server.get("/status")
	require.JSONEq(t, `{"failed": 1}`, regexp.MustCompile(`"states":({.*?})`).FindStringSubmatch(served)[1])
	require.NotRegexp(t, "JOIN-TOKEN|"+e["HCLOUD_TOKEN"], served)
}

func TestStatusSaysWhyItGotNoView(t *testing.T) {
	t.Parallel()
	says := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for address, want := range map[string]string{
		answering(t, says(404, "")): "answered 404 Not Found; " +
			"check that this is the --metrics-address",
		answering(t, says(503, "")):                                           "still starting",
		answering(t, says(200, "<html>")):                                     "no provider's status",
		answering(t, says(200, "{}")):                                         "no provider's status",
		answering(t, says(200, `{"currency": "`+strings.Repeat("x", 32<<20))): "larger than the limit of 32 MiB",
		answering(t, hangUp):                                                  "/status: EOF",
		"grpc://" + answering(t, hangUp):                                      "write it like http://",
		"":                                                                    "write it like http://",
	} {
		out, err := run(t, nil, "status", "--provider="+address)
		require.ErrorContains(t, err, want)
		require.Empty(t, out)
	}
}

func TestPlainStatusWithoutAProviderCallsNoServerAbandoned(t *testing.T) {
	t.Parallel()
	cloud, e := readOnlyProject(t)
	cloud.AddServer(simulator.Server{Name: "edge-1", Labels: map[string]string{"hcloud/node-group": "edge"}})
	noProvider := "--metrics-address=" + answering(t, hangUp)
	_, err := run(t, nil, "status", noProvider)
	require.ErrorContains(t, err, "--provider=URL")

	out, err := run(t, e, "status", noProvider)
	require.NoError(t, err)
	require.Contains(t, out, "Name the provider's cluster with --kubeconfig")
	require.Regexp(t, "Unless a provider has those pools(?s:.*)edge-1", out)
	_, err = run(t, e, "status", "--exit-code", noProvider)
	require.ErrorIs(t, err, errNeedsAttention, "a check of no pools must not pass")

	e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t, `{"imagesForArch": {"amd64": 9001},
		"nodeConfigs": {"edge": {}, "ci": {"min": 0, "max": 5, "serverType": "cx23", "location": "fsn1"}}}`)
	out, err = run(t, e, "status", noProvider)
	require.NoError(t, err)
	require.Contains(t, out, "Pool ci: 0 servers")
	require.Contains(t, out, "left out 1 server of pools that the config file does not define (edge)")
	require.NotContains(t, out, "edge-1")
}

func TestExitCodeFailsForEveryKindOfDrift(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*simulator.Server){
		"":                           func(*simulator.Server) {},
		"type is cx33, not cx23":     func(s *simulator.Server) { s.Type = "cx33" },
		"location is nbg1, not fsn1": func(s *simulator.Server) { s.Location = "nbg1" },
		"image is snapshot (9001)":   func(s *simulator.Server) { s.Image = simulator.SnapshotX86 },
		"user data differs": func(s *simulator.Server) {
			s.Labels["hcloud/user-data-hash"] = "v1-0123456789ab"
		},
		"lacks firewall cluster":      func(s *simulator.Server) { s.Firewalls = nil },
		"is in network 201":           func(s *simulator.Server) { s.Network = simulator.NetworkK8s },
		"lacks a public IPv6 address": func(s *simulator.Server) { s.IPv6 = false },
		"is in placement group 401":   func(s *simulator.Server) { s.PlacementGroup = simulator.PlacementGroupSpread },
		"lacks label team=ci":         func(s *simulator.Server) { delete(s.Labels, "team") },
	} {
		t.Run(want, func(t *testing.T) {
			cloud, e := readOnlyProject(t)
			delete(e, "HCLOUD_NETWORK")
			e["HCLOUD_CLUSTER_CONFIG_FILE"] = writeFile(t,
				`{"imagesForArch": {"amd64": "ubuntu-24.04"}, "nodeConfigs": {"ci": {"serverLabels": {"team": "ci"}}}}`)
			s := simulator.Server{
				Name: "ci-1", Image: ubuntu, Firewalls: []int64{101}, IPv4: true, IPv6: true,
				Labels: map[string]string{"hcloud/node-group": "ci", "team": "ci"},
			}
			change(&s)
			cloud.AddServer(s)
			out, err := run(t, e, "status", "--exit-code", "--nodes=0:3:cx23:fsn1:ci")
			if want == "" {
				require.NoError(t, err, out)
				return
			}
			require.ErrorIs(t, err, errNeedsAttention)
			require.Contains(t, out, "Drift of ci-1: "+want)
		})
	}
}

func TestExitCodeFailsForAPoolThatCannotGrowAsConfigured(t *testing.T) {
	t.Parallel()
	_, e := readOnlyProject(t)
	out, err := run(t, e, "status", "--exit-code", "--nodes=0:3:cx99:fsn1:edge")
	require.ErrorIs(t, err, errNeedsAttention)
	require.Contains(t, out, "Pool edge cannot grow. Unusable as configured: cx99 in fsn1")
}

func TestStatusShowsCostBudgetStraysAndDrift(t *testing.T) {
	t.Parallel()
	cloud, e := readOnlyProject(t)
	e["HCLOUD_CLUSTER_NAME"] = "prod"
	delete(e, "HCLOUD_NETWORK")
	add := func(name, pool, cluster string, image int64, firewalls ...int64) int64 {
		labels := map[string]string{"hcloud/node-group": pool, "name": name}
		if cluster != "" {
			labels["hcloud/cluster"] = cluster
		}
		return cloud.AddServer(simulator.Server{
			Name: name, Labels: labels, Image: image, Firewalls: firewalls, IPv4: true, IPv6: true,
		})
	}
	current := add("current", "edge", "prod", ubuntu, 101, 102)
	cloud.ApplyFirewall(103, map[string]string{"name": "current"})
	add("drifted", "edge", "prod", simulator.SnapshotX86, 101, 103)
	add("stray", "batch", "prod", ubuntu)
	add("unclaimed", "edge", "", ubuntu)
	add("theirs", "edge", "staging", ubuntu)

	out, err := run(t, e, withPools("status")...)
	require.NoError(t, err)
	for _, want := range []string{
		"Pool edge: 2 servers, min 0, max 3. A month: 11.98 EUR\n",
		"Pool workers: 0 servers, min 1, max 10. A month: 0.00 EUR\n",
		fmt.Sprintf("current %d edge running cx23 fsn1 24h 5.99 EUR\n", current),
		"in stock\n Drift of drifted: image is snapshot (9001), not ubuntu-24.04 (161547269); " +
			"lacks firewall edge; has extra firewall db\n",
		" cannot be compared, for lack of the label hcloud/user-data-hash\n",
		"Monthly cost, net: 11.98 EUR\n",
	} {
		require.Contains(t, out, want)
	}
	require.Regexp(t, `Request budget: 35\d\d of 3600 left`, out)
	require.NotContains(t, out, "theirs")

	out, err = run(t, e, withPools("status", "-o", "json")...)
	require.NoError(t, err)
	var st status.Status
	require.NoError(t, json.Unmarshal([]byte(out), &st))
	require.Equal(t, []string{"stray", "unclaimed"}, []string{st.UnknownPools[0].Name, st.Unclaimed[0].Name})

	cloud.SetTokens(map[string]simulator.Access{})
	_, err = run(t, e, withPools("status")...)
	require.ErrorContains(t, err, "unauthorized")
}
