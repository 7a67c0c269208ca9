package scenario

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// A replacement that goes wrong costs a few servers at most, and holds nothing else up.
var setbacks = []Scenario{
	{Name: "a pod that needs a label set by hand costs one try", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 6, replace: {when: [image]}"))
		w.fill(service(3))
		old := w.workers()[0]
		w.UpdateNode(old.Name, func(node *corev1.Node) { node.Labels["disk"] = "fast" })
		w.fill(kube.Workload{Name: "picky", Replicas: 1, CPU: 100, Memory: 100, Edit: func(pod *corev1.Pod) {
			pod.Spec.NodeSelector = map[string]string{"disk": "fast"}
		}})
		w.publish(nextImage)
		for i := range 45 {
			w.Deploy(kube.Workload{
				Name: fmt.Sprint("cron", i), Replicas: 1, CPU: 10, Memory: 10, Length: 2 * time.Minute,
			})
			w.Run(2 * time.Minute)
		}
		require.Equal(w, 1+1, w.bought())
		w.requireAttention("default/picky")
	}},

	{Name: "the first of several servers proves a new image, and only the rest follow",
		Modes: withView, Play: func(w *World) {
			w.Start("web: {serverType: cx43, location: fsn1, max: 3, replace: {when: [serverType]}}")
			w.fill(service(7))
			w.publish(nextImage)
			w.Edit("cx43", "cx33")
			w.Run(10 * time.Minute)
			require.Equal(w, 1+1, w.bought())

			w.untilServers(3, ofType("cx33"), 20*time.Minute)
			require.Equal(w, 1+3, w.bought())
			w.requireCapacityKept(1)
		}},

	{Name: "a replacement that was given up becomes a member once pods need it", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 6, replace: {when: [image]}"))
		w.fill(service(6))
		w.publish(nextImage)
		old := w.untilReplacing(5 * time.Minute)
		w.untilReady(3, 5*time.Minute)
		w.Deploy(job("pinned", 1, 100, 5*time.Minute))
		w.annotate(old, scaleDownDisabled, "true")
		w.Run(time.Minute)
		w.Scale("service", 9)
		w.Until("the other one is replaced", 30*time.Minute, func() bool { return w.count(ofImage(firstImage)) == 1 })
		require.Equal(w, 2+2, w.bought())
	}},

	{Name: "a node that was not drained is repaired at once when it dies", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 1, max: 1, replace: {when: [image, unhealthy]}"))
		w.fill(service(3))
		server := w.newestServer()
		w.publish(nextImage)
		old := w.untilReplacing(5 * time.Minute)
		w.annotate(old, scaleDownDisabled, "true")
		w.Run(20 * time.Minute)
		w.annotate(old, scaleDownDisabled, "false")

		w.powerOff(server)
		w.untilServers(1, ofImage(nextImage), 15*time.Minute)
	}},

	{Name: "a person can end the pause after a node that was not drained", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 1, max: 1, replace: {when: [image]}"))
		w.fill(service(3))
		w.publish(nextImage)
		old := w.untilReplacing(5 * time.Minute)
		w.annotate(old, scaleDownDisabled, "true")
		w.Run(20 * time.Minute)
		w.annotate(old, scaleDownDisabled, "false")
		w.Run(10 * time.Minute)
		require.Equal(w, 1+1, w.bought())

		w.Cloud.UpdateServer(old.Server, func(s *simulator.Server) { delete(s.Labels, config.NotDrainedLabel) })
		w.untilServers(1, ofImage(nextImage), 20*time.Minute)
	}},

	{Name: "a person can lift a stop", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 1, max: 1, replace: {when: [image]}"))
		w.fill(service(3))
		old := w.newestServer()
		w.breakServers(newerThan(old), kube.Silent)
		w.publish(nextImage)
		w.Run(30 * time.Minute)
		w.requireAttention(config.ReplacementFailedLabel)

		w.healServers()
		w.Cloud.UpdateServer(old.ID, func(s *simulator.Server) { delete(s.Labels, config.ReplacementFailedLabel) })
		w.untilServers(1, ofImage(nextImage), 20*time.Minute)
	}},

	{Name: "a dead node with a volume is repaired only in its location", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 1, max: 1, fallbacks: [{location: nbg1}, {serverType: cpx32}], replace: {when: [unhealthy]}"))
		w.fill(kube.Workload{Name: "database", Replicas: 1, CPU: 3000, Memory: 1000, VolumeIn: "fsn1"})
		w.Cloud.SellOut("cx33", "fsn1")
		w.powerOff(w.newestServer())
		w.Run(10 * time.Minute)
		w.untilRunning("database", 1, 5*time.Minute)
		require.Equal(w, 1+1, w.bought())
	}},

	{Name: "replacements that take turns to fail are paused together", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 2, replace: {when: [image], maxSurge: 2}"))
		w.fill(service(6))
		w.breakServers(newerThan(w.newestServer()), kube.Silent)
		for _, n := range w.workers() {
			w.annotate(n, replaceRequest, "true")
			w.Run(8 * time.Minute)
		}
		w.Run(100 * time.Minute)
		require.LessOrEqual(w, w.bought(), 2+2*2)
	}},

	{Name: "a server that has become a member is not taken for a replacement again",
		Modes: withView, Play: func(w *World) {
			w.Start(web("min: 2, max: 2"))
			w.fill(service(6))
			old, other := w.workers()[0], w.workers()[1]
			w.annotate(old, replaceRequest, "true")
			w.untilReplacing(time.Minute)
			w.annotate(old, replaceRequest, "false")
			w.Cloud.RemoveServer(other.Server)
			w.Scale("service", 3)
			w.Run(time.Hour)
			w.ResetStats()

			w.Edit("max: 2", "max: 2, replace: {when: [unhealthy]}")
			w.Run(20 * time.Minute)
			w.requireCapacityKept(2)
		}},

	{Name: "drains go on after a server is moved to another pool during its own",
		Modes: everyMode, Play: func(w *World) {
			w.Start(web("max: 4"), pool("api", "max: 0"))
			w.fillWithSlowPods(4, 3*time.Minute)
			w.Scale("service", 0)
			w.Cloud.UpdateServer(w.untilDraining(15*time.Minute).Server, func(s *simulator.Server) {
				s.Labels[kube.PoolLabel] = "api"
			})
			w.Run(4 * time.Minute)
			w.requireDrainsGoOn()
		}},

	{Name: "a bad image that a repair has bought costs one server", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, replace: {when: [unhealthy]}"))
		w.fill(service(9))
		w.breakServers(func(s simulator.Server) bool {
			return s.Image == nextImage && time.Since(s.Created) >= 5*time.Minute
		}, kube.NotReady)
		w.publish(nextImage)
		w.powerOff(w.newestServer())
		w.Run(time.Hour)
		w.RestartProvider()
		w.Run(30 * time.Minute)
		require.Equal(w, 3+1+1, w.bought())
		w.untilServers(3, ofImage(firstImage), 0)
		w.untilRunning("service", 9, 0)
		w.requireAttention("earlier image")
	}},

	{Name: "a passing join outage does not keep a pool of one from its repair", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 1, max: 1, replace: {when: [unhealthy]}"))
		w.fill(service(3))
		w.Run(time.Hour)
		w.breakServers(anyServer, kube.Silent)
		w.powerOff(w.newestServer())
		w.Run(29 * time.Minute)
		require.Equal(w, 1+1, w.bought())

		w.healServers()
		w.untilRunning("service", 3, 30*time.Minute)
	}},
}
