package scenario

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const repairing = "replace: {when: [unhealthy]}"

// Repair knows when to stop, and when to go on.
var limitsOfRepair = []Scenario{
	{Name: "repairs slow down for a pod that kills each node", Modes: withView, Long: true, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, " + repairing))
		w.fill(service(9))
		w.deployKiller(45 * time.Minute)
		for range 4 {
			w.Run(6 * time.Hour)
			w.RestartProvider()
		}
		w.Logf("%d repairs in a day", w.bought()-3)
		require.LessOrEqual(w, w.bought()-3, 28/2, "half as many as without pauses")
		require.Less(w, time.Since(w.newestServer().Created), 7*time.Hour, "the pool is not given up")
	}},

	{Name: "the third repair in a row waits, and names the workloads", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 1, max: 1, " + repairing))
		w.fill(service(1))
		w.deployKiller(20 * time.Minute)
		w.Until("two nodes are repaired", 90*time.Minute, func() bool { return len(w.Cloud.Deleted()) == 2 })
		w.Until("the third dies", 30*time.Minute, func() bool { return w.count(isRunning) == 0 })
		w.Run(15 * time.Minute)
		w.requireAttention("3 repairs in a row")
		for _, dead := range w.Cloud.Deleted() {
			w.requireAttention(dead.Name + " ran default/ReplicaSet/killer")
		}

		w.RestartProvider()
		w.Run(10 * time.Minute)
		require.Equal(w, 1+2, w.bought())
		w.untilReplacing(10 * time.Minute)
	}},

	{Name: "a fault of the whole cluster starts no repair in small pools", Modes: withView, Play: func(w *World) {
		const keys = "min: 1, max: 1, " + repairing
		w.Start(web(keys), pool("api", keys), pool("jobs", keys))
		w.fill(service(9))
		w.Run(10 * time.Minute)
		w.breakServers(anyServer, kube.Silent)
		w.Run(90 * time.Minute)
		require.Equal(w, 3, w.bought())
		w.requireAttention("a fifth of all pools")
	}},

	{Name: "two dead nodes of four are repaired after a calm hour", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 4, max: 4, " + repairing))
		w.fill(service(12))
		w.EachStep(func() { require.LessOrEqual(w, w.count(anyServer), 4+1) })
		for _, s := range w.Cloud.Servers()[:2] {
			w.powerOff(s)
		}
		w.Run(time.Hour)
		require.Equal(w, 4, w.bought())
		w.untilServers(4, isRunning, 25*time.Minute)
		require.Equal(w, 4+2, w.bought())
	}},

	deadGoesFirst("address", "primaryIPs: role=egress, ", 3, func(w *World) { w.addAddresses(3, "fsn1") }),
	deadGoesFirst("share of the quota", "", 3, func(w *World) { w.Cloud.SetQuota(3) }),
	deadGoesFirst("share of the Primary IPs' quota", "", 3, func(w *World) { w.Cloud.SetPrimaryIPQuota(6) }),
	deadGoesFirst("placement slot", "placementGroup: spread, ", 10, func(*World) {}),

	{Name: "a dead node that cannot be drained holds up no other repair", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 10, max: 10, " + repairing))
		w.fill(service(30))
		stuck := job("stuck", 1, 100, 7*day)
		stuck.Edit = func(pod *corev1.Pod) {
			pod.Annotations[safeToEvict] = "false"
			pod.Spec.Tolerations = []corev1.Toleration{
				{
					Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists,
					Effect: corev1.TaintEffectNoExecute,
				},
			}
		}
		w.fill(stuck)
		first := w.serverRunning("stuck")
		w.powerOff(first)
		w.Run(30 * time.Minute)
		require.Equal(w, 1, w.count(sameAs(first)))
		w.requireAttention("default/stuck")

		w.powerOff(w.Cloud.Servers()[5])
		w.Run(10 * time.Minute)
		w.untilRunning("service", 30, 3*time.Minute)
		require.Equal(w, 10+2, w.bought())
	}},

	{Name: "a dead node that cannot be deleted holds up no other repair", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 10, max: 10, " + repairing))
		w.fill(service(30))
		w.Cloud.Inject(simulator.Fault{Route: "DELETE /servers/{id}", Status: 423, Code: "locked"})
		for _, s := range w.Cloud.Servers()[:2] {
			w.powerOff(s)
			w.Run(10 * time.Minute)
			w.untilRunning("service", 30, 5*time.Minute)
			w.Run(15 * time.Minute)
		}
		require.Equal(w, 10+2, w.bought())
	}},

	{Name: "a repair keeps a new server that is silent for a while", Modes: withView, Play: func(w *World) {
		dead, added := w.untilRepairIsOffered()
		w.breakServers(sameAs(added), kube.Silent)
		w.Run(90 * time.Second)
		w.healServers()
		w.untilServers(3, isRunning, time.Hour)
		require.Equal(w, dead.ID, w.Cloud.Deleted()[0].ID)
		require.Equal(w, 3+1, w.bought())
	}},

	{Name: "the next repair comes in minutes if the new server dies too", Modes: withView, Play: func(w *World) {
		_, added := w.untilRepairIsOffered()
		w.powerOff(added)
		w.untilReplacing(15 * time.Minute)
		w.untilRunning("service", 9, 3*time.Minute)
	}},

	{Name: "the autoscaler and a repair do not both buy for one node", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 6, " + repairing))
		w.fill(service(9))
		w.powerOff(w.newestServer())
		w.untilServers(3, isRunning, 25*time.Minute)
		w.Run(15 * time.Minute)
		require.Equal(w, 3+1, w.bought())
		require.Equal(w, 9, w.Snapshot().Running("service"))
	}},

	{Name: "a node that flaps costs one server", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, " + repairing))
		w.fill(service(9))
		flapping, began := w.newestServer(), time.Now()
		w.breakServers(func(s simulator.Server) bool {
			return s.ID == flapping.ID && time.Since(began)%(30*time.Minute) < 11*time.Minute
		}, kube.NotReady)
		w.Run(2 * time.Hour)
		require.Equal(w, 3+1, w.bought())
		require.Equal(w, 9, w.Snapshot().Running("service"))
	}},

	{Name: "a full disk is reported and not repaired", Modes: withView, Play: func(w *World) {
		w.Start(web("min: 3, max: 3, " + repairing))
		w.fill(service(9))
		w.Run(10 * time.Minute)
		full := w.workers()[0]
		w.UpdateNode(full.Name, func(node *corev1.Node) {
			pressure := node.Status.Conditions[0]
			pressure.Type = corev1.NodeDiskPressure
			pressure.LastTransitionTime.Time = time.Now()
			node.Status.Conditions = append(node.Status.Conditions, pressure)
		})
		w.Run(time.Hour)
		require.Equal(w, 3, w.bought())
		w.requireAttention(full.Name)
	}},
}

// deployKiller runs a small pod that switches off each server on which it has run for so long.
func (w *World) deployKiller(after time.Duration) {
	w.Deploy(kube.Workload{Name: "killer", Replicas: 1, CPU: 100, Memory: 100})
	var victim int64
	var since time.Time
	w.EachStep(func() {
		switch s := w.serverRunning("killer"); {
		case s.ID != victim:
			victim, since = s.ID, time.Now()
		case victim != 0 && time.Since(since) >= after:
			w.powerOff(s)
		}
	})
}

// deadGoesFirst fills a pool that can have no server beyond its max.
func deadGoesFirst(what, keys string, size int, limit func(*World)) Scenario {
	name := "a dead node goes first if its own " + what + " is needed"
	return Scenario{Name: name, Modes: withView, Play: func(w *World) {
		limit(w)
		w.Start(web(fmt.Sprintf("%smin: %d, max: %[2]d, %s", keys, size, repairing)))
		w.fill(service(3 * size))
		w.powerOff(w.newestServer())
		w.Run(10 * time.Minute)
		w.untilRunning("service", 3*size, 10*time.Minute)
		require.Equal(w, size+1, w.bought())
	}}
}

// untilRepairIsOffered returns a dead server and its Ready successor. The autoscaler removes nothing for 45 minutes.
func (w *World) untilRepairIsOffered() (dead, added simulator.Server) {
	w.Helper()
	w.Flags.ScaleDownDelayAfterAdd = 45 * time.Minute
	w.Start(web("min: 3, max: 3, " + repairing))
	w.Deploy(service(9))
	w.untilRunning("service", 9, 5*time.Minute)
	w.Run(15 * time.Minute)
	dead = w.newestServer()
	w.powerOff(dead)
	w.untilReplacing(15 * time.Minute)
	w.untilRunning("service", 9, 2*time.Minute)
	w.Run(time.Minute)
	return dead, w.newestServer()
}
