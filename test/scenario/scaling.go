package scenario

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// The ids of snapshots that a scenario publishes.
const (
	firstImage = simulator.SnapshotX86
	nextImage  = 9100 + iota
	laterImage
)

var scaling = []Scenario{
	{Name: "a pool grows for pending pods and shrinks without them", Modes: everyMode, Play: func(w *World) {
		w.Start(web("max: 20"))
		w.Deploy(service(30))
		w.untilRunning("service", 30, 2*time.Minute)
		require.Equal(w, 10, w.bought())

		w.Scale("service", 0)
		took := w.untilServers(0, anyServer, 13*time.Minute)
		require.GreaterOrEqual(w, took, 10*time.Minute)
		require.Equal(w, 10, w.bought())
	}},

	{Name: "a sold-out type gives way to its fallback", Modes: everyMode, Play: func(w *World) {
		w.Cloud.SellOut("cx33", "fsn1")
		w.Start(web("max: 20, fallbacks: [{serverType: cpx32}]"))
		w.Deploy(service(15))
		w.untilRunning("service", 15, 2*time.Minute)
		require.Equal(w, 5, w.count(ofType("cpx32")))
		require.Equal(w, 5+1, w.Cloud.Requests("POST /servers"))
	}},

	{Name: "a fallback gets only the rest of a half-filled order", Modes: everyMode, Play: func(w *World) {
		w.Cloud.SetStock("cx33", "fsn1", 2)
		w.Start(web("max: 20, fallbacks: [{serverType: cpx32}]"))
		w.Deploy(service(15))
		w.untilRunning("service", 15, 2*time.Minute)
		require.Equal(w, 3, w.count(ofType("cpx32")))
		require.Equal(w, 5, w.bought())
	}},

	{Name: "a new image replaces a full pool one node at a time", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 4, replace: {when: [image]}"))
		w.fill(service(12))
		w.EachStep(func() { require.LessOrEqual(w, w.count(anyServer), 4+1) })

		w.publish(nextImage)
		w.untilServers(4, ofImage(nextImage), 45*time.Minute)
		require.Equal(w, 4+4, w.bought())
		require.Equal(w, 12, w.Stats().Evictions)
		require.Equal(w, 4, w.Stats().FewestReady)
		require.LessOrEqual(w, w.Stats().LongestPending, step)
	}},
}
