package scenario

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const withSizes = "sizes: [cx43, cx53], "

// apart has small pods that each need a node of their own.
func apart(replicas int) kube.Workload {
	return kube.Workload{Name: "apart", Replicas: replicas, CPU: 200, Memory: 300, OnePerNode: true}
}

// large has pods that fit only a cx53, one to each.
func large(replicas int) kube.Workload {
	return kube.Workload{Name: "large", Replicas: replicas, CPU: 12_000, Memory: 18_000}
}

// trickle grows a workload by a pod at a time.
func (w *World) trickle(workload kube.Workload) {
	w.Helper()
	pods := workload.Replicas
	workload.Replicas = 0
	w.Deploy(workload)
	for n := 1; n <= pods; n++ {
		w.Scale(workload.Name, n)
		w.untilRunning(workload.Name, n, 3*time.Minute)
	}
}

// types counts the project's servers by type.
func (w *World) types() map[string]int {
	servers := map[string]int{}
	for _, s := range w.Cloud.Servers() {
		servers[s.Type]++
	}
	return servers
}

var sizes = []Scenario{
	{Name: "a pool buys larger sizes as it grows", Modes: withView, Play: func(w *World) {
		w.Start(web(withSizes + "max: 40"))
		w.trickle(service(60))
		require.Equal(w, map[string]int{"cx33": 8, "cx43": 4, "cx53": 1}, w.types())
	}},

	{Name: "pods that are kept apart get no larger size", Modes: withView, Play: func(w *World) {
		w.Start(web(withSizes + "max: 40"))
		w.trickle(apart(14))
		require.Equal(w, map[string]int{"cx33": 14}, w.types())
	}},

	{Name: "a pod that fits only a larger size gets one", Modes: withView, Play: func(w *World) {
		w.Start(web(withSizes + "max: 4"))
		w.Deploy(large(1))
		w.untilRunning("large", 1, 2*time.Minute)
		require.Equal(w, map[string]int{"cx53": 1}, w.types())
	}},

	{Name: "a larger size takes more of the pool's max", Modes: withView, Play: func(w *World) {
		w.Start(web(withSizes + "max: 11"))
		w.Deploy(service(100))
		w.Run(20 * time.Minute)
		require.Equal(w, map[string]int{"cx53": 2, "cx43": 1, "cx33": 1}, w.types())
		require.NotContains(w, w.Logs(), "Refused a scale-up")
	}},

	{Name: "a larger size leaves room for the pool's min", Modes: withView, Play: func(w *World) {
		w.Start(web(withSizes + "min: 5, max: 8"))
		w.Deploy(large(2))
		w.Run(2 * time.Minute)
		w.Flags.EnforceMinSize = true
		w.Restart()
		w.Run(2 * time.Minute)
		require.Equal(w, map[string]int{"cx53": 1, "cx33": 4}, w.types())
		require.NotContains(w, w.Logs(), "Refused a scale-up")
	}},

	{Name: "sizes fill a cost ceiling and do not pass it", Modes: withView, Play: func(w *World) {
		w.Start(web(withSizes + "max: 40, maxMonthlyCost: 70"))
		w.Deploy(service(100))
		w.Run(20 * time.Minute)
		require.Equal(w, map[string]int{"cx53": 2, "cx33": 1}, w.types(), "they cost 68.97 a month")
	}},

	{Name: "the other sizes come before any fallback", Modes: everyMode, Play: func(w *World) {
		w.Cloud.SellOut("cx33", "fsn1")
		w.Cloud.SellOut("cx53", "fsn1")
		w.Cloud.SetStock("cx43", "fsn1", 2)
		w.Start(web(withSizes + "max: 40, fallbacks: [{serverType: cpx32}]"))
		w.Deploy(service(17))
		w.untilRunning("service", 17, 5*time.Minute)
		require.Equal(w, map[string]int{"cx43": 2, "cpx32": 1}, w.types())
	}},

	{Name: "a size is not replaced as a fallback", Modes: withView, Play: func(w *World) {
		w.Cloud.SellOut("cx33", "fsn1")
		w.Start(web(withSizes + "max: 40, replace: {when: [fallback, serverType]}"))
		w.fill(service(3))
		w.Cloud.SetStock("cx33", "fsn1", simulator.Unlimited)
		w.Run(2 * time.Hour)
		require.Equal(w, map[string]int{"cx43": 1}, w.types())
		require.Equal(w, 1, w.bought())
	}},
}
