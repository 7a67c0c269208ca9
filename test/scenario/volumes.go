package scenario

import (
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

var database = kube.Workload{Name: "database", Replicas: 1, CPU: 100, Memory: 100, LocalVolume: true}

// Nothing goes that holds data, or of which that is not known.
var volumes = []Scenario{
	{Name: "a dead node with a local volume is not repaired", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, replace: {when: [unhealthy]}"))
		w.fill(service(9))
		holder := w.deployDatabase()
		w.powerOff(holder)
		w.Run(time.Hour)
		require.Equal(w, 3, w.bought())
		require.Empty(w, w.Cloud.Deleted())
		w.requireAttention("default/database")

		w.powerOn(holder)
		w.untilRunning("database", 1, 5*time.Minute)
	}},

	{Name: "a dead node with a local volume is not scaled down", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 5"))
		w.fill(service(6))
		holder := w.deployDatabase()
		w.powerOff(holder)
		w.Run(time.Hour)
		require.Equal(w, 1, w.count(sameAs(holder)))
	}},

	{Name: "an idle node with a local volume stays until the claim is deleted", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 3"))
		w.fill(service(6))
		holder := w.deployDatabase()
		w.Scale("service", 0)
		w.Scale("database", 0)
		w.Run(20 * time.Minute)
		w.RestartProvider()
		w.Run(20 * time.Minute)
		w.untilServers(1, sameAs(holder), 0)
		require.Contains(w, w.statusText(), "default/database")

		w.DeleteClaim("database")
		w.untilServers(0, anyServer, 20*time.Minute)
	}},

	{Name: "a server with a local volume stays when its Node is deleted", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 4, replace: {when: [unhealthy]}"))
		w.fill(service(6))
		holder := w.deployDatabase()
		w.Scale("database", 0)
		w.DeleteNode(holder.Name)
		w.Run(time.Hour)
		w.requireAttention("default/database")
		w.Restart()
		w.Run(time.Hour)
		w.requireAttention("default/database")
		require.Equal(w, 1, w.count(sameAs(holder)))
		require.Equal(w, 2+1, w.bought(), "only its pods get a server")
		require.Equal(w, 6, w.Snapshot().Running("service"))

		// It does not shield a server that never joins.
		newest := w.newestServer().ID
		w.breakServers(func(s simulator.Server) bool { return s.ID > newest }, kube.Silent)
		w.Scale("service", 9)
		w.Until("that one is deleted", 30*time.Minute, func() bool { return len(w.Cloud.Deleted()) > 0 })
		require.Equal(w, 1, w.count(sameAs(holder)))

		w.DeleteClaim("database")
		w.Until("it goes with its claim", 30*time.Minute, func() bool { return w.count(sameAs(holder)) == 0 })
	}},

	{Name: "a node with a local volume is replaced only if it is annotated", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 2, replace: {when: [image]}"))
		w.fill(service(6))
		holder := w.deployDatabase()
		w.Scale("database", 0)
		w.publish(nextImage)
		w.Run(time.Hour)
		require.Equal(w, 2+1, w.bought())
		require.Equal(w, 1, w.count(sameAs(holder)))
		require.Contains(w, w.statusText(), "default/database")

		w.annotate(w.nodeOf(holder.ID), replaceRequest, "true")
		w.untilServers(2, ofImage(nextImage), 15*time.Minute)
	}},

	{Name: "a node that a person has cordoned is not repaired", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, replace: {when: [unhealthy]}"))
		w.fill(service(9))
		serviced := w.newestServer()
		w.UpdateNode(serviced.Name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		w.powerOff(serviced)
		w.Run(time.Hour)
		require.Equal(w, 3, w.bought())
		w.requireAttention("cordoned")

		w.UpdateNode(serviced.Name, func(node *corev1.Node) { node.Spec.Unschedulable = false })
		w.untilServers(3, isRunning, 10*time.Minute)
	}},

	{Name: "a node that was offered is taken back when the view goes stale",
		Modes: []Mode{Sidecar}, Play: func(w *World) {
			w.Flags.ScaleDownDelayAfterAdd = time.Hour // The autoscaler does not take the offer up at once.
			w.Start(web("max: 2"))
			w.Deploy(service(6))
			w.untilRunning("service", 6, 5*time.Minute)
			old := w.workers()[0]
			w.annotate(old, replaceRequest, "true")
			isOffered := func() bool {
				return w.Autoscaler.Provider().NodeGroupForNode(old.Node).ID() == "web@retiring"
			}
			w.Until("the node is offered", 15*time.Minute, isOffered)

			w.ViewClient.Cut()
			w.Until("it is taken back", 2*time.Minute, func() bool { return !isOffered() })
			w.Run(90 * time.Minute)
			require.Zero(w, w.Stats().Evictions)

			w.ViewClient.Restore()
			w.Until("it is gone", 15*time.Minute, func() bool { return len(w.Cloud.Deleted()) == 1 })
			require.Equal(w, old.Server, w.Cloud.Deleted()[0].ID)
			require.Equal(w, 2+1, w.bought())
		}},

	{Name: "a view that never syncs lets no node go", Modes: []Mode{Sidecar}, Play: func(w *World) {
		w.ClusterName = "production" // Without a name, no server would be a member.
		w.Start(web("max: 2"))
		w.fill(service(3))
		holder := w.deployDatabase()
		w.Scale("service", 0)
		w.Scale("database", 0)
		w.ViewClient.Cut()
		w.RestartProvider()
		w.Run(time.Hour)
		require.Empty(w, w.Cloud.Deleted())

		w.DeleteNode(holder.Name)
		w.RestartProvider()
		w.Run(time.Hour)
		require.Empty(w, w.Cloud.Deleted())
	}},

	{Name: "without a view an annotation replaces nothing", Modes: []Mode{BareSidecar}, Play: func(w *World) {
		w.Start(web("min: 1, max: 1"))
		w.fill(service(3))
		w.annotate(w.workers()[0], replaceRequest, "true")
		w.Run(30 * time.Minute)
		require.Equal(w, 1, w.bought())
		w.requireAttention("--watch-cluster")

		w.Edit("max: 1", "max: 1, replace: {when: [image]}")
		w.Run(time.Minute)
		w.requireAttention("was rejected")
		require.Regexp(w, "replace.*--watch-cluster", w.Logs())
	}},
}

// deployDatabase returns the server on which its volume comes to lie.
func (w *World) deployDatabase() simulator.Server {
	w.Helper()
	w.fill(database)
	return w.serverRunning("database")
}

func (w *World) serverRunning(workload string) simulator.Server {
	for _, s := range w.Cloud.Servers() {
		if w.runs(s, workload) {
			return s
		}
	}
	return simulator.Server{}
}

func (w *World) runs(s simulator.Server, workload string) bool {
	for _, n := range w.workers() {
		for _, p := range n.Pods {
			if n.Server == s.ID && p.Workload.Name == workload && !p.IsStopping() {
				return true
			}
		}
	}
	return false
}

func (w *World) powerOn(server simulator.Server) {
	w.Cloud.UpdateServer(server.ID, func(s *simulator.Server) { s.Status = simulator.Running })
}
