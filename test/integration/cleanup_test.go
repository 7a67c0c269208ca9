package integration_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// leaveBrokenServer orders a server that fails to start, and whose clean-up fails until the faults are cleared.
func (r *rig) leaveBrokenServer() (id int64) {
	r.t.Helper()
	r.cloud.InjectAction(simulator.ActionFault{Command: "start_server", Times: 1})
	r.cloud.Inject(simulator.Fault{Route: routeDelete, Status: 503})
	r.order("web", 1)
	r.scan(3 * time.Minute)
	r.takeFailures("web", 1, "api_error")
	require.Len(r.t, r.members("web"), 1)
	return r.members("web")[0].ID
}

// leaveSlowServer starts the provider and orders a server that it gives up, about three minutes before it runs.
func (r *rig) leaveSlowServer() {
	r.t.Helper()
	r.env["HCLOUD_SERVER_CREATION_TIMEOUT"] = "1"
	r.cloud.SetBootTime(6 * time.Minute)
	r.start("0:3:cx23:fsn1:web")
	r.order("web", 1)
	r.scan(3 * time.Minute)
	r.takeFailures("web", 1, "timeout")
}

func TestServerThatBootsAfterItWasGivenUpIsKeptAndCounted(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.leaveSlowServer()
		r.scan(time.Hour) // No Node tells of it.
		r.requireHealthy(1)
	})
}

func TestServerThatJoinedUnderAnotherReplicaIsKept(t *testing.T) {
	simulate(t, func(_ *testing.T, old *rig) {
		old.leaveSlowServer()
		next := old.standby()
		time.Sleep(leaseDuration)
		next.run(10 * time.Minute)
		next.requireHealthy(1)

		time.Sleep(leaseDuration)
		old.scan(10 * time.Minute)
		old.requireHealthy(1)
	})
}

func TestBrokenServerThatSomeoneStartsIsKept(t *testing.T) {
	run := func(s *simulator.Server) { s.Status, s.Ran = simulator.Running, true }
	simulateCase(t, "it runs", func(_ *testing.T, r *rig) {
		r.start("0:3:cx23:fsn1:web")
		r.cloud.UpdateServer(r.leaveBrokenServer(), run)
		r.scan(time.Second)
		r.cloud.ClearFaults()
		r.scan(time.Hour)
		r.requireHealthy(1)
	})
	simulateCase(t, "it ran, and is off again", func(t *testing.T, r *rig) {
		r.start("0:3:cx23:fsn1:web")
		id := r.leaveBrokenServer()
		r.cloud.UpdateServer(id, run)
		r.scan(20 * time.Minute)
		r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Status = simulator.Off })
		r.cloud.ClearFaults()
		r.scan(time.Hour)
		require.Empty(t, r.cloud.Deleted())
		require.Equal(t, 1, r.size("web"))
	})
}

func TestCleanUpSparesAServerThatWasTakenOutOfThePool(t *testing.T) {
	for name, relabel := range map[string]func(labels map[string]string){
		"no labels":       func(labels map[string]string) { clear(labels) },
		"another pool":    func(labels map[string]string) { labels[poolLabel] = "debug" },
		"another cluster": func(labels map[string]string) { labels[clusterLabel] = "staging" },
	} {
		// The change falls at different points between two lists.
		for _, after := range []time.Duration{0, 20 * time.Second, 40 * time.Second} {
			simulateCase(t, fmt.Sprint(name, " after ", after), func(t *testing.T, r *rig) {
				r.env["HCLOUD_CLUSTER_NAME"] = "prod"
				r.start("0:1:cx23:fsn1:web")
				id := r.leaveBrokenServer()
				r.scan(after)
				r.cloud.UpdateServer(id, func(s *simulator.Server) { relabel(s.Labels) })
				r.scan(time.Second)
				r.cloud.ClearFaults()
				r.scan(time.Hour)
				require.Empty(t, r.cloud.Deleted())
				require.Empty(t, r.group("web").Nodes())

				r.grow("web", 1)
				require.Len(t, r.running("web"), 1, "its place under max is free")
			})
		}
	}
}

func TestCleanUpWaitsWhileItCannotSeeTheServer(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start("0:3:cx23:fsn1:web")
		id := r.leaveBrokenServer()
		r.cloud.Inject(simulator.Fault{Route: routeList, Status: 503})
		r.cloud.Inject(simulator.Fault{Route: routeGet, Status: 503})
		r.scan(time.Second)
		r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Status, s.Ran = simulator.Running, true })

		r.cloud.ClearFaults() // Only deletions work again.
		r.cloud.Inject(simulator.Fault{Route: routeList, Status: 503})
		r.cloud.Inject(simulator.Fault{Route: routeGet, Status: 503})
		r.scan(30 * time.Minute)
		require.Empty(t, r.cloud.Deleted())
	})
}

func TestSlowServerThatNeverRunsIsCleanedUpInTheEnd(t *testing.T) {
	for name, pause := range map[string]time.Duration{
		"at once": 0, "after a pause in the autoscaler's calls": time.Hour,
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.cloud.InjectAction(simulator.ActionFault{Command: "start_server"})
			r.leaveSlowServer()
			time.Sleep(pause)
			r.scan(20 * time.Minute)
			require.Empty(t, r.cloud.Servers())
			r.requireHealthy(0)
		})
	}
}

func TestSpendsTooLittleOnStuckCleanUpsToStarveAnything(t *testing.T) {
	isSlow(t)
	for name, stick := range map[string]func(*rig){
		"locked in initializing": func(r *rig) {
			r.cloud.SetBootTime(24 * time.Hour)
			r.order("stuck", 100)
			r.scan(20 * time.Minute)
		},
		"protected": func(r *rig) {
			r.cloud.InjectAction(simulator.ActionFault{Command: "start_server", Times: 100})
			r.cloud.SetBootTime(2 * time.Minute)
			r.order("stuck", 100)
			r.scan(time.Minute)
			for _, s := range r.members("stuck") {
				r.cloud.UpdateServer(s.ID, func(s *simulator.Server) { s.Protected = true })
			}
			r.scan(19 * time.Minute)
		},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.logAt(0)
			drained := r.addMembers("web", 20)
			r.configure(`"web": {}, "stuck": {}`)
			r.start("0:30:cx23:fsn1:web", "0:100:cx23:fsn1:stuck")
			r.shareBudget(sixtyPercentOfTheRefill)
			stick(r)
			require.NoError(t, r.remove("stuck", r.failed("stuck")...))
			r.cloud.SetBootTime(bootTime)
			r.scan(load(30*time.Minute, 3*time.Hour))
			require.Len(t, r.members("stuck"), 100)

			type outcome struct {
				listIsRecent     bool
				created, deleted int
			}
			got := outcome{listIsRecent: r.metric("server_list_age_seconds") < (5 * time.Minute).Seconds()}
			got.deleted = len(drained) - len(r.scaleDown(drained...))
			r.order("web", 3)
			r.scan(3 * time.Minute)
			got.created = len(r.running("web")) - (len(drained) - got.deleted)
			require.Equal(t, outcome{listIsRecent: true, created: 3, deleted: 20}, got)
		})
	}
}

func TestListThatNeverEndsShowsAsStale(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		var hang atomic.Bool
		released, release := context.WithCancel(context.Background())
		defer release()
		r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			if hang.Load() {
				<-released.Done() // Like a list that never gets its turn, it does not fail either.
			}
			return r.cloud.RoundTrip(req)
		})
		r.start("0:3:cx23:fsn1:web")
		r.scan(time.Minute)
		hang.Store(true)
		r.scan(time.Hour)
		require.InDelta(t, 1, r.metric("server_list_stale"), 0)
	})
}
