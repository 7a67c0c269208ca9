package scenario

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// A roll-out finishes or says why not, and never costs capacity.
var rollouts = []Scenario{
	firstGoesAlone("image", func(w *World) { w.publish(nextImage) }),
	firstGoesAlone("cloudInit", func(w *World) { w.Edit("join-1", "join-2") }),

	badImage("never become Ready", kube.NotReady, 0),
	badImage("die after five minutes", kube.NotReady, 5*time.Minute),
	badImage("never join", kube.Silent, 0),

	{Name: "a passing join outage stops no roll-out for good", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 5, replace: {when: [image]}"))
		w.fill(service(6))
		w.breakServers(ofImage(nextImage), kube.Silent)
		w.publish(nextImage)
		w.Run(time.Hour)
		require.Equal(w, 2+1, w.bought())
		w.requireAttention("stopped replacing")

		w.healServers()
		w.Scale("service", 9)
		w.untilServers(3, ofImage(nextImage), time.Hour)
		require.Equal(w, 2, w.Stats().FewestReady)
	}},

	{Name: "two failed joins do not switch replacing off", Modes: withView, Play: func(w *World) {
		w.Cloud.SellOut("cx33", "fsn1")
		w.Start(web("max: 5, fallbacks: [{serverType: cpx32}], replace: {when: [fallback]}"))
		w.fill(service(6))
		w.breakServers(newerThan(w.newestServer()), kube.Silent)
		w.Scale("service", 9)
		w.Until("two servers have failed to join", time.Hour, func() bool { return len(w.Cloud.Deleted()) == 2 })
		w.Scale("service", 6)
		w.untilServers(2, anyServer, time.Hour)

		w.healServers()
		w.Cloud.SetStock("cx33", "fsn1", simulator.Unlimited)
		w.untilServers(2, ofType("cx33"), time.Hour)
	}},

	{Name: "a dead node at the min goes first in a roll-out", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, replace: {when: [image]}"))
		w.fill(service(9))
		dead := w.newestServer()
		w.powerOff(dead)
		w.Run(30 * time.Minute)

		w.publish(nextImage)
		require.Equal(w, dead.ID, w.untilReplacing(5*time.Minute).Server)
		w.untilServers(3, ofImage(nextImage), time.Hour)
		w.untilRunning("service", 9, time.Minute)
	}},

	{Name: "corrected user data repairs a pool at its min", Modes: withView, Play: func(w *World) {
		w.breakServers(ofUserData("join-1"), kube.Silent)
		w.Start(web("min: 2, max: 2, cloudInit: join-1, replace: {when: [cloudInit]}"))
		w.Deploy(service(6))
		w.Run(time.Hour)
		require.Equal(w, 2, w.count(anyServer))

		w.Edit("join-1", "join-2")
		w.untilRunning("service", 6, 30*time.Minute)
		w.untilServers(2, ofUserData("join-2"), 40*time.Minute)
	}},

	{Name: "a rollback replaces the nodes that were already rolled out", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 4, replace: {when: [image]}"))
		w.fill(service(12))
		w.publish(nextImage)
		w.Until("two servers are replaced", time.Hour, func() bool { return len(w.Cloud.Deleted()) == 2 })

		w.Cloud.RemoveImage(nextImage)
		w.untilServers(4, ofImage(firstImage), time.Hour)
		w.requireCapacityKept(4)
	}},

	{Name: "a pod on a withdrawn image gets a new node", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 6, cloudInit: join-1, replace: {when: [cloudInit]}"))
		w.fill(service(9))
		w.Edit("join-1", "join-2")
		w.untilReady(4, 5*time.Minute)
		w.Scale("service", 10)

		w.Edit("join-2", "join-1")
		w.untilServers(4, ofUserData("join-1"), 90*time.Minute)
		w.untilRunning("service", 10, time.Minute)
		w.requireCapacityKept(3)
	}},

	{Name: "a new Node that other pods fill becomes a member, and another is bought at once",
		Modes: withView, Play: func(w *World) {
			w.Start(web("max: 6"))
			w.fill(service(6))
			old := w.workers()[0]
			w.annotate(old, replaceRequest, "true")
			w.untilReady(3, 5*time.Minute)

			w.Scale("service", 9)
			require.Equal(w, old.Name, w.untilReplacing(time.Minute).Name)
			w.untilServers(3, anyServer, 10*time.Minute)
			require.Equal(w, old.Server, w.Cloud.Deleted()[0].ID)
			require.Equal(w, 3, w.Stats().Evictions)
			w.requireCapacityKept(2)
		}},

	{Name: "a bad image stops a roll-out also if other pods have filled its Node",
		Modes: withView, Play: func(w *World) {
			w.Start(web("max: 6, replace: {when: [image]}"))
			w.fill(service(6))
			w.publish(nextImage)
			w.untilReady(3, 5*time.Minute)
			w.Scale("service", 9)
			w.Run(3 * time.Minute)

			w.breakServers(ofImage(nextImage), kube.NotReady)
			w.Scale("service", 6)
			w.Run(time.Hour)
			require.Equal(w, 2+1, w.bought())
			w.requireAttention("stopped replacing")
		}},

	{Name: "a roll-out keeps its pace on a rising daily wave", Modes: withView, Long: true, Play: func(w *World) {
		const nodes = 17
		w.Start(web("max: 40, replace: {when: [image]}"))
		Wave{CoresAtNoon: 100}.Deploy(w)
		w.untilReady(nodes, 8*time.Hour)
		pods := 0
		for _, n := range w.workers() {
			pods += len(n.Pods)
		}
		w.ResetStats()

		w.publish(nextImage)
		took := w.Until("the roll-out is over", day, func() bool { return w.count(ofImage(firstImage)) == 0 })
		w.requireRatio(took.Minutes()/nodes, 8, "minutes for each node")
		w.requireRatio(float64(w.Stats().Evictions)/float64(pods), 1.2, "evictions for each pod")
		require.GreaterOrEqual(w, w.Stats().FewestReady, nodes)
	}},

	fullPoolsWait("max", "max: 2"),
	fullPoolsWait("ceiling", "max: 9, maxMonthlyCost: 20"),

	{Name: "a replacement that was given up counts against maxSurge until it is gone",
		Modes: withView, Play: func(w *World) {
			w.Start(web("max: 10, replace: {when: [image]}"))
			w.fill(service(30))
			w.EachStep(func() { require.LessOrEqual(w, w.count(anyServer), 10+1) })
			w.publish(nextImage)
			old := w.untilReplacing(5 * time.Minute)
			w.untilReady(11, 5*time.Minute)
			w.Deploy(job("pinned", 1, 1000, 90*time.Minute))
			w.annotate(old, scaleDownDisabled, "true")
			w.Run(time.Hour)
			w.RestartProvider()
			w.Run(30 * time.Minute)
			require.Equal(w, 10+1, w.bought())

			w.Until("the others are replaced", 2*time.Hour, func() bool { return w.count(ofImage(firstImage)) == 1 })
		}},

	backoffsSurviveRestarts(90*time.Minute, 3, withView),
	backoffsSurviveRestarts(12*time.Hour, 6, []Mode{Sidecar}),

	{Name: "a stale view starts no replacement, and scaling goes on", Modes: []Mode{Sidecar}, Play: func(w *World) {
		w.Start(web("max: 5, replace: {when: [image]}"))
		w.fill(service(6))
		w.ViewClient.Cut()
		w.Run(time.Minute)
		w.publish(nextImage)
		w.Scale("service", 9)
		w.untilRunning("service", 9, 2*time.Minute)
		w.Run(30 * time.Minute)
		require.Equal(w, 3, w.bought())
		w.requireAttention("connection refused")

		w.ViewClient.Restore()
		w.untilServers(3, ofImage(nextImage), 40*time.Minute)
	}},

	{Name: "a stale view retires no node", Modes: []Mode{Sidecar}, Play: func(w *World) {
		w.Start(web("max: 2, replace: {when: [image]}"))
		w.fill(service(6))
		w.publish(nextImage)
		w.untilReady(3, 5*time.Minute)
		w.ViewClient.Cut()
		w.Run(time.Hour)
		require.Zero(w, w.Stats().Evictions)

		w.ViewClient.Restore()
		w.untilServers(2, ofImage(nextImage), 40*time.Minute)
		require.Equal(w, 2+2, w.bought())
	}},
}

// startTwoPools fills the pools web and api with three nodes each. They share their image and their user data.
func (w *World) startTwoPools(replace string) {
	keys := "max: 3, cloudInit: join-1, replace: " + replace
	w.Start(web(keys), pool("api", keys))
	w.fill(service(18))
}

// badImage has the Nodes of the next image work for a time, and then fail.
func badImage(fault string, health kube.Health, worksFor time.Duration) Scenario {
	return Scenario{Name: "an image whose Nodes " + fault + " costs all pools one server",
		Modes: withView, Play: func(w *World) {
			w.startTwoPools("{when: [image], maxSurge: 3}")
			w.breakServers(func(s simulator.Server) bool {
				return s.Image == nextImage && time.Since(s.Created) >= worksFor
			}, health)
			w.publish(nextImage)
			w.Run(time.Hour)
			w.RestartProvider()
			w.Run(time.Hour)
			require.Equal(w, 6+1, w.bought())
			w.untilServers(6, ofImage(firstImage), 0)
			require.Zero(w, w.Stats().Evictions)
			w.requireAttention("stopped replacing")

			w.publish(laterImage)
			w.untilServers(6, ofImage(laterImage), time.Hour)
			w.requireCapacityKept(6)
		}}
}

func firstGoesAlone(reason string, change func(*World)) Scenario {
	return Scenario{Name: "the first server of a new " + reason + " goes alone across pools, for ten minutes",
		Modes: withView, Play: func(w *World) {
			w.startTwoPools("{when: [" + reason + "], maxSurge: 3}")
			change(w)
			w.untilReady(7, 5*time.Minute)
			w.Run(10*time.Minute - step)
			require.Equal(w, 6+1, w.bought())
			require.Zero(w, w.Stats().Evictions)

			w.Until("the others follow together", 2*time.Minute, func() bool { return w.bought() == 6+6 })
			w.Until("the old servers are gone", 30*time.Minute, func() bool { return len(w.Cloud.Deleted()) == 6 })
			require.Equal(w, 6+6, w.bought())
			w.requireCapacityKept(6)
		}}
}

// fullPoolsWait has ten pools of two. Pending pods would take each new Node, and both servers would stay.
func fullPoolsWait(limit, keys string) Scenario {
	return Scenario{Name: "a pool at its " + limit + " replaces nothing while pods are pending",
		Modes: withView, Long: true, Play: func(w *World) {
			var pools []string
			for i := range 10 {
				pools = append(pools, pool(fmt.Sprint("pool", i), keys+", replace: {when: [image]}"))
			}
			w.Start(pools...)
			w.Deploy(service(90))
			w.untilRunning("service", 60, 10*time.Minute)
			w.publish(nextImage)
			w.Run(30 * time.Minute)
			require.Equal(w, 20, w.bought())
			require.Contains(w, w.statusText(), "pending")

			w.Scale("service", 60)
			w.untilServers(20, ofImage(nextImage), 90*time.Minute)
		}}
}

func backoffsSurviveRestarts(span time.Duration, tries int, modes []Mode) Scenario {
	name := fmt.Sprintf("a replacement that does not boot is tried %d times in %g hours of restarts",
		tries, span.Hours())
	return Scenario{Name: name, Modes: modes, Long: span > 3*time.Hour, Play: func(w *World) {
		w.Start(web("max: 2, cloudInit: join-1, replace: {when: [cloudInit]}"))
		w.fill(service(6))
		w.Cloud.InjectAction(simulator.ActionFault{Command: "create_server"})
		w.Edit("join-1", "join-2")
		for range span / time.Minute {
			w.Run(time.Minute)
			w.RestartProvider()
		}
		require.Equal(w, 2+tries, w.bought())
		w.untilServers(2, anyServer, 20*time.Minute)
	}}
}
