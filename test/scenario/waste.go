package scenario

import (
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const wouldCostLess = "would likely cost less"

var wasted = []Scenario{
	{Name: "status shows what an hour costs, and how much of it pods request", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 2"))
		w.fill(service(6))
		// A cx33 is 0.0136 and its address 0.0008. With the DaemonSet, 3.6 of its 4 cores are requested.
		require.Contains(w, w.statusText(), "An hour: 0.0288 EUR, of which pods request 90%")
		require.NotContains(w, w.statusText(), "Underused")
		require.NotContains(w, w.statusText(), wouldCostLess)
	}},

	{Name: "without a view, status shows only what an hour costs", Modes: []Mode{BareSidecar}, Play: func(w *World) {
		w.Start(web("max: 2"))
		w.fill(service(6))
		require.Contains(w, w.statusText(), "An hour: 0.0288 EUR\n")
	}},

	underusedFor("pod", "max: 1", "pod default/small-1 has the annotation", func(small *kube.Workload) {
		small.Edit = func(pod *corev1.Pod) { pod.Annotations[safeToEvict] = "false" }
	}),
	underusedFor("budget", "max: 1", "the disruption budget default/small", func(small *kube.Workload) {
		small.MaxUnavailable = new(0)
	}),
	underusedFor("volume", "max: 1", "the claim default/small", func(small *kube.Workload) {
		small.LocalVolume = true
	}),
	underusedFor("min", "min: 1, max: 1", "the pool's min keeps it", func(*kube.Workload) {}),
	underusedFor("paid_hour", "max: 1, scaleDown: {keepPaidHour: true}", "its paid hour", func(small *kube.Workload) {
		small.Length = 5 * time.Minute
	}),
	underusedFor("nothing", "max: 1", "if its pods fit elsewhere", func(*kube.Workload) {}),

	suggests("sizes: [cx43, cx53]", withSizes, func(w *World) { w.fill(service(3 * 16)) }),
	{Name: "status suggests sizes to a small pool once it has compact", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 40"))
		w.fill(service(3 * 4))
		require.Empty(w, w.Status().Pools[0].WouldSave)
		w.Edit("max: 40", withCompact+"max: 40")
		w.Run(time.Minute)
		require.Equal(w, []string{"sizes: [cx43, cx53]"}, w.Status().Pools[0].WouldSave)
	}},
	suggests("scaleDown.compact: true", withCompact, func(w *World) {
		w.fill(replicas("shop", 4*7))
		w.Scale("shop", 4*4)
		w.Run(time.Minute)
	}),
	suggestsNothing("that need a node each", kube.Workload{Name: "large", Replicas: 4, CPU: 2000}, 4),
	suggestsNothing("with costs of their own", kube.Workload{
		Name: "ranked", Replicas: 4 * 7, CPU: 500,
		Edit: func(pod *corev1.Pod) { pod.Annotations[corev1.PodDeletionCost] = "7" },
	}, 4*4),
	suggests("scaleDown.keepPaidHour: true", "scaleDown: {keepPaidHour: true}, ", func(w *World) {
		w.fill(job("build", 4, 1800, 20*time.Minute))
	}),
}

func underusedFor(keptBy, keys, words string, edit func(*kube.Workload)) Scenario {
	return Scenario{Name: "status shows a node that is kept by " + keptBy, Modes: withView, Play: func(w *World) {
		small := replicas("small", 1)
		edit(&small)
		w.Start(web(keys))
		w.fill(small)
		underused := w.Status().Pools[0].Underused
		require.Len(w, underused, 1)
		require.EqualValues(w, keptBy, underused[0].By)
		require.Regexp(w, "Underused: "+w.workers()[0].Name+", at .*"+words, w.statusText())
	}}
}

func suggests(setting, keys string, load func(*World)) Scenario {
	return Scenario{Name: "status suggests " + setting + " until it is set", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 40"))
		load(w)
		require.Contains(w, w.statusText(), wouldCostLess+" with "+setting+"\n")
		w.Edit("max: 40", keys+"max: 40")
		w.Run(time.Minute)
		require.NotContains(w, w.Status().Pools[0].WouldSave, setting)
	}}
}

func suggestsNothing(which string, load kube.Workload, shrinkTo int) Scenario {
	return Scenario{Name: "status suggests no compact for pods " + which, Modes: withView, Play: func(w *World) {
		w.Start(web("max: 40"))
		w.fill(load)
		w.Scale(load.Name, shrinkTo)
		w.Run(time.Minute)
		require.Empty(w, w.Status().Pools[0].WouldSave)
	}}
}
