package scenario

import (
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// death is a way in which a member stops working, and the modes in which the provider can tell.
type death struct {
	name  string
	modes []Mode
	kill  func(*World, simulator.Server)
}

var (
	poweredOff = death{"off", everyMode, (*World).powerOff}
	notReady   = death{"NotReady", withView, func(w *World, s simulator.Server) {
		w.breakServers(sameAs(s), kube.NotReady)
	}}
	unreachable = death{"unreachable", withView, func(w *World, s simulator.Server) {
		w.breakServers(sameAs(s), kube.Silent)
	}}
)

var repairs = []Scenario{
	repaired(poweredOff),
	repaired(notReady),
	repaired(unreachable),
	reported(poweredOff),
	reported(notReady),

	{Name: "a node that recovers within unhealthyTime is left alone", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, replace: {when: [unhealthy], unhealthyTime: 30m}"))
		w.fill(service(9))
		for range 2 {
			notReady.kill(w, w.newestServer())
			w.Run(29 * time.Minute)
			w.healServers()
			w.Run(time.Minute)
		}
		require.Equal(w, 3, w.bought())
	}},

	{Name: "repairs go one at a time, and wait while more than a fifth is unhealthy",
		Modes: withView, Play: func(w *World) {
			w.Start(web("min: 6, max: 6, replace: {when: [unhealthy], maxSurge: 3}"))
			w.fill(service(18))
			w.EachStep(func() { require.LessOrEqual(w, w.count(anyServer), 6+1) })
			dead := w.Cloud.Servers()[:3]
			for _, s := range dead {
				w.powerOff(s)
			}
			w.Run(time.Hour)
			require.Equal(w, 6, w.bought())
			require.Contains(w, w.statusText(), "fifth")

			w.Cloud.UpdateServer(dead[0].ID, func(s *simulator.Server) { s.Status = simulator.Running })
			w.untilServers(6, isRunning, time.Hour)
			require.Equal(w, 6+2, w.bought())
			require.Equal(w, 18, w.Snapshot().Running("service"))
		}},

	spared("scale-down-disabled", func(w *World, n *kube.Node) { w.annotate(n, scaleDownDisabled, "true") }),
	spared("delete protection", func(w *World, n *kube.Node) {
		w.Cloud.UpdateServer(n.Server, func(s *simulator.Server) { s.Protected = true })
	}),

	lacking("label", "labels: {role: edge}", "role=edge", everyMode, func(node *corev1.Node) {
		delete(node.Labels, "role")
	}),
	lacking("taint", "taints: [role=edge:PreferNoSchedule]", "role=edge:PreferNoSchedule",
		withView, func(node *corev1.Node) { node.Spec.Taints = nil }),

	{Name: "the log names the address of a server that never joined", Modes: everyMode, Play: func(w *World) {
		w.breakServers(anyServer, kube.Silent)
		w.Start(web("max: 1"))
		w.Deploy(service(1))
		w.Until("the server is removed", 20*time.Minute, func() bool { return len(w.Cloud.Deleted()) == 1 })
		require.Regexp(w, `never joined.*`+w.Cloud.Deleted()[0].Name+`.*address="\d+\.\d+\.\d+\.\d+"`, w.Logs())
	}},
}

func repaired(d death) Scenario {
	return Scenario{Name: "a member that is " + d.name + " is repaired in a pool whose min is its max",
		Modes: withView, Play: func(w *World) {
			w.Start(web("min: 3, max: 3, replace: {when: [unhealthy]}"))
			w.fill(service(9))
			dead, died := w.newestServer(), time.Now()
			d.kill(w, dead)
			w.Run(10 * time.Minute)
			require.Equal(w, 3, w.bought())

			w.untilRunning("service", 9, 5*time.Minute)
			podsBack := time.Since(died)
			w.Until("the dead server is gone", 40*time.Minute-podsBack, func() bool {
				return w.count(sameAs(dead)) == 0
			})
			w.Logf("the pods ran again after %s, and the server was gone after %s", podsBack, time.Since(died))
			w.Run(15 * time.Minute)
			require.Equal(w, 3+1, w.bought())
			require.Equal(w, 3, w.count(isRunning))
			require.Empty(w, w.Status().Attention)
		}}
}

func reported(d death) Scenario {
	return Scenario{Name: "status fails for a member that is " + d.name + " in a pool without repair",
		Modes: d.modes, Play: func(w *World) {
			w.Start(web("min: 3, max: 3"))
			w.fill(service(9))
			require.False(w, w.Status().Fails())
			dead := w.newestServer()
			d.kill(w, dead)
			w.Run(time.Hour)
			require.Equal(w, 3, w.bought())
			w.requireAttention(dead.Name)
			require.True(w, w.Status().Fails())
		}}
}

func spared(guard string, protect func(*World, *kube.Node)) Scenario {
	return Scenario{Name: "a repair honours " + guard, Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, replace: {when: [unhealthy]}"))
		w.fill(service(9))
		dead := w.newestServer()
		protect(w, w.nodeOf(dead.ID))
		w.powerOff(dead)
		w.Run(time.Hour)
		require.Equal(w, 3, w.bought())
		require.Equal(w, 1, w.count(sameAs(dead)))
		w.requireAttention(dead.Name)
	}}
}

// lacking has the user data give a Node what the pool promises, and then someone take it away.
func lacking(what, keys, named string, modes []Mode, remove func(*corev1.Node)) Scenario {
	return Scenario{Name: "status fails for a Node that lacks a configured " + what,
		Modes: modes, Play: func(w *World) {
			w.SetRegistration(func(_ simulator.Server, node *corev1.Node) {
				node.Labels["role"] = "edge"
				node.Spec.Taints = []corev1.Taint{
					{Key: "role", Value: "edge", Effect: corev1.TaintEffectPreferNoSchedule},
				}
			})
			w.Start(web("max: 3, " + keys))
			w.fill(service(3))
			require.False(w, w.Status().Fails())

			w.UpdateNode(w.workers()[0].Name, remove)
			w.Run(time.Minute)
			w.requireAttention(w.workers()[0].Name)
			w.requireAttention(named)
			require.True(w, w.Status().Fails())
		}}
}
