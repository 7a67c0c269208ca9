package scenario

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// versions follow the recipe for a new join token.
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
}

func ofVersion(version string) func(simulator.Server) bool {
	return func(s simulator.Server) bool { return s.Labels[config.UserDataVersionLabel] == version }
}
