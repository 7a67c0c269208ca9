package scenario

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// Replacements meet other things that happen at the same time.
var busy = []Scenario{
	{Name: "a CI pool rolls out and loses no job", Modes: withView, Long: true, Play: func(w *World) {
		w.Start(web("max: 40, cloudInit: join-1, replace: {when: [cloudInit]}"))
		w.after(time.Hour, func() { w.Edit("join-1", "join-2") })
		w.after(4*time.Hour, func() { require.Zero(w, w.count(ofUserData("join-1"))) })
		Pipelines{PerHour: 20, Seed: 1}.Play(w, 4*time.Hour)
		require.Zero(w, w.Stats().Evictions)
	}},

	{Name: "a pool rolls out within its budgets, three at a time", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 6, replace: {when: [image], maxSurge: 3}"))
		w.Deploy(kube.Workload{
			Name: "db", Replicas: 6, CPU: 300, Memory: 500, OnePerNode: true, MaxUnavailable: new(1),
		})
		guarded := service(18)
		guarded.MaxUnavailable = new(1)
		w.fill(guarded)
		w.EachStep(func() { require.LessOrEqual(w, w.count(anyServer), 6+3) })
		w.publish(nextImage)
		w.untilServers(6, ofImage(nextImage), time.Hour)
		require.Equal(w, 6+6, w.bought())
		w.requireCapacityKept(6)
	}},

	{Name: "a full pool finishes a roll-out once the load that filled the new Node has passed",
		Modes: withView, Play: func(w *World) {
			w.Start(web("max: 2, replace: {when: [image]}"))
			w.fill(service(6))
			w.EachStep(func() { require.LessOrEqual(w, w.count(anyServer), 2+1) })
			w.publish(nextImage)
			w.untilReplacing(5 * time.Minute)
			w.Scale("service", 9)
			w.Run(time.Hour)

			w.Scale("service", 6)
			w.untilServers(2, ofImage(nextImage), 150*time.Minute)
			require.LessOrEqual(w, w.bought(), 2+3)
		}},

	{Name: "a node that dies during a roll-out at the max is repaired", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 5, max: 5, replace: {when: [image, unhealthy]}"))
		w.fill(service(15))
		dead := w.newestServer()
		w.publish(nextImage)
		w.untilReplacing(5 * time.Minute)
		w.powerOff(dead)
		w.Run(2 * time.Minute)
		w.untilRunning("service", 15, 13*time.Minute)
		w.Until("the dead server is gone", 25*time.Minute, func() bool { return w.count(sameAs(dead)) == 0 })
		w.untilServers(5, ofImage(nextImage), time.Hour)
		require.Equal(w, 5+5, w.bought())
	}},

	{Name: "a dead node is repaired whatever would block its drain", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, replace: {when: [unhealthy]}"))
		guarded := service(9)
		guarded.MaxUnavailable = new(0)
		w.fill(guarded)
		w.Deploy(job("long", 3, 100, day))
		w.powerOff(w.newestServer())
		w.untilServers(3, isRunning, 40*time.Minute)
		require.Equal(w, 9, w.Snapshot().Running("service"))
		require.Equal(w, 3+1, w.bought())
	}},

	{Name: "a dead server is repaired after someone has deleted its Node", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, replace: {when: [unhealthy]}"))
		w.fill(service(9))
		dead := w.newestServer()
		w.powerOff(dead)
		w.Run(2 * time.Minute)
		w.DeleteNode(dead.Name)
		w.untilRunning("service", 9, 13*time.Minute)
		w.untilServers(3, isRunning, 25*time.Minute)
		require.Equal(w, 3+1, w.bought())
	}},

	{Name: "a pool returns to its size if a node recovers during its repair", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, replace: {when: [unhealthy]}"))
		w.fill(service(9))
		notReady.kill(w, w.newestServer())
		w.untilReplacing(15 * time.Minute)
		w.healServers()
		w.Run(20 * time.Minute)
		w.untilServers(3, isRunning, 0)
		require.Equal(w, 9, w.Snapshot().Running("service"))
		require.Equal(w, 3+1, w.bought())
	}},

	{Name: "an annotated node is replaced once, through restarts", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3"))
		w.fill(service(9))
		old := w.workers()[0]
		w.annotate(old, replaceRequest, "true")
		for range 4 {
			w.Run(40 * time.Second)
			w.RestartProvider()
		}
		w.Run(30 * time.Minute)
		require.Equal(w, 3+1, w.bought())
		require.Len(w, w.Cloud.Deleted(), 1)
		require.Equal(w, old.Server, w.Cloud.Deleted()[0].ID)
	}},
}

// after has a function called once, when so much time has passed.
func (w *World) after(d time.Duration, f func()) {
	due, done := time.Now().Add(d), false
	w.EachStep(func() {
		if !done && !time.Now().Before(due) {
			done = true
			f()
		}
	})
}
