package scenario

import (
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// The autoscaler drains one node at a time. If that node's group changes meanwhile, it never drains another.
var drains = []Scenario{
	{Name: "drains go on after a reload changes the type during one", Modes: everyMode, Play: func(w *World) {
		w.Start(web("max: 10"))
		w.fillWithSlowPods(10, time.Minute)
		w.Scale("service", 0)
		w.untilDraining(15 * time.Minute)

		w.Edit("cx33", "cx43")
		w.requireDrainsGoOn()
	}},

	{Name: "drains go on after a node is due to retire during its own", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 4, replace: {when: [serverType]}"))
		w.fillWithSlowPods(4, 5*time.Minute)
		for _, n := range w.workers()[1:] {
			w.annotate(n, scaleDownDisabled, "true")
		}
		w.Scale("service", 0)
		w.Run(10 * time.Minute)

		w.Edit("cx33", "cx43")
		w.untilDraining(2 * time.Minute)
		require.Equal(w, 1, w.count(ofType("cx43")), "its replacement is on the way")
		w.Run(5 * time.Minute)
		w.requireDrainsGoOn()
	}},

	duringReplacementsDrain("a give-up", func(w *World, old *kube.Node) { w.annotate(old, scaleDownDisabled, "true") }),
	duringReplacementsDrain("a rollback", func(w *World, _ *kube.Node) { w.Edit("join-2", "join-1") }),
	duringReplacementsDrain("a restart of the provider", func(w *World, _ *kube.Node) { w.RestartProvider() }),
	duringReplacementsDrain("a reload without replace", func(w *World, _ *kube.Node) {
		w.Edit(", replace: {when: [cloudInit]}", "")
	}),
	duringReplacementsDrain("the loss of the new server", func(w *World, _ *kube.Node) {
		w.Cloud.RemoveServer(w.newestServer().ID)
	}),
	duringReplacementsDrain("a restart after a give-up", func(w *World, old *kube.Node) {
		w.annotate(old, scaleDownDisabled, "true")
		w.Run(time.Minute)
		w.RestartProvider()
	}),

	{Name: "drains go on after the sidecar restarts with another type during one",
		Modes: []Mode{Sidecar, BareSidecar}, Play: func(w *World) {
			w.Start(web("max: 4"))
			w.fillWithSlowPods(4, 2*time.Minute)
			w.Scale("service", 0)
			w.untilDraining(15 * time.Minute)

			w.Edit("cx33", "cx43")
			w.RestartProvider()
			w.requireDrainsGoOn()
		}},
}

func duringReplacementsDrain(what string, upset func(w *World, old *kube.Node)) Scenario {
	return Scenario{Name: "drains go on after " + what + " during a replacement's",
		Modes: withView, Play: func(w *World) {
			w.Start(web("max: 4, cloudInit: join-1, replace: {when: [cloudInit]}"))
			w.fillWithSlowPods(4, 3*time.Minute)
			w.Edit("join-1", "join-2")

			upset(w, w.untilDraining(20*time.Minute))
			w.Run(4 * time.Minute)
			w.requireDrainsGoOn()
		}}
}

// fillWithSlowPods fills so many nodes with the service, and adds a small pod to each, which makes
// its drain take a while.
func (w *World) fillWithSlowPods(nodes int, drainTakes time.Duration) {
	w.fill(service(3 * nodes))
	w.Deploy(kube.Workload{Name: "slow", Replicas: nodes, CPU: 100, Memory: 100, StopTime: drainTakes})
	for _, n := range w.workers() {
		require.Len(w, n.Pods, 3+1)
	}
}

// requireDrainsGoOn leaves only the small pods. To gather them on one node takes several drains.
func (w *World) requireDrainsGoOn() {
	w.Helper()
	w.Scale("service", 0)
	for _, n := range w.workers() {
		w.UpdateNode(n.Name, func(node *corev1.Node) { delete(node.Annotations, scaleDownDisabled) })
	}
	w.untilServers(1, anyServer, 90*time.Minute)
}
