package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestTakeoverBuysNothingBeforeACompleteList(t *testing.T) {
	for name, tc := range map[string]struct {
		// led is how long the replica was the leader before, and idle how long it has not been.
		led, idle time.Duration
		fault     *simulator.Fault
	}{
		"within the minimum gap after its first list": {idle: leaseDuration},
		"it led a moment ago":                         {led: 90 * time.Second, idle: 45 * time.Second},
		"the list fails": {
			idle: 2 * time.Minute, fault: &simulator.Fault{Route: routeList, Status: 503},
		},
		"the last page fails": {
			idle: 2 * time.Minute, fault: &simulator.Fault{Route: routeList, Status: 503, Skip: 1},
		},
	} {
		for limit, capAt := range caps {
			simulateCase(t, name+", "+limit, func(t *testing.T, r *rig) {
				if limit == "max" {
					isSlow(t)
				}
				r.addMembers("web", 55) // Lists of two pages are further apart than a lease.
				require.NoError(t, r.build(capAt(r, 85)))
				r.scan(tc.led)
				time.Sleep(tc.idle)
				for i := range 30 { // The other leader's last order.
					r.cloud.AddServer(simulator.Server{
						Name: fmt.Sprint("web-new", i), Labels: memberOf("web"), IPv4: true,
					})
				}
				if tc.fault != nil {
					r.cloud.Inject(*tc.fault)
				}

				r.takeOver(85)
				r.scan(3 * time.Minute)
				r.cloud.ClearFaults()
				r.scanUntilQuiet()
				require.Zero(t, r.cloud.Requests(routeCreate), "servers bought for a full pool")
				require.Len(t, r.running("web"), 85)
			})
		}
	}
}

const (
	hundredInTheFile = `"web": {"serverType": "cx23", "location": "fsn1", "max": 100}`
	ceilingForFive   = `"maxMonthlyCost": 31`
)

func TestTakeoverBuysNothingByAConfigThatHasChangedSince(t *testing.T) {
	for name, changed := range map[string]string{
		"max":     clusterConfig(filePool("web", "cx23", 5)),
		"ceiling": clusterConfig(hundredInTheFile, ceilingForFive),
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			file := mountConfig(t, r, hundredInTheFile)
			require.NoError(t, r.build())
			file.swap(changed)
			r.addMembers("web", 4)
			time.Sleep(time.Hour)

			r.cloud.Inject(simulator.Fault{Route: "GET /server_types", Status: 502, Times: 4})
			r.takeOver(60)
			r.scan(5 * time.Minute)
			require.Len(t, r.members("web"), 5)
		})
	}
}

func TestTakeoverGoesOnBesideAConfigThatTheAPIRefusesToCheck(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, hundredInTheFile)
		require.NoError(t, r.build())
		file.swap(clusterConfig(
			hundredInTheFile + `, "db": {"serverType": "cx23", "location": "fsn1", "max": 1, "firewalls": ["db"]}`))
		r.cloud.Inject(simulator.Fault{Route: routeFirewalls, Status: 403})
		time.Sleep(time.Hour)
		r.takeOver(2)
		r.scan(time.Minute)
		r.requireHealthy(2)
	})
}

func TestTakeoverCountsAPoolAddedMeanwhileTowardTheCeiling(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, hundredInTheFile)
		file.swap(clusterConfig(hundredInTheFile, ceilingForFive))
		require.NoError(t, r.build())
		file.swap(clusterConfig(hundredInTheFile+","+filePool("batch", "cx23", 9), ceilingForFive))
		r.addMembers("batch", 4)
		time.Sleep(time.Hour)

		r.cloud.Inject(simulator.Fault{Route: routeList, Status: 503, Skip: 1, Times: 8})
		r.takeOver(5)
		r.scan(5 * time.Minute)
		require.Len(t, r.members("web"), 1)
	})
}

func TestTakeoverLeavesAloneAServerThatJoinedMeanwhileAndIsOff(t *testing.T) {
	// Each returns the replica that leads meanwhile, and one that has not seen the server run.
	for name, begin := range map[string]func(*rig) (leader, sleeper *rig){
		"it was given up": func(r *rig) (*rig, *rig) {
			r.leaveSlowServer()
			return r.standby(), r
		},
		"it was booting": func(r *rig) (*rig, *rig) {
			r.start("0:3:cx23:fsn1:web")
			r.order("web", 1)
			time.Sleep(time.Second)
			return r, r.standby()
		},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			leader, sleeper := begin(r)
			time.Sleep(leaseDuration)
			leader.flags.ScaleDownEnabled = false
			leader.run(time.Hour)
			id := r.members("web")[0].ID
			r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Status = simulator.Off })

			time.Sleep(leaseDuration)
			sleeper.NodeGroups() // The autoscaler starts up before its first loop.
			sleeper.scan(scanInterval)
			time.Sleep(3 * time.Second)
			sleeper.NodeGroupForNode(nodeOf(id))
			sleeper.scan(5 * time.Minute)
			require.Zero(t, r.cloud.Requests(routePowerOn))
			require.Empty(t, r.cloud.Deleted())
		})
	}
}

func TestLoopsThatFailCountAsShowingNoNodes(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.leaveSlowServer()
		time.Sleep(time.Hour)
		id := r.members("web")[0].ID
		r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Status = simulator.Off })

		r.cloud.Inject(simulator.Fault{Route: routeList, Status: 502})
		r.NodeGroups()
		r.scan(40 * time.Second)
		require.Error(t, r.Refresh())
		r.cloud.ClearFaults()
		for range 30 {
			time.Sleep(scanInterval)
			if r.Refresh() == nil {
				r.NodeGroupForNode(nodeOf(id))
			}
		}
		require.Empty(t, r.cloud.Deleted())
	})
}

func TestOrderThatWaitedForATakeoversListIsDelivered(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addMembers("web", 55)
		require.NoError(t, r.build("0:85:cx23:fsn1:web"))
		time.Sleep(leaseDuration)
		r.cloud.Inject(simulator.Fault{Route: routeList, Status: 503})
		r.takeOver(85)
		r.scan(2 * time.Minute)
		require.Zero(t, r.cloud.Requests(routeCreate))

		r.cloud.ClearFaults()
		r.scan(5 * time.Minute)
		r.requireHealthy(85)
	})
}

func TestNewLeadersFirstOrderCountsWhatItsListThenFinds(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		require.NoError(t, r.build("0:100:cx23:fsn1:web"))
		time.Sleep(time.Hour)
		for _, id := range r.addMembers("web", 30) { // The old leader's last order.
			r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Created = time.Now() })
		}
		r.takeOver(30)
		r.scan(5 * time.Minute)
		require.Len(t, r.members("web"), 30)
	})
}

func TestSlowLoopsDoNotSpendTheBudgetOnLists(t *testing.T) {
	isSlow(t)
	simulate(t, func(t *testing.T, r *rig) {
		r.logAt(0)
		r.addMembers("web", 500)
		r.start("0:1000:cx23:fsn1:web")
		lists := r.spent(func() {
			for range 90 { // Every third loop thinks for ten seconds, for an hour.
				r.scan(2 * scanInterval)
				time.Sleep(2 * scanInterval)
				require.NoError(t, r.Refresh())
			}
		}, routeList)
		require.LessOrEqual(t, lists, 360)
	})
}
