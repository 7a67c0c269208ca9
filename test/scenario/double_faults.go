package scenario

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// A second fault, or a restart at the worst moment, leaves no pool stuck and no bill without a bound.
var doubleFaults = []Scenario{
	rollsOnAfter("all Nodes were cut off", withView, func(w *World) {
		w.Run(30 * time.Minute)
		w.RestartProvider()
		w.Run(10 * time.Minute)
	}, anyServer),
	rollsOnAfter("the API server was down", []Mode{Sidecar}, func(w *World) {
		w.ViewClient.Cut()
		w.Run(20 * time.Minute)
		w.ViewClient.Restore()
		w.Until("it is back", 10*time.Minute, func() bool { return !strings.Contains(w.statusText(), "been stale") })
		w.Run(2 * step)
	}, ofImage(nextImage)),

	{Name: "an outage gives an image that is bad only one more try", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 2, max: 2, replace: {when: [image]}"))
		w.fill(service(6))
		w.publish(nextImage)
		w.untilReplacing(5 * time.Minute)
		w.breakServers(anyServer, kube.Silent)
		w.Run(40 * time.Minute)
		w.breakServers(ofImage(nextImage), kube.Silent)
		w.Run(3 * time.Hour)
		require.Equal(w, 2+2, w.bought())
		w.requireAttention("stopped replacing")
	}},

	{Name: "a good image is rolled out once the user data is corrected", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 2, max: 2, cloudInit: join-1, replace: {when: [image]}"))
		w.fill(service(6))
		w.breakServers(ofUserData("typo"), kube.Silent)
		w.Edit("join-1", "typo")
		w.Run(time.Minute)
		w.publish(nextImage)
		w.Run(40 * time.Minute)
		w.Edit("typo", "join-2")
		w.RestartProvider()
		w.untilServers(2, ofImage(nextImage), time.Hour)
		require.Equal(w, 2+1+2, w.bought())
	}},

	{Name: "a pool of one is repaired again if its new server dies young", Modes: withView, Play: func(w *World) {
		w.killThePoolOfOne()
		w.untilServers(1, isRunning, 25*time.Minute)
		w.breakServers(sameAs(w.newestServer()), kube.Silent)
		w.Run(10 * time.Minute)
		w.untilRunning("service", 3, 10*time.Minute)
		require.Equal(w, 1+2, w.bought())
	}},

	{Name: "a dead pool of one falls back on its image through restarts", Modes: withView, Play: func(w *World) {
		w.killThePoolOfOne()
		w.breakServers(ofImage(nextImage), kube.Silent)
		w.publish(nextImage)
		for range 3 {
			w.Run(9 * time.Minute)
			w.RestartProvider()
		}
		w.untilRunning("service", 3, 30*time.Minute)
		require.Equal(w, 1+2, w.bought())
	}},

	wholePoolDies("after a calm hour if other pools work", time.Hour, pool("api", "min: 2, max: 2")),
	wholePoolDies("after four hours if it is the only one", 4*time.Hour),

	{Name: "no node goes first while all are cut off", Modes: withView, Play: func(w *World) {
		w.addAddresses(3, "fsn1")
		w.Start(web("min: 3, max: 3, primaryIPs: role=egress, " + repairing))
		w.fill(service(9))
		w.Run(10 * time.Minute)
		w.breakServers(anyServer, kube.Silent)
		w.Run(5 * time.Hour)
		require.Empty(w, w.Cloud.Deleted())
	}},

	{Name: "repairs stop while the dead cannot be deleted", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 1, max: 1, " + repairing))
		w.fill(service(1))
		w.Cloud.Inject(simulator.Fault{Route: deleteRoute, Status: 423, Code: "locked"})
		w.deployKiller(20 * time.Minute)
		w.Run(3 * time.Hour)
		require.Equal(w, 1+2, w.bought())
		w.requireAttention("still to be removed")
	}},

	{Name: "deaths in a row are told although the autoscaler buys for each", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 1, max: 6, " + repairing))
		w.fill(service(9))
		w.deployKiller(20 * time.Minute)
		w.Until("four nodes are gone", 3*time.Hour, func() bool { return len(w.Cloud.Deleted()) == 4 })
		w.Run(time.Minute)
		w.requireAttention("4 repairs in a row")
	}},

	{Name: "a roll-out goes on after a failed deletion and a restart", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, replace: {when: [image]}"))
		w.fill(service(9))
		w.Cloud.InjectAction(simulator.ActionFault{Command: "delete_server", Times: 1})
		w.publish(nextImage)
		w.Until("it is deleted", 30*time.Minute, func() bool { return w.Cloud.Requests(deleteRoute) == 1 })
		w.Run(step)
		w.RestartProvider()
		w.untilServers(3, ofImage(nextImage), time.Hour)
		require.Equal(w, 3+3, w.bought())
	}},

	{Name: "a pool reaches its min despite two bad addresses", Modes: withView, Play: func(w *World) {
		third := w.blockThirdOf(6)
		all := w.Cloud.PrimaryIPs()
		fourth := all[len(all)-3]
		w.breakServers(func(s simulator.Server) bool {
			return s.PrimaryIP == third.ID || s.PrimaryIP == fourth.ID
		}, kube.Silent)
		w.Flags.EnforceMinSize = true
		w.Start(web("min: 2, max: 2, primaryIPs: role=egress"))
		w.fill(service(6))
		w.Edit("min: 2, max: 2", "min: 3, max: 3")
		w.Scale("service", 9)
		w.untilRunning("service", 9, time.Hour)
		require.Equal(w, 2+2+1, w.bought())
	}},

	{Name: "a dead node goes first if the only spare address is bad", Modes: withView, Play: func(w *World) {
		w.blockThirdOf(3)
		w.Start(web("min: 2, max: 2, primaryIPs: role=egress, " + repairing))
		w.fill(service(6))
		w.powerOff(w.newestServer())
		w.Run(10 * time.Minute)
		w.untilRunning("service", 6, 35*time.Minute)
		require.Equal(w, 2+1+1, w.bought())
	}},

	{Name: "a server with data and no Node is reported after a restart", Modes: withView, Play: func(w *World) {
		w.addAddresses(4, "fsn1")
		w.Start(web("min: 1, max: 3, primaryIPs: role=egress"))
		w.fill(kube.Workload{Name: "db", Replicas: 1, CPU: 3000, Memory: 100, LocalVolume: true})
		w.Run(10 * time.Minute)
		w.DeleteNode(w.workers()[0].Name)
		w.RestartProvider()
		w.Run(30 * time.Minute)
		require.Empty(w, w.Cloud.Deleted())
		w.requireAttention("Its Node is gone")
	}},
}

// rollsOnAfter has an outage keep the first server of a good image from joining. It silences the servers that match.
func rollsOnAfter(outage string, modes []Mode, last func(*World), silent func(simulator.Server) bool) Scenario {
	return Scenario{Name: "a roll-out goes on after " + outage, Modes: modes, Play: func(w *World) {
		w.Start(web("min: 2, max: 2, replace: {when: [image]}"))
		w.fill(service(6))
		w.publish(nextImage)
		w.untilReplacing(5 * time.Minute)
		w.breakServers(silent, kube.Silent)
		last(w)
		w.healServers()
		w.untilServers(2, ofImage(nextImage), time.Hour)
		require.LessOrEqual(w, w.bought(), 2+1+2)
	}}
}

func wholePoolDies(when string, wait time.Duration, others ...string) Scenario {
	return Scenario{Name: "a pool whose nodes are all dead is repaired " + when, Modes: withView, Play: func(w *World) {
		servers := 2 + 2*len(others)
		w.Start(append(others, web("min: 2, max: 2, "+repairing))...)
		w.fill(service(3 * servers))
		for _, s := range w.Cloud.Servers() {
			if s.Labels[kube.PoolLabel] == "web" {
				w.powerOff(s)
			}
		}
		w.Run(wait)
		require.Equal(w, servers, w.bought())
		w.untilServers(servers, isRunning, 30*time.Minute)
		require.Equal(w, servers+2, w.bought())
	}}
}

func (w *World) killThePoolOfOne() {
	w.Start(web("min: 1, max: 1, " + repairing))
	w.fill(service(3))
	w.Run(10 * time.Minute)
	w.powerOff(w.newestServer())
}
