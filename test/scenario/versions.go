package scenario

import (
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// versions follow the recipes for a new join token, location or name.
var versions = []Scenario{
	{Name: "with a cloudInitVersion, only a change of that replaces servers", Modes: withView, Play: func(w *World) {
		// The servers have only a hash, like those of earlier releases.
		w.Start(web("max: 2, cloudInit: join-1, replace: {when: [cloudInit]}"))
		w.fill(service(6))
		for _, edit := range [][2]string{{"join-1", "join-2, cloudInitVersion: 1"}, {"join-2", "join-3"}} {
			w.Edit(edit[0], edit[1])
			require.False(w, w.plan().Changed)
			w.Run(5 * time.Minute)
			w.RestartProvider()
		}
		w.Run(time.Minute)
		require.Equal(w, 2, w.bought())
		require.Equal(w, 2, w.count(ofVersion("1")))
		require.False(w, w.Status().Fails())

		w.Edit("cloudInitVersion: 1", "cloudInitVersion: 2")
		require.Len(w, w.plan().Pools[0].Replaced, 2)
		w.untilReplacing(5 * time.Minute)
		require.Contains(w, w.statusText(), "cloudInitVersion is 1, not 2")
		w.untilServers(2, ofVersion("2"), time.Hour)
		require.Equal(w, 2, w.count(ofUserData("join-3")))
		require.Equal(w, 2+2, w.bought())
	}},

	{Name: "a pool moves to another location, each new server first", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 2"))
		w.fill(service(6))
		w.Edit("location: fsn1", "location: nbg1, replace: {when: [serverType]}")
		require.Len(w, w.plan().Pools[0].Replaced, 2)
		w.untilServers(2, inNuremberg, time.Hour)
		w.requireCapacityKept(2)
		require.Equal(w, 2+2, w.bought())
	}},

	{Name: "a renamed pool takes the pods, and the old one goes", Modes: everyMode, Play: func(w *World) {
		w.Start(web("min: 2, max: 2"))
		w.fill(service(6))
		w.Edit("web:", "shop:")
		require.Len(w, w.plan().WithoutPool, 2)
		w.Run(15 * time.Minute)
		require.Equal(w, 2, w.bought(), "nothing moves until a node is drained")

		for _, old := range w.workers() {
			w.UpdateNode(old.Name, func(n *corev1.Node) { n.Spec.Unschedulable = true })
		}
		w.Scale("service", 0)
		w.Run(step)
		w.Scale("service", 6)
		renamed := func(s simulator.Server) bool { return s.Labels[config.PoolLabel] == "shop" }
		w.untilServers(2, renamed, time.Hour)
		require.Equal(w, 6, w.Snapshot().Running("service"))
		require.False(w, w.Status().Fails())
	}},
}

func ofVersion(version string) func(simulator.Server) bool {
	return func(s simulator.Server) bool { return s.Labels[config.UserDataVersionLabel] == version }
}
