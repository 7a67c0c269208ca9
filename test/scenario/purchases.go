package scenario

import (
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// A replacement buys what the old node's pods need, or nothing. Seven pods of the service fill a cx43 or a cpx42.
var purchases = []Scenario{
	{Name: "a full node of a larger type is replaced by as many as its pods need",
		Modes: withView, Play: func(w *World) {
			w.Start("web: {serverType: cx43, location: fsn1, max: 5, replace: {when: [serverType]}}")
			w.fill(service(7))
			w.Edit("cx43", "cx33")
			w.untilServers(3, ofType("cx33"), 20*time.Minute)
			require.Equal(w, 1+3, w.bought())
			require.Equal(w, 7, w.Stats().Evictions)
			w.requireCapacityKept(1)
		}},

	{Name: "a node with an emptyDir buys nothing under stock flags", Modes: withView, Play: func(w *World) {
		scratch := service(3)
		scratch.Edit = func(pod *corev1.Pod) {
			onDisk := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
			pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: onDisk}}
		}
		w.Start(web("max: 3, replace: {when: [image]}"))
		w.fill(scratch)
		w.publish(nextImage)
		w.Run(time.Hour)
		require.Equal(w, 1, w.bought())
		require.Contains(w, w.statusText(), "--skip-nodes-with-local-storage")
	}},

	{Name: "a fallback is left for several servers that cost less together", Modes: withView, Play: func(w *World) {
		w.fillFallback("max: 5, fallbacks: [{serverType: cpx42}], replace: {when: [fallback]}", service(7))
		w.untilServers(3, ofType("cx33"), 90*time.Minute)
		require.Equal(w, 1+3, w.bought())
		w.requireCapacityKept(1)
	}},

	{Name: "a fallback stays while the servers that its pods need cost more together",
		Modes: withView, Play: func(w *World) {
			w.fillFallback("max: 5, fallbacks: [{serverType: cx43}], replace: {when: [fallback]}", service(7))
			w.Run(90 * time.Minute)
			require.Equal(w, 1, w.bought())

			w.Scale("service", 3)
			w.untilServers(1, ofType("cx33"), 30*time.Minute)
		}},

	{Name: "a fallback stays while the servers that its pods need pass the max", Modes: withView, Play: func(w *World) {
		w.fillFallback("max: 2, fallbacks: [{serverType: cpx42}], replace: {when: [fallback]}", service(7))
		w.Run(90 * time.Minute)
		require.Equal(w, 1, w.bought())

		w.Edit("max: 2", "max: 3")
		w.untilServers(3, ofType("cx33"), 30*time.Minute)
	}},

	tiedBy("a volume", kube.Workload{VolumeIn: "nbg1"}),
	tiedBy("a spread", kube.Workload{SpreadOverLocations: true}),
	tiedBy("a selector", kube.Workload{Edit: func(pod *corev1.Pod) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyRegion: "nbg1"}
	}}),
	tiedBy("an affinity", kube.Workload{Edit: func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: kube.NodesWith(corev1.LabelTopologyRegion, "nbg1"),
		}}
	}}),

	undrainable("a budget that allows nothing", "budget default/guard", kube.Workload{MaxUnavailable: new(0)}),
	undrainable("a pod that is not safe to evict", "pod default/guard-1", kube.Workload{
		Edit: func(pod *corev1.Pod) { pod.Annotations[safeToEvict] = "false" },
	}),
	undrainable("a pod without a controller", "pod default/guard-1", kube.Workload{
		Edit: func(pod *corev1.Pod) { pod.OwnerReferences = nil },
	}),

	{Name: "a sold-out server is replaced from the next choice that costs no more",
		Modes: withView, Play: func(w *World) {
			w.Start(web("max: 2, fallbacks: [{serverType: cpx32}, {location: nbg1}], replace: {when: [image]}"))
			w.fill(service(6))
			w.Cloud.SellOut("cx33", "fsn1")
			w.publish(nextImage)
			w.untilServers(2, inNuremberg, time.Hour)
			require.Equal(w, 2+2, w.bought())
		}},

	{Name: "only a repair buys a more expensive choice", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 2, max: 2, fallbacks: [{serverType: cpx32}], replace: {when: [image, unhealthy]}"))
		w.fill(service(6))
		w.Cloud.SellOut("cx33", "fsn1")
		w.publish(nextImage)
		w.Run(time.Hour)
		require.Equal(w, 2, w.bought())
		require.Contains(w, w.statusText(), "sold out")

		w.powerOff(w.newestServer())
		w.Run(10 * time.Minute)
		w.untilRunning("service", 6, 5*time.Minute)
		require.Equal(w, 1, w.count(ofType("cpx32")))
	}},

	{Name: "a pool above its ceiling leaves a fallback", Modes: withView, Play: func(w *World) {
		w.fillFallback("max: 5, maxMonthlyCost: 200, fallbacks: [{serverType: cpx32}], replace: {when: [fallback]}",
			service(9))
		w.Edit("maxMonthlyCost: 200", "maxMonthlyCost: 20")
		w.untilServers(3, ofType("cx33"), 2*time.Hour)
		w.requireCapacityKept(3)
	}},

	{Name: "a ceiling refuses a replacement that raises the cost", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 5, maxMonthlyCost: 20, replace: {when: [serverType]}"))
		w.fill(service(6))
		w.Edit("cx33", "cpx32")
		w.Run(30 * time.Minute)
		require.Equal(w, 2, w.bought())
		require.Contains(w, w.statusText(), "ceiling")

		w.Edit("maxMonthlyCost: 20", "maxMonthlyCost: 80")
		w.untilServers(2, ofType("cpx32"), 30*time.Minute)
	}},
}

// fillFallback runs a workload on the fallback of web, and then ends the stock-out.
func (w *World) fillFallback(keys string, workload kube.Workload) {
	w.Helper()
	w.Cloud.SellOut("cx33", "fsn1")
	w.Start(web(keys))
	w.fill(workload)
	w.Cloud.SetStock("cx33", "fsn1", simulator.Unlimited)
}

// tiedBy has two nodes on a fallback in nbg1, and ties one of them there.
func tiedBy(tie string, tied kube.Workload) Scenario {
	return Scenario{Name: "a node that " + tie + " ties to its location is replaced only there",
		Modes: withView, Play: func(w *World) {
			w.fillFallback("max: 4, fallbacks: [{serverType: "+
				"cpx32, location: nbg1}], replace: {when: [fallback, image]}",
				service(3))
			w.Cloud.SellOut("cx33", "fsn1")
			tied.Name, tied.Replicas, tied.CPU, tied.Memory = "tied", 1, 3500, 1000
			w.fill(tied)
			w.Cloud.SetStock("cx33", "fsn1", simulator.Unlimited)
			w.Run(90 * time.Minute)
			require.Equal(w, 2+1, w.bought())
			require.Equal(w, 1, w.count(inNuremberg))

			w.publish(nextImage)
			w.untilServers(2, ofImage(nextImage), 40*time.Minute)
			require.Equal(w, 1, w.count(inNuremberg))
			w.requireCapacityKept(2)
		}}
}

// undrainable puts a small pod on one of two nodes, which keeps the autoscaler from draining it.
func undrainable(blocker, named string, guard kube.Workload) Scenario {
	return Scenario{Name: "nothing is bought for a node with " + blocker, Modes: withView, Play: func(w *World) {
		w.Start(web("max: 4, replace: {when: [image]}"))
		w.fill(service(6))
		guard.Name, guard.Replicas, guard.CPU, guard.Memory = "guard", 1, 100, 100
		w.Deploy(guard)
		w.publish(nextImage)
		w.Run(time.Hour)
		require.Equal(w, 2+1, w.bought())
		require.Equal(w, 1, w.count(ofImage(firstImage)))
		require.Contains(w, w.statusText(), named)
		require.Contains(w, w.eventsOf(w.workers()[0].Name), named)

		w.Scale("guard", 0)
		w.untilServers(2, ofImage(nextImage), 10*time.Minute)
	}}
}
