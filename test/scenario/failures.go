package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// The provider learns from a failure what it rules out, tries something else, and says so.
var failures = []Scenario{
	growsDespiteImage("never join", kube.Silent, everyMode),
	growsDespiteImage("never become Ready", kube.NotReady, withView),

	{Name: "a failed image is tried again on one server, and a newer one at once",
		Modes: everyMode, Play: func(w *World) {
			w.fallBackFromNextImage(kube.Silent)
			w.Run(30 * time.Minute)
			w.RestartProvider()
			w.Scale("service", 21)
			w.untilRunning("service", 18, 3*time.Minute)
			require.Equal(w, 1, w.count(ofImage(nextImage)))
			w.untilRunning("service", 21, 40*time.Minute)

			w.Run(35 * time.Minute) // The pause has doubled.
			w.Scale("service", 24)
			w.untilRunning("service", 24, 3*time.Minute)

			w.publish(laterImage)
			w.Run(time.Minute)
			w.Scale("service", 27)
			w.untilRunning("service", 27, 3*time.Minute)
			require.Equal(w, 1, w.count(ofImage(laterImage)))
			require.NotContains(w, w.statusText(), "earlier image")
		}},

	{Name: "a pool grows although a bad image has made most Nodes NotReady", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 8"))
		w.fill(service(6))
		w.breakServers(ofImage(nextImage), kube.NotReady)
		w.publish(nextImage)
		w.Scale("service", 24)
		w.untilRunning("service", 24, 40*time.Minute)
		w.untilServers(8, ofImage(firstImage), 0)
		require.Equal(w, 2+6+6, w.bought())
	}},

	{Name: "a bad image adds nothing to the backoff of a long stock-out", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 30"))
		w.fill(service(6))
		w.Cloud.SellOut("cx33", "fsn1")
		w.breakServers(ofImage(nextImage), kube.Silent)
		w.publish(nextImage)
		w.Scale("service", 66)
		w.Run(time.Hour)
		w.Cloud.SetStock("cx33", "fsn1", simulator.Unlimited)
		w.Until("a server is bought", 30*time.Minute, func() bool { return w.bought() > 2 })
		w.untilRunning("service", 66, 20*time.Minute)
	}},

	reachesMinDespite("a bad image", "", func(w *World) { w.breakServers(ofImage(nextImage), kube.Silent) }),
	reachesMinDespite("an image whose Nodes are NotReady", "", func(w *World) {
		w.breakServers(ofImage(nextImage), kube.NotReady)
	}),
	reachesMinDespite("a bad address", ", primaryIPs: role=egress", func(w *World) { w.blockThirdOf(4) }),

	{Name: "a Node of a bad image that someone has cordoned stays for them", Modes: withView, Play: func(w *World) {
		w.Flags.EnforceMinSize = true
		w.Start(web("min: 2, max: 2"))
		w.fill(service(6))
		w.breakServers(ofImage(nextImage), kube.NotReady)
		w.publish(nextImage)
		w.Edit("min: 2, max: 2", "min: 3, max: 3")
		w.Run(5 * time.Minute)
		w.UpdateNode(w.newestServer().Name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		w.Run(time.Hour)
		require.Empty(w, w.Cloud.Deleted())
	}},

	{Name: "a pool at zero falls back on the image that it had", Modes: everyMode, Play: func(w *World) {
		w.Start(web("max: 3"))
		w.fill(service(3))
		w.Scale("service", 0)
		w.untilServers(0, anyServer, 30*time.Minute)
		w.breakServers(ofImage(nextImage), kube.Silent)
		w.publish(nextImage)
		w.Scale("service", 3)
		w.untilRunning("service", 3, 40*time.Minute)
		require.Equal(w, 1+1+1, w.bought())
	}},

	{Name: "a repair buys the earlier image, and nothing drifts to the failed one",
		Modes: withView, Play: func(w *World) {
			w.fallBackFromNextImage(kube.Silent)
			w.Edit("max: 10", "max: 10, replace: {when: [image, unhealthy]}")
			bought := w.bought()
			w.Run(time.Hour)
			require.Equal(w, bought, w.bought())

			w.Edit("max: 10", "min: 4, max: 4")
			w.Run(time.Minute)
			dead := w.newestServer()
			w.powerOff(dead)
			w.Until("it is replaced", 30*time.Minute, func() bool { return w.count(sameAs(dead)) == 0 })
			w.untilServers(4, ofImage(firstImage), 10*time.Minute)
		}},

	{Name: "a pool grows past an address whose servers never join", Modes: everyMode, Play: func(w *World) {
		w.blockThirdOf(6)
		w.Start(web("max: 6, primaryIPs: role=egress"))
		w.fill(service(6))
		w.publish(nextImage)
		w.Scale("service", 9)
		w.untilRunning("service", 9, 40*time.Minute)
		w.Run(time.Minute)
		require.Equal(w, 2+1+1, w.bought())
		require.Equal(w, 1, w.count(ofImage(nextImage)), "the image is not blamed")
		require.NotContains(w, w.statusText(), "token")
	}},

	{Name: "status names an address that keeps failing", Modes: everyMode, Play: func(w *World) {
		blocked := w.blockThirdOf(3)
		w.Start(web("max: 6, primaryIPs: role=egress"))
		w.fill(service(6))
		w.publish(nextImage)
		w.Scale("service", 9)
		w.Run(time.Hour)
		w.requireAttention("Primary IP " + blocked.IP)
		require.NotContains(w, w.statusText(), "token")
		require.NotContains(w, w.statusText(), "earlier image")
	}},

	{Name: "a bad address stops no roll-out", Modes: withView, Play: func(w *World) {
		w.blockThirdOf(4)
		w.Start(web("max: 2, primaryIPs: role=egress, replace: {when: [image]}"))
		w.fill(service(6))
		w.publish(nextImage)
		w.untilServers(2, ofImage(nextImage), 90*time.Minute)
		require.Equal(w, 2+1+2, w.bought())
	}},

	{Name: "a bad image stops a roll-out once it has failed on two addresses", Modes: withView, Play: func(w *World) {
		w.addAddresses(5, "fsn1")
		w.Start(web("max: 2, primaryIPs: role=egress, replace: {when: [image]}"))
		w.fill(service(6))
		w.breakServers(ofImage(nextImage), kube.Silent)
		w.publish(nextImage)
		w.Run(2 * time.Hour)
		require.Equal(w, 2+2, w.bought())
		w.requireAttention("stopped replacing")
	}},

	{Name: "a deletion whose action fails is sent again, and the roll-out goes on",
		Modes: withView, Play: func(w *World) {
			w.Start(web("min: 3, max: 3, replace: {when: [image]}"))
			w.fill(service(9))
			w.Cloud.InjectAction(simulator.ActionFault{Command: "delete_server", Times: 1})
			w.publish(nextImage)
			w.untilServers(3, ofImage(nextImage), time.Hour)
			require.Equal(w, 3+3, w.bought())
			require.Equal(w, 3+1, w.Cloud.Requests(deleteRoute))
		}},

	{Name: "status names a deletion that keeps failing", Modes: withView, Play: func(w *World) {
		stuck := w.failDeletionOfAnEmptyNode()
		w.Run(15 * time.Minute)
		w.requireAttention("deletion of server " + stuck.Name)
		w.Cloud.ClearFaults()
		w.untilServers(0, anyServer, 5*time.Minute)
	}},

	{Name: "a failed deletion is not sent again once pods may have come back", Modes: withView, Play: func(w *World) {
		stuck := w.failDeletionOfAnEmptyNode()
		w.Cloud.ClearFaults()
		w.UpdateNode(stuck.Name, func(node *corev1.Node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints,
				func(t corev1.Taint) bool { return t.Key == drainTaint })
			node.Spec.Unschedulable = false
		})
		w.Scale("service", 3)
		w.Run(20 * time.Minute)
		require.Equal(w, 1, w.Cloud.Requests(deleteRoute))
		require.Len(w, w.nodeOf(stuck.ID).Pods, 3)
	}},

	{Name: "a failed deletion is not sent again for a server that has left its pool",
		Modes: withView, Play: func(w *World) {
			stuck := w.failDeletionOfAnEmptyNode()
			w.Cloud.ClearFaults()
			w.Cloud.UpdateServer(stuck.ID, func(s *simulator.Server) { delete(s.Labels, kube.PoolLabel) })
			w.Run(20 * time.Minute)
			require.Equal(w, 1, w.Cloud.Requests(deleteRoute))
		}},
}

const deleteRoute = "DELETE /servers/{id}"

func growsDespiteImage(fault string, health kube.Health, modes []Mode) Scenario {
	return Scenario{Name: "a pool grows although the Nodes of its newest image " + fault,
		Modes: modes, Play: func(w *World) {
			w.fallBackFromNextImage(health)
			require.Equal(w, 2+2+2, w.bought())
			w.Run(time.Minute)
			bothImages := fmt.Sprintf(`%d.*%d|%[2]d.*%[1]d`, firstImage, nextImage)
			if w.Mode.View {
				require.Regexp(w, bothImages, w.eventsOf(w.newestServer().Name))
			}

			w.RestartProvider()
			w.Scale("service", 15)
			w.untilRunning("service", 15, 3*time.Minute)
			require.Regexp(w, "earlier image.*"+bothImages, fmt.Sprint(w.Status().Attention))
		}}
}

// reachesMinDespite has a pool of fixed size, from which the autoscaler by itself removes nothing.
func reachesMinDespite(fault, keys string, cause func(*World)) Scenario {
	return Scenario{Name: "a pool reaches its min despite " + fault, Modes: withView, Play: func(w *World) {
		cause(w)
		w.Flags.EnforceMinSize = true
		w.Start(web("min: 2, max: 2" + keys))
		w.fill(service(6))
		w.publish(nextImage)
		w.Edit("min: 2, max: 2", "min: 3, max: 3")
		w.Scale("service", 9)
		w.untilRunning("service", 9, 40*time.Minute)
		require.Equal(w, 2+1+1, w.bought())
	}}
}

// fallBackFromNextImage grows the pool web from two nodes to four, just after a bad image has been published.
func (w *World) fallBackFromNextImage(health kube.Health) {
	w.Helper()
	w.Start(web("max: 10"))
	w.fill(service(6))
	w.breakServers(ofImage(nextImage), health)
	w.publish(nextImage)
	w.Scale("service", 12)
	w.untilRunning("service", 12, 40*time.Minute)
}

// blockThirdOf adds addresses, and returns the one whose servers never reach the cluster.
func (w *World) blockThirdOf(addresses int) simulator.PrimaryIP {
	w.addAddresses(addresses, "fsn1")
	all := w.Cloud.PrimaryIPs()
	blocked := all[len(all)-addresses+2]
	w.breakServers(func(s simulator.Server) bool { return s.PrimaryIP == blocked.ID }, kube.Silent)
	return blocked
}

// failDeletionOfAnEmptyNode returns just after Hetzner has accepted, and failed, the deletion of the only server.
func (w *World) failDeletionOfAnEmptyNode() simulator.Server {
	w.Helper()
	w.Start(web("max: 1"))
	w.fill(service(3))
	w.Cloud.InjectAction(simulator.ActionFault{Command: "delete_server"})
	w.Scale("service", 0)
	w.Until("it is deleted", 20*time.Minute, func() bool { return w.Cloud.Requests(deleteRoute) == 1 })
	w.Run(step)
	return w.newestServer()
}
