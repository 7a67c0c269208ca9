package scenario

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// serverHours is the bill in hours of a cx33.
func (w *World) serverHours() float64 { return w.Cloud.Bill() / billOf(1, "cx33", time.Hour) }

// leftWithSmallPods buys 40 nodes together for jobs of ten minutes, and leaves one small pod on each.
func leftWithSmallPods(w *World, keep bool) (serverHours float64) {
	const nodes = 40
	w.Start(web(fmt.Sprintf("max: 60, scaleDown: {keepPaidHour: %t}", keep)))
	w.Deploy(job("batch", nodes, 3000, 10*time.Minute))
	w.untilRunning("batch", nodes, 5*time.Minute)
	w.Deploy(kube.Workload{Name: "small", Replicas: nodes, CPU: 100, Memory: 150})
	w.Run(8*time.Hour - 10*time.Minute)
	require.Equal(w, nodes, w.Snapshot().Running("small"))
	w.Logf("keepPaidHour %t: %.0f server-hours, and %d evictions", keep, w.serverHours(), w.Stats().Evictions)
	return w.serverHours()
}

func burstOfJobs(nodes int, modes []Mode) Scenario {
	return Scenario{Name: fmt.Sprintf("a burst of %d idle nodes is gone within its paid hour", nodes),
		Modes: modes, Long: nodes > 100, Play: func(w *World) {
			w.Flags.ScaleDownDelayAfterAdd = 0
			w.Start(web("max: 1000, scaleDown: {keepPaidHour: true}"))
			w.Deploy(job("batch", nodes, 3000, 10*time.Minute))
			w.Run(40 * time.Minute)
			require.Equal(w, nodes, w.count(anyServer))
			took := w.untilServers(0, anyServer, 2*time.Hour)
			w.Logf("the last went at minute %.0f", 40+took.Minutes())
			require.InDelta(w, nodes, w.serverHours(), 0.01)
		}}
}

var paidHour = []Scenario{
	{Name: "spends no more on nodes with a pod left by keeping the paid hour",
		Modes: everyMode, Long: true, Play: func(w *World) {
			w.Flags.ScaleDownDelayAfterAdd = 0
			without := leftWithSmallPods(w, false)
			w = w.Another()
			if !w.Mode.View {
				w.Flags.MaxDrainParallelism = 10
			}
			w.requireRatio(leftWithSmallPods(w, true)/without, 1.05, "of the bill without")
		}},

	{Name: "a node with pods is not kept for its paid hour", Modes: withView, Play: func(w *World) {
		w.Flags.ScaleDownDelayAfterAdd = 0
		w.Start(web("max: 5, scaleDown: {keepPaidHour: true}"))
		w.fill(service(6))
		w.Run(15 * time.Minute) // Until then a sidecar cannot shorten the unneeded time.
		w.Scale("service", 2)
		w.untilServers(1, anyServer, 5*time.Minute)
	}},

	{Name: "an idle node is kept in its third hour too", Modes: withView, Play: func(w *World) {
		w.Flags.ScaleDownDelayAfterAdd = 0
		w.Start(web("max: 5, scaleDown: {keepPaidHour: true}"))
		w.Deploy(job("batch", 1, 3000, 2*time.Hour+5*time.Minute))
		w.Run(2*time.Hour + 54*time.Minute)
		require.Equal(w, 1, w.count(anyServer))
		w.untilServers(0, anyServer, 6*time.Minute)
	}},

	burstOfJobs(30, everyMode),
	burstOfJobs(400, []Mode{CompiledIn, BareSidecar}),
}
