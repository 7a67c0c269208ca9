package integration_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

var outages = map[string]simulator.Fault{
	"502":     {Status: 502},
	"dropped": {Drop: true},
	"hanging": {Hang: true},
}

func TestSpendsLittleOnAnOutageWhileServersBoot(t *testing.T) {
	isSlow(t)
	servers := load(20, 100)
	for outage, fault := range outages {
		for name, entry := range map[string]string{
			"no network": `{}`, "subnet": `{"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`,
		} {
			simulateCase(t, name+", "+outage, func(t *testing.T, r *rig) {
				r.logAt(0)
				r.cloud.SetBootTime(140 * time.Second)
				r.configure(`"web": ` + entry)
				r.start("0:100:cx23:fsn1:web")
				r.grow("web", servers)
				require.Len(t, r.members("web"), servers)

				r.cloud.Inject(fault)
				requireFigure(t, float64(r.spent(func() { r.scan(time.Hour) })), 600, "requests in an hour's outage")

				r.cloud.ClearFaults()
				r.scan(10 * time.Minute)
				r.requireHealthy(servers)
			})
		}
	}
}

func TestSpendsLittleOnAnOutageWhileServersAwaitCleanUp(t *testing.T) {
	isSlow(t)
	simulate(t, func(t *testing.T, r *rig) {
		r.logAt(0)
		r.cloud.SetBootTime(time.Minute)
		r.cloud.InjectAction(simulator.ActionFault{Command: "start_server"})
		r.cloud.Inject(simulator.Fault{Route: routeDelete, Status: 503})
		r.start("0:100:cx23:fsn1:web")
		r.order("web", 100)
		r.scan(5 * time.Minute)
		require.Len(t, r.members("web"), 100)

		r.cloud.Inject(simulator.Fault{Status: 503})
		requireFigure(t, float64(r.spent(func() { r.scan(time.Hour) })), 600, "requests in an hour's outage")

		r.cloud.ClearFaults()
		r.scan(20 * time.Minute)
		require.Empty(t, r.cloud.Servers())
	})
}

func TestListsProveThatAnUnclearCreateDidNotLand(t *testing.T) {
	for outage, fault := range outages {
		simulateCase(t, outage, func(t *testing.T, r *rig) {
			r.refuseLookUpsByName()
			r.start("0:9:cx23:fsn1:web")
			fault.Route, fault.Times = routeCreate, 1
			r.cloud.Inject(fault)
			r.order("web", 3)
			r.scan(10 * time.Minute)
			delivered := len(r.running("web"))
			require.Len(t, r.failed("web"), 3-delivered, "each order is delivered or reported")

			require.NoError(t, r.remove("web", r.failed("web")...))
			r.grow("web", 2)
			r.requireHealthy(delivered + 2)
		})
	}
}

func TestOrderThatNeverLandsCanBeUndone(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.refuseLookUpsByName()
		r.start("0:9:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{Route: routeCreate, Status: 502})
		r.order("web", 3)
		r.scan(15 * time.Minute) // The autoscaler gives up.

		require.NoError(t, r.remove("web", r.failed("web")...))
		if left := r.size("web"); left > 0 {
			require.NoError(t, r.group("web").DecreaseTargetSize(-left))
		}
		r.cloud.ClearFaults()
		r.scan(10 * time.Minute)
		r.requireHealthy(0)
	})
}

func TestIncompleteListsProveNothingAboutAnUnclearCreate(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.refuseLookUpsByName()
		r.addMembers("web", 50) // The new server is on the second page.
		r.start("0:99:cx23:fsn1:web")
		r.scan(time.Minute)
		r.cloud.Inject(simulator.Fault{Route: routeCreate, Times: 1, Applied: true, Status: 502})
		r.cloud.Inject(simulator.Fault{Route: routeList, Skip: 1, Status: 503})
		r.order("web", 1)
		r.scan(10 * time.Minute)
		require.Empty(t, r.failed("web"))

		r.cloud.ClearFaults()
		r.scan(5 * time.Minute)
		r.requireHealthy(51)
	})
}

func TestFailedOrderCanBeDeletedAfterItsCreateLandsLate(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start("0:3:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{Route: routeCreate, Status: 504})
		r.order("web", 1)
		r.scan(2 * time.Minute)
		id := r.failed("web")[0].ID
		r.cloud.AddServer(simulator.Server{Name: id[strings.LastIndex(id, "web-"):], Labels: memberOf("web")})
		r.scan(2 * time.Minute)
		require.NoError(t, r.remove("web", r.failed("web")...))
		require.Empty(t, r.failed("web"))
		r.requireHealthy(1)
	})
}
