package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// A roll-out goes no faster than its pods can follow, and ends.
var pace = []Scenario{
	{Name: "the next node waits until the pods of the last are Ready", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 3, replace: {when: [image]}"))
		slow := service(9)
		slow.ReadyAfter = 20 * time.Minute
		w.fill(slow)
		w.publish(nextImage)
		w.Until("a server is replaced", 20*time.Minute, func() bool { return len(w.Cloud.Deleted()) == 1 })
		w.Run(5 * time.Minute)
		w.RestartProvider()
		w.Run(10 * time.Minute)
		require.Equal(w, 3+1, w.bought())
		require.Regexp(w, "pod default/service-\\d+ is not Ready", w.statusText())

		w.untilServers(3, ofImage(nextImage), 45*time.Minute)
	}},

	{Name: "a pod that was not Ready before its move holds up no roll-out", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 3, replace: {when: [image]}"))
		w.Deploy(kube.Workload{Name: "crashing", Replicas: 3, CPU: 100, Memory: 100, ReadyAfter: 30 * day})
		w.fill(service(9))
		w.publish(nextImage)
		w.untilServers(3, ofImage(nextImage), time.Hour)
	}},

	{Name: "an interval spaces the replacements, also through a restart", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 3, replace: {when: [image], interval: 30m}"))
		w.fill(service(9))
		w.publish(nextImage)
		for replaced := 1; replaced < 3; replaced++ {
			w.Until("a server is replaced", 30*time.Minute, func() bool { return len(w.Cloud.Deleted()) == replaced })
			w.Run(5 * time.Minute)
			if replaced == 2 {
				w.RestartProvider()
			}
			w.Run(24 * time.Minute)
			require.Equal(w, 3+replaced, w.bought())
			require.Contains(w, w.statusText(), "replace.interval after")
		}
		w.untilServers(3, ofImage(nextImage), 15*time.Minute)
	}},

	{Name: "a roll-out goes on past an unevictable pod on both the old and the new node", Modes: withView,
		Play: func(w *World) {
			w.Start(web("min: 4, max: 4, replace: {when: [image]}"))
			w.fill(service(12))
			w.EachStep(func() { require.LessOrEqual(w, w.count(anyServer), 4+1) })
			w.publish(nextImage)
			old := w.untilReplacing(5 * time.Minute)
			w.untilReady(5, 5*time.Minute)
			w.pinPod("first", old.Name)
			w.pinPod("second", w.newestServer().Name)
			w.Run(90 * time.Minute)
			require.Contains(w, w.statusText(), "default/first")
			require.Contains(w, w.statusText(), "default/second")

			w.Until("the others are replaced", 2*time.Hour, func() bool { return w.count(ofImage(firstImage)) == 1 })
			require.Equal(w, 4+3, w.bought())
		}},

	{Name: "a system pod without a budget holds a roll-out for only its first hour", Modes: withView,
		Play: func(w *World) {
			w.Start(web("max: 1, replace: {when: [image]}"))
			w.Deploy(kube.Workload{Name: "dns", Namespace: "kube-system", Replicas: 1, CPU: 100, Memory: 100})
			w.fill(service(3))
			w.publish(nextImage)
			w.Run(40 * time.Minute)
			require.Equal(w, 1, w.bought())
			require.Contains(w, w.statusText(), "kube-system/dns-1")

			w.untilServers(1, ofImage(nextImage), 30*time.Minute)
			require.Equal(w, 1+1, w.bought())
		}},

	{Name: "a startup taint in the template stops no roll-out", Modes: withView, Play: func(w *World) {
		const key = "node.cilium.io/agent-not-ready"
		w.Start(web("max: 2, replace: {when: [image]}"))
		w.fill(service(6))
		w.Edit("max: 2", "max: 2, taints: ["+key+"=true:NoExecute]")
		w.SetRegistration(func(_ simulator.Server, node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: key, Value: "true", Effect: corev1.TaintEffectNoExecute}}
		})
		w.EachStep(func() {
			for _, n := range w.workers() {
				if n.HasTaint(key) && n.IsReady() {
					w.UpdateNode(n.Name, func(node *corev1.Node) { node.Spec.Taints = nil })
				}
			}
		})
		w.publish(nextImage)
		w.untilServers(2, ofImage(nextImage), 30*time.Minute)
		require.Empty(w, w.Status().Attention)
	}},

	{Name: "oversized keeps its clock over restarts", Modes: withView, Play: func(w *World) {
		w.afterAPeak(1, 0)
		for range 5 {
			w.Run(time.Hour)
			w.RestartProvider()
		}
		w.Run(time.Hour - time.Minute)
		require.Equal(w, 1, w.bought())
		w.untilServers(1, ofType("cx33"), 15*time.Minute)
	}},

	{Name: "an annotated node waits for no proof of an image that has not changed", Modes: withView,
		Play: func(w *World) {
			w.Flags.ScaleDownDelayAfterAdd = 0
			w.Start(web("min: 3, max: 3"))
			w.fill(service(9))
			old := w.workers()[0]
			w.annotate(old, replaceRequest, "true")
			w.Run(time.Minute)
			require.NotContains(w, w.statusText(), "2 of 3")
			require.Contains(w, w.statusText(), "Replacing "+old.Name)
			w.Until("it is gone", 4*time.Minute, func() bool { return len(w.Cloud.Deleted()) == 1 })
		}},

	{Name: "a wait for a proof names its server and its end", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 2, replace: {when: [image], maxSurge: 2}"))
		w.fill(service(6))
		w.publish(nextImage)
		w.untilReady(3, 5*time.Minute)
		ends := time.Now().Add(10 * time.Minute)
		w.Run(time.Minute)
		require.Regexp(w, fmt.Sprintf("Waiting to replace.*%s, until .* %s:\\d\\d UTC",
			w.newestServer().Name, ends.UTC().Format("15")), w.statusText())
	}},

	givesUpWhenStatusSaid("joins", func(w *World) { w.breakServers(newerThan(w.newestServer()), kube.NotReady) }),
	givesUpWhenStatusSaid("drains", func(w *World) {
		w.untilReplacing(time.Minute)
		w.pinPod("pinned", w.workers()[0].Name)
		w.Run(3 * time.Minute)
	}),
}

func givesUpWhenStatusSaid(step string, spoil func(*World)) Scenario {
	return Scenario{Name: "status says how long it waits until a node " + step, Modes: withView, Play: func(w *World) {
		w.Start(web("min: 2, max: 2"))
		w.fill(service(6))
		first, second := w.workers()[0], w.workers()[1]
		w.annotate(first, replaceRequest, "true")
		spoil(w)
		w.Run(time.Minute)
		w.annotate(second, replaceRequest, "true")
		w.Run(time.Minute)
		require.Regexp(w, "Waiting to replace "+second.Name+": .*; it follows "+first.Name, w.statusText())

		present := func() *status.Replacement {
			servers := w.Status().Pools[0].Servers
			i := slices.IndexFunc(servers, func(s status.Server) bool { return s.ID == first.Server })
			return servers[i].Replacement
		}
		promised := present().Deadline
		require.Contains(w, w.statusText(), promised.UTC().Format("15:04 UTC")+" at the latest")
		w.Until("it is given up", time.Hour, func() bool {
			return present() == nil || present().Step == status.GivenUp
		})
		require.WithinDuration(w, promised, time.Now(), 30*time.Second)
	}}
}

// pinPod puts a small pod on a Node, which the autoscaler may not evict.
func (w *World) pinPod(name, node string) {
	w.Deploy(kube.Workload{Name: name, Replicas: 1, CPU: 100, Memory: 100, Edit: func(pod *corev1.Pod) {
		pod.Annotations[safeToEvict] = "false"
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	}})
}
