package integration_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	routeFirewalls = "GET /firewalls"
	routeApply     = "POST /firewalls/{id}/actions/apply_to_resources"
	routeRemove    = "POST /firewalls/{id}/actions/remove_from_resources"

	clusterFirewall, edgeFirewall, dbFirewall = simulator.FirewallCluster, simulator.FirewallEdge, simulator.FirewallDB

	syncTime    = 2 * time.Minute
	addEdge     = `"web": {"firewalls": ["edge"], "firewallSync": "add"}`
	exactlyEdge = `"web": {"firewalls": ["edge"], "firewallSync": "exact"}`
)

func (r *rig) setFirewalls(servers []int64, firewalls ...int64) []int64 {
	for _, id := range servers {
		r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Firewalls = firewalls })
	}
	return servers
}

func (r *rig) requireFirewalls(servers []int64, want ...int64) {
	r.t.Helper()
	for _, s := range r.cloud.Servers() {
		if slices.Contains(servers, s.ID) {
			require.ElementsMatch(r.t, want, s.Firewalls, s.Name)
		}
	}
}

func TestRunningServersGetThePoolsFirewallsAndGetThemBack(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		web, db := r.setFirewalls(r.addMembers("web", 60), dbFirewall), r.addMembers("db", 1)
		file := mountConfig(t, r, `"web": {"firewalls": ["db"], "firewallSync": "add"}, "db": {}`)
		r.start("0:99:cx23:fsn1:web", "0:9:cx23:fsn1:db")
		r.scan(time.Minute)

		file.swap(clusterConfig(addEdge + `, "db": {"firewalls": ["edge"]}`))
		r.scan(syncTime)
		r.requireFirewalls(web, dbFirewall, edgeFirewall)
		r.requireFirewalls(db)
		require.Equal(t, 1, r.cloud.Requests(routeApply, routeRemove))
		require.Equal(t, 1, r.logs.count("Applying a firewall"))
		require.InDelta(t, 60, r.metric("drifted_servers", "web", "firewalls"), 0, "each has an extra one")

		r.setFirewalls(web[:1], dbFirewall)
		r.scan(syncTime)
		r.requireFirewalls(web, dbFirewall, edgeFirewall)
	})
}

func TestRemovedFirewallIsBackInTimeWhereListsAreSlow(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		// A tenth of it is a list every three minutes.
		r := newRig(t, simulator.Options{BootTime: bootTime, RateLimit: 200})
		web := r.setFirewalls(r.addMembers("web", 3), edgeFirewall)
		r.configure(addEdge)
		r.start("0:9:cx23:fsn1:web")
		lists := r.spent(func() {
			for range 10 {
				r.setFirewalls(web)
				r.scan(syncTime)
				r.requireFirewalls(web, edgeFirewall)
			}
		}, routeList)
		require.Less(t, lists, 10)
	})
}

func TestExactSwapsAllFiveFirewallsAndNeverLeavesNone(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for id := range int64(10) {
			r.cloud.AddFirewall(201+id, fmt.Sprint("fw", id))
		}
		web := r.setFirewalls(r.addMembers("web", 3), 201, 202, 203, 204, 205)
		r.configure(`"web": {"firewalls": [206, 207, 208, 209, 210], "firewallSync": "exact"}`)
		r.start("0:9:cx23:fsn1:web")
		for range syncTime / time.Second {
			r.scan(time.Second)
			for _, s := range r.members("web") {
				require.NotEmpty(t, s.Firewalls)
			}
		}
		r.requireFirewalls(web, 206, 207, 208, 209, 210)
		require.Equal(t, 10, r.cloud.Requests(routeApply, routeRemove))
		require.Zero(t, r.metric("drifted_servers", "firewalls"))
	})
}

func TestOldFirewallStaysUntilTheNewOneIsInEffect(t *testing.T) {
	for name, polls := range map[string]bool{"polled": true, "polls refused": false} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			web := r.setFirewalls(r.addMembers("web", 2), dbFirewall)
			if polls {
				r.cloud.SetFirewallTime(2 * time.Minute)
			} else {
				r.cloud.Inject(simulator.Fault{Route: routePoll, Status: 403})
			}
			r.cloud.InjectAction(simulator.ActionFault{Command: "apply_firewall"})
			r.configure(exactlyEdge)
			r.start("0:9:cx23:fsn1:web")
			r.scan(time.Hour)
			require.Zero(t, r.cloud.Requests(routeRemove))
			require.Less(t, r.cloud.Requests(routeApply), 20)
			if polls {
				require.Equal(t, 1, r.logs.count("Could not apply a firewall"))
			}

			r.cloud.ClearFaults()
			r.scan(75 * time.Minute)
			r.requireFirewalls(web, edgeFirewall)
		})
	}
}

func TestOldFirewallStaysIfAnAdditionFailsBetweenTwoLists(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.setFirewalls(r.addMembers("web", 2), dbFirewall)
		r.cloud.SetFirewallTime(50 * time.Second)
		r.cloud.Inject(simulator.Fault{Route: routePoll, Status: 403})
		r.cloud.InjectAction(simulator.ActionFault{Command: "apply_firewall"})
		r.configure(exactlyEdge)
		r.start("0:9:cx23:fsn1:web")
		r.scan(time.Hour)
		require.Zero(t, r.cloud.Requests(routeRemove))
	})
}

func TestAdditionThatIsSeenToSucceedWaitsForNoList(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		web := r.setFirewalls(r.addMembers("web", 2), dbFirewall)
		r.configure(exactlyEdge)
		r.start("0:9:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{Route: routeList, Status: 503})
		r.scan(syncTime)
		r.requireFirewalls(web, edgeFirewall)
	})
}

func TestOldFirewallStaysWhileTheLastLeadersAdditionIsPending(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		web := r.setFirewalls(r.addMembers("web", 2), dbFirewall)
		r.cloud.SetFirewallTime(2 * time.Minute)
		r.cloud.InjectAction(simulator.ActionFault{Command: "apply_firewall"})
		r.configure(exactlyEdge)
		r.start("0:9:cx23:fsn1:web")
		r.scan(scanInterval)
		require.Equal(t, 1, r.cloud.Requests(routeApply))

		r.restart()
		r.scan(10 * time.Minute)
		require.Zero(t, r.cloud.Requests(routeRemove))

		r.cloud.ClearFaults()
		r.scan(30 * time.Minute)
		r.requireFirewalls(web, edgeFirewall)
	})
}

func TestServersThatTheAPIRefusesHoldUpNoOthers(t *testing.T) {
	for _, bad := range []int{1, 10} {
		simulateCase(t, fmt.Sprint(bad, " of 24"), func(t *testing.T, r *rig) {
			web := r.addMembers("web", 24)
			r.configure(addEdge)
			r.start("0:99:cx23:fsn1:web")
			r.cloud.Inject(simulator.Fault{Route: routeList, Status: 503}) // So the provider does not learn why.
			for _, id := range web[:bad] {
				r.cloud.UpdateServer(id, func(s *simulator.Server) { s.IPv4 = false })
			}
			if bad == 1 {
				r.scan(syncTime)
				r.requireFirewalls(web[bad:], edgeFirewall)
			}
			r.scan(time.Hour)
			r.requireFirewalls(web[bad:], edgeFirewall)
			require.Equal(t, 1, r.logs.count("Could not apply a firewall"))
			require.LessOrEqual(t, r.spent(func() { r.scan(time.Hour) }, routeApply), 2*2*bad)
		})
	}
}

func TestRefusedSyncIsToldOnceAndCostsLittle(t *testing.T) {
	isSlow(t)
	for name, fault := range map[string]simulator.Fault{
		"no such route":     {Route: routeApply, Status: 405},
		"read-only token":   {Route: routeApply, Status: 403, Code: "forbidden"},
		"outage":            {Route: routeApply, Status: 502},
		"reads are refused": {Route: routeFirewalls, Status: 403},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			web := r.addMembers("web", 15)
			r.configure(addEdge)
			r.start("0:99:cx23:fsn1:web")
			r.cloud.Inject(fault)
			require.Less(t, r.spent(func() { r.scan(time.Hour) }, routeFirewalls, routeApply), 360)
			require.Equal(t, 1, r.logs.count("Could not"))

			r.cloud.ClearFaults()
			r.scan(10 * time.Minute)
			r.requireFirewalls(web, edgeFirewall)
		})
	}
}

func TestSpendsNextToNothingOnFirewallsThatAreInSync(t *testing.T) {
	for sync, limit := range map[string]float64{"off": 0, "exact": 8} {
		simulateCase(t, sync, func(t *testing.T, r *rig) {
			r.setFirewalls(r.addMembers("web", 3), edgeFirewall)
			r.cloud.ApplyFirewall(clusterFirewall, labels.Set{poolLabel: "web"})
			r.cloud.AddServer(simulator.Server{Name: "web-private", Labels: memberOf("web")})
			r.configure(`"web": {"firewalls": ["edge"], "firewallSync": "` + sync + `"}`)
			r.start("0:9:cx23:fsn1:web")
			spent := r.spent(func() {
				r.scan(time.Minute)
				r.grow("web", 1)
				r.scan(time.Minute)
				require.Zero(t, r.metric("drifted_servers", "firewalls"), "a selector's firewall is no drift")
				r.scan(57 * time.Minute)
			}, routeFirewalls, routeApply, routeRemove)
			requireFigure(t, float64(spent), limit, "firewall requests in an hour")
			require.Equal(t, sync != "off", r.logs.count("without a public address") == 1)
		})
	}
}

func TestNothingIsSyncedWhileAFirewallIsLostAndAllOnceItIsBack(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		web := r.setFirewalls(r.addMembers("web", 2), edgeFirewall)
		r.configure(exactlyEdge)
		r.start("0:9:cx23:fsn1:web")
		r.scan(time.Minute)
		r.cloud.RemoveFirewall(edgeFirewall)
		r.setFirewalls(web, dbFirewall)
		r.scan(time.Hour)
		require.Zero(t, r.cloud.Requests(routeApply, routeRemove))
		require.Equal(t, 1, r.logs.count("Cannot sync"))

		r.cloud.AddFirewall(300, "edge")
		r.scan(5*time.Minute + syncTime)
		r.requireFirewalls(web, 300)
	})
}

// The first request is slow, and the second was decided before it.
func TestFirewallChangeIsDecidedAgainAsItLeaves(t *testing.T) {
	const both = `"web": {"firewalls": ["edge", "db"], "firewallSync": "add"}`
	for name, tc := range map[string]struct {
		meanwhile func(r *rig, file mount, server int64)
		applies   int
	}{
		"nothing changes":  {func(r *rig, _ mount, _ int64) { r.scan(syncTime) }, 2},
		"the lead is lost": {func(*rig, mount, int64) { time.Sleep(syncTime) }, 1},
		"sync is turned off": {func(r *rig, file mount, _ int64) {
			file.swap(clusterConfig(`"web": {}`))
			r.scan(syncTime)
		}, 1},
		"the server is relabelled": {func(r *rig, _ mount, server int64) {
			r.cloud.UpdateServer(server, func(s *simulator.Server) { delete(s.Labels, poolLabel) })
			r.scan(syncTime)
		}, 1},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			server, file, answer := r.addMembers("web", 1)[0], mountConfig(t, r, both), make(chan struct{})
			r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
				resp, err := r.cloud.RoundTrip(req)
				if strings.HasSuffix(req.URL.Path, "apply_to_resources") {
					<-answer
				}
				return resp, err
			})
			r.start("0:9:cx23:fsn1:web")
			r.scan(scanInterval)
			require.Equal(t, 1, r.cloud.Requests(routeApply))

			tc.meanwhile(r, file, server)
			close(answer)
			time.Sleep(time.Minute)
			require.Equal(t, tc.applies, r.cloud.Requests(routeApply))
		})
	}
}

func TestStandbyLeavesFirewallsAlone(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addMembers("web", 1)
		r.configure(exactlyEdge)
		require.NoError(t, r.build("0:9:cx23:fsn1:web"))
		require.Zero(t, r.spent(func() { time.Sleep(time.Hour) }))
	})
}
