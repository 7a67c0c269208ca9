package integration_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestPassingFaultsLoseNothing(t *testing.T) {
	locked := func(route string) simulator.Fault {
		return simulator.Fault{Route: route, Times: 4, Status: 423, Code: "locked"}
	}
	for name, faults := range map[string][]simulator.Fault{
		"create lands but gets 502":   {{Route: routeCreate, Times: 3, Applied: true, Status: 502}},
		"create lands but is dropped": {{Route: routeCreate, Times: 3, Applied: true, Drop: true}},
		"create lands but hangs":      {{Route: routeCreate, Times: 2, Applied: true, Hang: true}},
		"create lands but gets HTML": {
			{Route: routeCreate, Times: 2, Applied: true, Status: 200, Message: "<html>"},
		},
		"create is repeated by a proxy": {
			{Route: routeCreate, Times: 2, Applied: true, Status: 409, Code: "uniqueness_error"},
		},
		"create is lost": {{Route: routeCreate, Times: 3, Status: 504, Code: "timeout"}},
		"create lands and look-ups fail": {
			{Route: routeCreate, Times: 1, Applied: true, Status: 502}, {Route: routeList, Times: 9},
		},
		"steps land but get 502": {{
			Route: routeAttach, Times: 3, Applied: true, Status: 502,
		}, {Route: routePowerOn, Times: 3, Applied: true, Drop: true}},
		"a burst of 429s":                 {{Skip: 3, Times: 25, Status: 429, Code: "rate_limit_exceeded"}},
		"locked":                          {locked(routeCreate), locked(routeAttach), locked(routePowerOn)},
		"maintenance":                     {{Route: routeCreate, Times: 3, Status: 403, Code: "maintenance"}},
		"polls always fail":               {{Route: routePoll}},
		"polls always hang":               {{Route: routePoll, Hang: true}},
		"polls are forbidden":             {{Route: routePoll, Status: 403}},
		"lists always fail":               {{Route: routeList}},
		"a subnet is wrongly called full": {{Route: routeAttach, Times: 2, Status: 422, Code: "no_subnet_available"}},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutSubnet(t, func(_ *testing.T, r *rig) {
				for _, fault := range faults {
					r.cloud.Inject(fault)
				}
				r.order("web", 5)
				r.scan(14 * time.Minute)
				r.requireHealthy(5)
			})
		})
	}
}

func TestOutageLongerThanTheTimeoutFailsNoHealthyServer(t *testing.T) {
	for name, fault := range map[string]simulator.Fault{
		"500": {}, "hang": {Hang: true}, "401": {Status: 401, Code: "unauthorized"},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
				r.order("web", 3)
				time.Sleep(time.Second)
				r.cloud.Inject(fault)
				r.scan(4 * time.Minute)
				require.NoError(t, r.Refresh(), "the last good list still serves")
				r.scan(30 * time.Minute)
				require.ErrorContains(t, r.Refresh(), "the last good list of servers is 34m")
				require.InDelta(t, 1, r.metric("server_list_stale"), 0)
				require.Empty(t, r.failed("web"))

				r.cloud.ClearFaults()
				r.scan(5 * time.Minute)
				require.NoError(t, r.Refresh())
				r.requireHealthy(3)
			})
		})
	}
}

func TestReadsAndOrdersAnswerWhileTheAPIHangs(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		id := r.addMembers("web", 1)[0]
		stuck := make(chan struct{})
		hang := false
		r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			if hang {
				<-stuck // Deaf even to its context, so a call that waited for it would deadlock.
			}
			return r.cloud.RoundTrip(req)
		})
		require.NoError(t, r.build("0:30:cx23:fsn1:web"))
		hang = true
		defer close(stuck)

		r.order("web", 20)
		r.scan(10 * time.Minute)
		require.NoError(t, r.Refresh())
		require.Equal(t, 21, r.size("web"))
		require.Len(t, r.running("web"), 1)
		require.NotNil(t, r.NodeGroupForNode(nodeOf(id)))
		require.NotNil(t, r.group("web").TemplateNodeInfo().Node)
	})
}

func TestSoldOutOrderCostsOneCreate(t *testing.T) {
	for name, spoil := range map[string]func(*simulator.Cloud){
		"resource_unavailable": func(c *simulator.Cloud) { c.SetStock("cx23", "fsn1", 0) },
		"on the action": func(c *simulator.Cloud) {
			c.SetStock("cx23", "fsn1", 0)
			c.SetLateStockOut(true)
		},
		"placement_error": func(c *simulator.Cloud) {
			c.Inject(simulator.Fault{Route: routeCreate, Status: 422, Code: "placement_error"})
		},
		"invalid_input": func(c *simulator.Cloud) {
			c.Inject(simulator.Fault{
				Route: routeCreate, Status: 422, Code: "invalid_input", Message: "unsupported location for server type",
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
				spoil(r.cloud)
				r.grow("web", 20)
				require.Equal(t, 1, r.cloud.Requests(routeCreate))
				require.Same(t, r.group("web"), r.NodeGroupForNode(node(r.failed("web")[0].ID, r.failed("web")[0].ID)))
				info := r.takeFailures("web", 20, "out_of_stock")
				require.Equal(t, hetzner.OutOfResourcesErrorClass, info.ErrorClass)
				require.Contains(t, info.ErrorMessage, "cx23 in fsn1")
				r.requireHealthy(0)
			})
		})
	}
}

func TestEvenASmallOrderProbesAfterAStockOutOnTheAction(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		r.cloud.SetLateStockOut(true)
		r.cloud.SellOut("cx23", "fsn1")
		r.grow("web", 2)
		r.takeFailures("web", 2, "out_of_stock")

		require.Equal(t, 1, r.spent(func() { r.grow("web", 9) }, routeCreate))
		r.takeFailures("web", 9, "out_of_stock")

		r.cloud.SetStock("cx23", "fsn1", simulator.Unlimited)
		r.grow("web", 9)
		r.requireHealthy(9)
	})
}

func TestShortfallIsReportedWithItsCause(t *testing.T) {
	failAction := func(f simulator.ActionFault) func(*rig) { return func(r *rig) { r.cloud.InjectAction(f) } }
	for name, tc := range map[string]struct {
		spoil      func(*rig)
		got        int
		code, says string
	}{
		"stock runs out halfway": {func(r *rig) {
			r.cloud.SetStock("cx23", "fsn1", 12)
		}, 12, "out_of_stock", "error during placement"},
		"stock runs out on the action": {func(r *rig) {
			r.cloud.SetStock("cx23", "fsn1", 12)
			r.cloud.SetLateStockOut(true)
		}, 12, "out_of_stock", "create_server failed"},
		"quota is hit halfway": {func(r *rig) { r.cloud.SetQuota(10) }, 10, "quota_exceeded", "project_limit"},
		"network is full": {func(r *rig) {
			for i := range 93 {
				r.cloud.AddServer(simulator.Server{Name: fmt.Sprint("other-", i), Network: simulator.NetworkK8s})
			}
		}, 7, "network_full", "100 servers"},
		"create fails and the server stays": {
			failAction(simulator.ActionFault{Command: "create_server", Times: 3}),
			17, "api_error", "create_server failed",
		},
		"create fails and leaves its start dangling": {
			failAction(simulator.ActionFault{
				Command: "create_server", Skip: 1, Times: 3, Code: "resource_unavailable", Vanish: true, Dangle: true,
			}),
			17, "out_of_stock", "create_server failed",
		},
		"start fails": {
			failAction(simulator.ActionFault{Command: "start_server", Times: 2}),
			18, "api_error", "start_server failed",
		},
		"API stays down": {func(r *rig) {
			r.cloud.Inject(simulator.Fault{Route: routeCreate, Status: 503})
		}, 0, "api_error", "503"},
		"token is readonly": {func(r *rig) {
			r.cloud.SetTokens(map[string]simulator.Access{token: simulator.ReadOnly})
		}, 0, "access_denied", "read and write"},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
				tc.spoil(r)
				r.order("web", 20)
				r.scan(5 * time.Minute)
				require.Contains(t, r.takeFailures("web", 20-tc.got, tc.code).ErrorMessage, tc.says)
				r.requireHealthy(tc.got)
			})
		})
	}
}

func TestFullPlacementGroupIsReported(t *testing.T) {
	for _, subnet := range []string{"", "10.0.1.0/24"} {
		simulateCase(t, "subnet="+subnet, func(t *testing.T, r *rig) {
			for i := range 8 {
				r.cloud.AddServer(simulator.Server{
					Name: fmt.Sprint("other-", i), PlacementGroup: simulator.PlacementGroupSpread,
				})
			}
			r.env["HCLOUD_NETWORK"] = "k8s"
			r.configure(`"web": {"placementGroup": "spread", "subnetIPRange": "` + subnet + `"}`)
			r.start("0:10:cx23:fsn1:web")
			r.grow("web", 5)
			require.Contains(t, r.takeFailures("web", 3, "placement_group_full").ErrorMessage, "placement group 401")
			r.requireHealthy(2)
		})
	}
}

func TestTokenThatStopsWorkingAndComesBackLosesNothing(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		r.order("web", 3)
		r.scan(14 * time.Second)
		r.cloud.SetTokens(map[string]simulator.Access{})
		r.grow("web", 2)
		r.takeFailures("web", 2, "access_denied")
		r.scan(10 * time.Minute)
		require.ErrorContains(t, r.Refresh(), "check that the API token is valid")

		r.cloud.SetTokens(nil)
		r.scan(3 * time.Minute)
		r.grow("web", 2)
		r.requireHealthy(5)
	})
}

func TestProtectedServerStaysAndTheOthersGo(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		r.grow("web", 3)
		protected := r.members("web")[1]
		r.cloud.UpdateServer(protected.ID, func(s *simulator.Server) { s.Protected = true })
		r.cloud.Inject(simulator.Fault{Route: routeDelete, Times: 1, Applied: true, Status: 502})

		require.ErrorContains(t, r.remove("web", r.running("web")...),
			protected.Name+" ("+fmt.Sprint(protected.ID)+"): server is protected")
		r.scan(time.Minute)
		require.Len(t, r.cloud.Servers(), 1)
		require.Equal(t, 1, r.size("web"))
		require.InDelta(t, 1, r.metric("delete_failures_total"), 0)
	})
}
