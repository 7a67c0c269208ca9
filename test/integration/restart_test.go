package integration_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestKillBetweenAnyTwoStepsLeavesNothingHalfMade(t *testing.T) {
	const longestRun = 18 // requests, for two servers in a subnet
	for killAt := range int32(longestRun) {
		for _, downtime := range []time.Duration{0, 5 * time.Minute} {
			t.Run(fmt.Sprint("request ", killAt, " down ", downtime), func(t *testing.T) {
				if downtime > 0 {
					isSlow(t)
				}
				withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
					var left atomic.Int32
					left.Store(1000)
					r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
						if left.Add(-1) >= 0 {
							return r.cloud.RoundTrip(req)
						}
						<-req.Context().Done()
						return nil, req.Context().Err()
					})
					r.restart()
					left.Store(killAt)
					r.order("web", 2)
					for deadline := time.Now().Add(time.Minute); left.Load() >= 0 && time.Now().Before(deadline); {
						time.Sleep(latency)
					}
					r.stop()
					made := len(r.cloud.Servers())

					time.Sleep(downtime)
					r.transport = r.cloud
					r.restart()
					require.Equal(t, made, r.size("web"))
					r.scan(2 * time.Minute)
					r.requireHealthy(made)
				})
			})
		}
	}
}

func TestServerThatSomeoneSwitchedOffStaysOff(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		r.grow("web", 1)
		r.cloud.UpdateServer(r.members("web")[0].ID, func(s *simulator.Server) { s.Status = simulator.Off })
		r.scan(20 * time.Minute)
		r.restart()
		r.scan(20 * time.Minute)
		require.Equal(t, simulator.Off, r.members("web")[0].Status)
		require.Equal(t, 1, r.size("web"))
	})
}

func TestUnfinishedServerThatHasJoinedIsNeverCleanedUp(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		id := r.cloud.AddServer(simulator.Server{
			Name: "web-1", Status: simulator.Off, Created: time.Now(), IPv4: true, Labels: memberOf("web"),
		})
		r.cloud.InjectAction(simulator.ActionFault{Command: "start_server"})
		r.start("0:3:cx23:fsn1:web")
		r.NodeGroupForNode(nodeOf(id))
		r.scan(time.Hour)
		require.Empty(t, r.cloud.Deleted())
		require.Empty(t, r.failed("web"))
	})
}

func TestStandbyChangesNothingAndSpendsNothing(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.AddServer(simulator.Server{
			Name: "web-1", Status: simulator.Off, Created: time.Now(), IPv4: true, Labels: memberOf("web"),
		})
		require.NoError(t, r.build("0:3:cx23:fsn1:web"))
		require.Zero(t, r.spent(func() {
			time.Sleep(3 * time.Hour)
			require.Zero(t, r.metric("server_list_stale"))
		}))
	})
}

func TestReplicaThatLosesTheLeadInAnOutageStopsAlarming(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start("0:3:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{})
		r.scan(10 * time.Minute)
		require.InDelta(t, 1, r.metric("server_list_stale"), 0)
		time.Sleep(11 * time.Minute)
		require.Zero(t, r.metric("server_list_stale"))
		require.Zero(t, r.spent(func() { time.Sleep(3 * time.Hour) }))
	})
}

func TestStandbyThatTakesOverDoesNotPassMaxOnItsOldList(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		require.NoError(t, r.build("0:3:cx23:fsn1:web"))
		time.Sleep(time.Hour)
		r.addMembers("web", 2) // The old leader's work.

		require.NoError(t, r.Refresh())
		r.grow("web", 3)
		r.takeFailures("web", 2, "max_size")
		r.requireHealthy(3)
	})
}

func TestStandbyThatTakesOverGoesByTodaysCostAndFiles(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, `"web": {"cloudInit": "old"}`)
		require.NoError(t, r.build("0:20:cx23:fsn1:web"))
		file.swap(clusterConfig(`"web": {"cloudInit": "new"}`, `"maxMonthlyCost": 30`)) // Five servers.
		r.addMembers("web", 4)
		time.Sleep(24 * time.Hour)

		require.NoError(t, r.Refresh())
		r.grow("web", 3)
		r.takeFailures("web", 2, "cost_limit")
		r.requireHealthy(5)
		require.Equal(t, "new", r.members("web")[4].UserData)
	})
}

func TestAutoscalerThatScansRarelyIsServedAllTheSame(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.AddServer(simulator.Server{
			Name: "web-1", Status: simulator.Off, Created: time.Now(), IPv4: true, Labels: memberOf("web"),
		})
		require.NoError(t, r.build("0:5:cx23:fsn1:web"))
		for range 3 {
			time.Sleep(6 * time.Minute)
			require.NoError(t, r.Refresh())
			r.order("web", 1)
		}
		time.Sleep(time.Minute)
		r.requireHealthy(4)
	})
}
