package integration_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestCleanUpIsTriedUntilItWorks(t *testing.T) {
	for _, command := range []string{"attach_to_network", "start_server"} {
		for _, subnet := range []string{"", "10.0.1.0/24"} {
			simulateCase(t, command+" subnet="+subnet, func(t *testing.T, r *rig) {
				r.env["HCLOUD_NETWORK"], r.env["HCLOUD_PUBLIC_IPV4"], r.env["HCLOUD_PUBLIC_IPV6"] = "k8s",
					"false", "false"
				r.configure(`"web": {"subnetIPRange": "` + subnet + `"}`)
				r.start("0:3:cx23:fsn1:web")
				r.cloud.InjectAction(simulator.ActionFault{Command: command, Times: 1})
				r.cloud.Inject(simulator.Fault{Route: routeDelete})
				r.grow("web", 3)
				r.takeFailures("web", 1, "api_error")
				require.Contains(t, r.logs.String(), "Could not clean up a server")

				r.order("web", 1)
				r.scan(20 * time.Minute)
				require.Len(t, r.cloud.Servers(), 3, "the broken server keeps its place under max")

				r.cloud.ClearFaults()
				r.scan(3 * time.Minute)
				r.requireHealthy(3)
			})
		}
	}
}

func TestServerThatRunsWithoutItsNetworkIsAttachedNotDeleted(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.env["HCLOUD_NETWORK"] = "k8s"
		r.start("0:3:cx23:fsn1:web")
		r.cloud.InjectAction(simulator.ActionFault{Command: "attach_to_network", Times: 2})
		r.order("web", 1)
		r.scan(5 * time.Minute)
		r.requireHealthy(1)
	})
}

func TestServerThatRunsLateAndWithoutItsNetworkIsAttached(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.env["HCLOUD_NETWORK"] = "k8s"
		r.start("0:3:cx23:fsn1:web")
		r.cloud.SetBootTime(20 * time.Minute)
		r.cloud.InjectAction(simulator.ActionFault{Command: "attach_to_network", Times: 1})
		r.order("web", 1)
		r.scan(25 * time.Minute)
		r.takeFailures("web", 1, "timeout")
		r.requireHealthy(1)
	})
}

func TestBootBeyondTheTimeoutIsReportedAndCleanedUpUnlessItRuns(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		r.cloud.SetBootTime(20 * time.Minute)
		r.order("web", 1)
		r.scan(14 * time.Minute)
		require.Empty(t, r.failed("web"))
		startsByItself := strings.Contains(t.Name(), "network")
		r.scan(10 * time.Minute)
		require.Contains(t, r.takeFailures("web", 1, "timeout").ErrorMessage, "HCLOUD_SERVER_CREATION_TIMEOUT")
		if startsByItself { // It was locked for as long as it had not run.
			r.requireHealthy(1)
		} else {
			require.Empty(t, r.cloud.Servers())
		}
	})
}

func TestServerThatJoinsBeforeItsCleanUpWorksIsKept(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.SetBootTime(16 * time.Minute)
		r.start("0:3:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{Route: routeDelete})
		r.order("web", 1)
		r.scan(18 * time.Minute)
		r.takeFailures("web", 1, "timeout")

		require.NotNil(t, r.NodeGroupForNode(nodeOf(r.members("web")[0].ID)))
		r.cloud.ClearFaults()
		r.scan(time.Hour)
		r.requireHealthy(1)
	})
}

func TestServerDeletedByOthersWhileBootingIsReported(t *testing.T) {
	withAndWithoutSubnet(t, func(_ *testing.T, r *rig) {
		r.cloud.SetBootTime(140 * time.Second)
		r.order("web", 2)
		r.scan(scanInterval)
		r.cloud.RemoveServer(r.members("web")[0].ID)
		r.scan(5 * time.Minute)
		r.takeFailures("web", 1, "api_error")
		r.requireHealthy(1)
	})
}

func TestServerThatVanishesBetweenStepsIsNoConfigurationError(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.configure(`"web": {"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`)
		r.start("0:3:cx23:fsn1:web")
		r.order("web", 1)
		r.scan(14 * time.Second) // It is created, and not yet attached.
		r.cloud.RemoveServer(r.members("web")[0].ID)
		r.scan(scanInterval)
		r.takeFailures("web", 1, "api_error")
	})
}

func TestDeleteThatRacesACreateWins(t *testing.T) {
	for after := time.Second; after < 30*time.Second; after += 2 * time.Second {
		t.Run(after.String(), func(t *testing.T) {
			withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
				r.order("web", 1)
				time.Sleep(after)
				id := r.members("web")[0].ID
				require.NoError(t, r.group("web").DeleteNodes(r.ctx, madeUpNodes(id)[:1]))
				require.Zero(t, r.size("web"))
				r.scan(3 * time.Minute)
				require.Empty(t, r.cloud.Servers())
				require.Empty(t, r.group("web").Nodes())
			})
		})
	}
}

func TestServerThatJoinsAfterItsDeletionFailedIsKept(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.InjectAction(simulator.ActionFault{Command: "start_server", Times: 1})
		r.cloud.InjectAction(simulator.ActionFault{Command: "delete_server", Times: 1})
		r.start("0:5:cx23:fsn1:web")
		r.grow("web", 1)
		r.takeFailures("web", 1, "api_error")
		require.Zero(t, r.size("web"))

		id := r.members("web")[0].ID
		r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Status, s.Ran = simulator.Running, true })
		r.NodeGroupForNode(nodeOf(id))
		r.scan(10 * time.Minute)
		r.requireHealthy(1)
	})
}

func TestRunningServerThatCannotBeAttachedIsReportedOnceAndKept(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.env["HCLOUD_NETWORK"] = "k8s"
		r.start("0:5:cx23:fsn1:web")
		r.cloud.InjectAction(simulator.ActionFault{Command: "attach_to_network", Code: "ip_not_available"})
		r.order("web", 1)
		r.scan(time.Hour)
		require.InDelta(t, 1, r.metric("failures_total", "network_full"), 0)
		require.Empty(t, r.cloud.Deleted())
	})
}
