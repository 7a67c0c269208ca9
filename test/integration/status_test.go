package integration_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const allWell = "Nothing needs attention.\n"

// shownStatus is the provider's status as it was sent, as it was read, and as text without its padding.
type shownStatus struct {
	*status.Status
	json, text string
}

var padding = regexp.MustCompile(" +")

func (r *rig) status() shownStatus {
	r.t.Helper()
	v := r.statusWithoutText()
	var text strings.Builder
	require.NoError(r.t, v.WriteText(&text))
	v.text = padding.ReplaceAllString(text.String(), " ")
	return v
}

func (r *rig) statusWithoutText() (v shownStatus) {
	r.t.Helper()
	answer := httptest.NewRecorder()
	r.StatusHandler().ServeHTTP(answer, httptest.NewRequestWithContext(r.ctx, http.MethodGet, status.Path, nil))
	require.NoError(r.t, json.Unmarshal(answer.Body.Bytes(), &v.Status))
	v.json = answer.Body.String()
	return v
}

// requireAttention requires exactly these findings, in order.
func (r *rig) requireAttention(kinds ...status.Kind) shownStatus {
	r.t.Helper()
	v := r.status()
	var found []status.Kind
	for _, finding := range v.Attention {
		found = append(found, finding.Kind)
	}
	require.Equal(r.t, kinds, found, v.text)
	require.Equal(r.t, len(kinds) == 0, strings.HasPrefix(v.text, allWell), v.text)
	return v
}

func TestStatusNamesEveryTypeOfASoldOutPoolUntilOneDelivers(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		const fallback = "web@cx33-fsn1"
		r.configure(`"web": {"fallbacks": [{"serverType": "cx33"}]}`)
		r.cloud.SellOut("cx23", "fsn1")
		r.cloud.SellOut("cx33", "fsn1")
		r.start("0:9:cx23:fsn1:web")
		r.grow("web", 2)
		v := r.requireAttention()
		require.Contains(t, v.text, "first choice cx23 in fsn1 2 failed 0.00 EUR cannot grow: "+
			"sold out for 59s\n fallback 1 cx33 in fsn1 none 0.00 EUR can grow\n")
		require.False(t, v.Fails(), "a fallback may still deliver")

		r.takeFailures("web", 2, "out_of_stock")
		r.grow(fallback, 2)
		r.takeFailures(fallback, 2, "out_of_stock")
		v = r.requireAttention(status.Stuck)
		require.Contains(t, v.text,
			"Needs attention:\n- Pool web cannot grow. Sold out for 119s: cx23 in fsn1, cx33 in fsn1. Add other types")
		require.Contains(t, v.text, "Last failure of cx33 in fsn1, 59s ago (out_of_stock): ")
		require.True(t, v.Fails())

		r.cloud.SetStock("cx33", "fsn1", simulator.Unlimited)
		r.grow(fallback, 2)
		require.Contains(t, r.requireAttention().text,
			"Pool web: 2 servers, min 0, max 9. A month: 17.98 EUR, with 6.00 EUR due to fallbacks\n")
	})
}

func TestNewServerHasNotDriftedBeforeAListShowsItsNetwork(t *testing.T) {
	for name, pool := range map[string]string{
		"attached by its create": `"web": {"network": "k8s"}`,
		"attached in a subnet":   `"web": {"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`,
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.configure(pool)
			r.start("0:9:cx23:fsn1:web")
			r.order("web", 1)
			for range 12 {
				r.scan(scanInterval)
				r.requireAttention()
			}
			require.Contains(t, r.status().text, "1 running")
		})
	}
}

func TestAdviceOnDriftNamesOnlySettingsThatWouldHelp(t *testing.T) {
	const annotate = "Replace each with kubectl annotate node NAME hcloud/replace=true"
	for name, tc := range map[string]struct{ pool, want string }{
		"nothing corrects it": {`"serverLabels": {"a": "b"}`, "(serverLabels). " + annotate + ".\n"},
		"replace would": {
			`"cloudInit": "#!/bin/false"`, "(cloudInit). " + annotate + ", or add cloudInit to replace.when.",
		},
		"firewallSync would": {`"firewalls": ["edge"]`, "(firewalls). " + annotate + ", or set firewallSync."},
		"only exact would":   {`"firewalls": ["edge"], "firewallSync": "add"`, "or set firewallSync to exact."},
		"two settings would": {
			`"firewalls": ["edge"], "publicIPv6": false`, ", or set firewallSync and add addresses to replace.when.",
		},
		"a part would be left": {`"firewalls": ["edge"], "serverLabels": {"a": "b"}`, annotate +
			". To have a part of this corrected for you, set firewallSync."},
		"it is set already": {`"firewalls": ["edge"], "firewallSync": "exact"`, "(firewalls). firewallSync is on"},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			file := mountConfig(t, r, `"web": {"firewalls": ["db"]}`)
			r.start("0:9:cx23:fsn1:web")
			r.grow("web", 1)
			r.cloud.Inject(simulator.Fault{Route: routeApply, Status: http.StatusServiceUnavailable})
			file.swap(clusterConfig(`"web": {` + tc.pool + `}`))
			r.scan(time.Minute)
			require.Contains(t, r.requireAttention(status.Drifted).text, tc.want)
		})
	}
}

func TestStatusPinsNoHopeOnAFallbackThatStaysClosed(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"fallbacks": [{"serverType": "cx33"}]}`)
		r.start("0:9:cx23:fsn1:web")
		r.cloud.SetTokens(map[string]simulator.Access{token: simulator.ReadOnly})
		r.grow("web", 1)
		v := r.requireAttention(status.Stuck)
		require.Regexp(t, `Token is refused for \w+: cx23 in fsn1 \(.*Replace the token`, v.text)
		require.Contains(t, v.text, "fallback 1 cx33 in fsn1 none 0.00 EUR closed until it is needed\n")
	})
}

func TestStatusShowsAnExtraFirewallWhereTheProviderReadsThem(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.AddServer(simulator.Server{
			Name: "web-1", Image: simulator.SnapshotX86, IPv4: true, IPv6: true, Labels: memberOf("web"),
			Firewalls: []int64{simulator.FirewallEdge, simulator.FirewallDB},
		})
		r.cloud.SetTokens(map[string]simulator.Access{token: simulator.ReadOnly})
		r.configure(`"web": {"firewalls": ["edge"], "firewallSync": "exact"}`)
		r.start("0:9:cx23:fsn1:web")
		r.run(3 * time.Minute)
		require.Contains(t, r.requireAttention(status.Drifted).text, "Drift of web-1: has extra firewall db\n")
	})
}

func TestStatusKeepsAHalfFilledOrderSoldOutAndForgetsOneThatNobodyRepeats(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.SetStock("cx23", "fsn1", 1)
		r.start("0:9:cx23:fsn1:web")
		r.grow("web", 3)
		r.takeFailures("web", 2, "out_of_stock")
		r.requireAttention(status.Stuck)
		r.flags.ScaleDownEnabled = false
		r.run(40 * time.Minute)
		require.Contains(t, r.requireAttention().text, "Last failure of cx23 in fsn1, 40m ago")
	})
}

func TestStatusNamesAPoolWhoseServersNeverJoin(t *testing.T) {
	simulateCase(t, "removed", func(t *testing.T, r *rig) {
		c := newCluster(r)
		c.joins = func(simulator.Server) bool { return false }
		r.start("0:9:cx23:fsn1:web")
		for range 2 {
			r.order("web", 5)
			c.run(16 * time.Minute)
		}
		v := r.requireAttention(status.NeverJoined)
		require.Regexp(t, "Pool web has servers that never joined.* removed 10 "+
			"such servers .* one server at a time .* Check the join token", v.text)
		require.True(t, v.Fails())

		c.joins = func(simulator.Server) bool { return true }
		r.order("web", 1)
		c.run(time.Minute)
		r.requireAttention()
	})
	simulateCase(t, "kept for the min", func(t *testing.T, r *rig) {
		r.start("1:9:cx23:fsn1:web")
		r.grow("web", 1)
		r.requireAttention()
		r.scan(15 * time.Minute)
		require.Contains(t, r.requireAttention(status.NeverJoined).text,
			"Still no Node after 15m: "+r.members("web")[0].Name)
	})
}

func TestStatusTellsACeilingAndABlockedChoiceFromAFullPool(t *testing.T) {
	for name, tc := range map[string]struct {
		entry, pool, says string
		kinds             []status.Kind
	}{
		"full": {`{}`, "0:2", "cannot grow: pool is at its max\n", nil},
		"a ceiling": {
			`{"maxMonthlyCost": 15}`, "0:9", "(nodeConfigs.web.maxMonthlyCost is 15.00 EUR, " +
				"of which 11.98 is spent). Raise", []status.Kind{status.Stuck},
		},
		"blocked": {
			`{"fallbacks": [{"serverType": "cx99"}]}`, "0:9",
			"Unusable as configured for 60s: cx99 in fsn1 (", []status.Kind{status.BlockedChoice},
		},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.configure(`"web": ` + tc.entry)
			r.start(tc.pool + ":cx23:fsn1:web")
			r.grow("web", 2)
			v := r.requireAttention(tc.kinds...)
			require.Contains(t, v.text, tc.says)
			require.Equal(t, name == "a ceiling", v.Fails())
		})
	}
}

func TestStatusFollowsAReplacement(t *testing.T) {
	simulateCase(t, "that is not drained", func(t *testing.T, r *rig) {
		c := startRoll(r, 1, 1)
		c.drains(false)
		c.run(10*time.Minute + proofTime)
		v, replacement := r.requireAttention(status.Drifted), r.members("web")[1].Name
		require.Contains(t, v.text,
			"Replacing web-cx230 with "+replacement+": retiring; the autoscaler is to drain the old Node (until ")
		require.Contains(t, v.text, "Holding "+replacement+" while a replacement is under way\n")
		require.Contains(t, v.text, "Drift of web-cx230: image is snapshot (9001), not snapshot (9010)\n")
		c.run(40 * time.Minute)
		require.Contains(t, r.requireAttention(status.ReplacementGivenUp, status.Drifted).text,
			"given up replacing web-cx230")
	})
	simulateCase(t, "that never joins", func(t *testing.T, r *rig) {
		c := startRoll(r, 25, 1)
		c.joins = func(s simulator.Server) bool { return s.Image != 9010 }
		c.run(5 * time.Minute)
		require.Contains(t, r.status().text, "Drift of web-cx230, web-cx231, web-cx232 and 22 more: image is")
		c.run(20 * time.Minute)
		v := r.requireAttention(status.FailedImage, status.ReplacingStopped)
		require.Contains(t, v.text, "\n5 more, which --output=json lists\n")
		require.Len(t, v.Pools[0].Servers, 25)
	})
}

func TestStatusTellsOfARejectedFileAStaleListAndUnknownPools(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, `"web": {}`)
		r.cloud.AddServer(simulator.Server{Name: "parked", Labels: memberOf("batch")})
		r.start("0:9:cx23:fsn1:web")
		file.swap("{")
		r.scan(2 * time.Minute)
		require.Contains(t, r.requireAttention(status.RejectedFile, status.UnknownPools).text,
			"The changed config file was rejected")

		file.swap(clusterConfig(`"web": {}`))
		r.cloud.Inject(simulator.Fault{Route: routeList, Status: 503})
		r.scan(10 * time.Minute)
		require.True(t, r.requireAttention(status.StaleList, status.UnknownPools).Fails())
	})
}

func TestAskingAStandbyForItsStatusNeitherWakesItNorSendsARequest(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.AddServer(simulator.Server{
			Name: "half-made", Status: simulator.Off, Created: time.Now(), Labels: memberOf("web"),
		})
		require.NoError(t, r.build("0:9:cx23:fsn1:web"))
		require.Zero(t, r.spent(func() {
			for range 3 {
				time.Sleep(10 * time.Minute)
				require.True(t, r.status().Provider.Standby)
			}
		}))
		require.Regexp(t, "^Needs attention:\n- This provider is on standby, so its list of servers is 30m old: "+
			"no autoscaler has called it", r.status().text)

		r.scan(scanInterval)
		require.False(t, r.status().Provider.Standby)
		time.Sleep(5 * time.Minute)
		require.Contains(t, r.status().text, "the autoscaler last called it 5m ago")
	})
}

func TestStatusHoldsNoSecretEvenIfTheAPIEchoesIt(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		const userData = "JOIN=k9XwQzVbTmRyJd4Hn7Wc2Lf"
		r.configure(`"web": {"cloudInit": "` + userData + `"}`)
		r.start("0:9:cx23:fsn1:web")
		r.grow("web", 1)
		r.cloud.Inject(simulator.Fault{
			Route: routeCreate, Status: 422, Code: "invalid_input",
			Message: "cannot use " + userData + " with " + token,
		})
		r.cloud.Inject(simulator.Fault{Route: routeList, Status: 401, Code: "unauthorized", Message: "who is " + token})
		r.grow("web", 1)
		r.scan(10 * time.Minute)
		v := r.requireAttention(status.StaleList, status.Stuck)
		require.Contains(t, v.json, "cannot use [redacted]")
		require.Contains(t, v.json, "who is [redacted]")
		r.requireUnquoted(userData, v.json)
		r.requireUnquoted(token, v.json)
	})
}

// The answer to a create does not show its network yet, and nothing reads the server again until the next list.
func TestServerThatHasJustBootedHasNotDrifted(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		r.order("web", 1)
		for range 120 {
			r.scan(time.Second)
			require.Zero(t, r.metric("drifted_servers"))
		}
		require.Len(t, r.running("web"), 1)
		r.requireAttention()
	})
}

func TestOneServerThatNeverJoinsBesideOthersThatDoLeavesThePoolWell(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		r.start("0:9:cx23:fsn1:web")
		r.grow("web", 5)
		bad := r.members("web")[0].ID
		c.joins = func(s simulator.Server) bool { return s.ID != bad }
		c.run(20 * time.Minute)
		require.InDelta(t, 1, r.metric("failures_total", "never_joined"), 0)
		r.requireAttention()
	})
}
