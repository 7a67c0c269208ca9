package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const shrinking = withSizes + "replace: {when: [oversized]}, "

// afterAPeak leaves so many cx53 with one small pod each, and some of them with a large one too.
func (w *World) afterAPeak(nodes, left int) {
	w.Start(web(shrinking + "max: 100"))
	w.fill(large(nodes))
	w.fill(apart(nodes))
	w.Scale("large", left)
}

var oversized = []Scenario{
	{Name: "a pool comes back down six hours after a peak", Modes: withView, Play: func(w *World) {
		w.afterAPeak(3, 0)
		w.Run(6*time.Hour - time.Minute)
		require.Equal(w, 3, w.bought())

		w.untilServers(3, ofType("cx33"), 45*time.Minute)
		w.untilRunning("apart", 3, time.Minute)
		require.Equal(w, 3+3, w.bought())
		require.Equal(w, 3, w.Stats().Evictions)
		require.LessOrEqual(w, w.Stats().LongestPending, step)
	}},

	{Name: "a short peak starts the six hours anew", Modes: []Mode{CompiledIn}, Play: func(w *World) {
		w.afterAPeak(3, 0)
		w.Run(2 * time.Hour)
		w.Scale("large", 3)
		w.Run(2 * time.Minute)
		w.Scale("large", 0)
		w.Run(5 * time.Hour)
		require.Equal(w, 3, w.bought())
	}},

	{Name: "a pool whose load would buy the size again keeps it", Modes: []Mode{CompiledIn}, Play: func(w *World) {
		w.afterAPeak(4, 3)
		w.Run(7 * time.Hour)
		require.Equal(w, 4, w.bought())
	}},

	weekOfShrinking(Wave{CoresAtNoon: 6}, 1, 0.7),
	// Without a replacement, two runs differ only by the autoscaler's random choice of the node to remove.
	weekOfShrinking(Wave{CoresAtNoon: 20}, 0, 1.02),
	weekOfShrinking(Wave{CoresAtNoon: 60}, 0, 1.02),
}

// weekOfShrinking begins with a cx53 that a peak has left, which a small wave never needs again.
func weekOfShrinking(load Wave, replacements int, limit float64) Scenario {
	return Scenario{Name: fmt.Sprint("spends no more by replacing oversized nodes in a week of ", load),
		Modes: []Mode{CompiledIn}, Long: true, Play: func(w *World) {
			week := func(w *World) {
				w.fill(large(1))
				w.Scale("large", 0)
				load.Deploy(w)
				w.Run(7 * day)
			}
			w.Flags.ScanInterval = waveScan
			without := w.bill(week, web(withSizes+"max: 100"))
			w = w.Another()
			with := w.bill(week, web(shrinking+"max: 100"))
			isNoReplacement := func(s simulator.Server) bool { return s.Labels[config.ReplacesLabel] == "" }
			require.Len(w, slices.DeleteFunc(slices.Concat(w.Cloud.Servers(), w.Cloud.Deleted()), isNoReplacement),
				replacements)
			w.requireRatio(with/without, limit, "of the bill without")
		}}
}
