package scenario

import (
	"fmt"
	"math/rand/v2"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// badDays have every feature on, and nobody to help. troubles.go has what goes wrong, and audit.go what must hold.
var badDays = []Scenario{
	getsThrough(2, 0, Sidecar),
	getsThrough(30, 1, CompiledIn),
	getsThrough(30, 2, Sidecar),
	getsThrough(30, 3, CompiledIn),
}

const (
	ourUserData, theirUserData = "join-ours", "join-theirs"
	replaceAll                 = "when: [unhealthy, image, cloudInit, serverType, addresses, fallback, oversized]"
)

var threePools = []string{
	web("max: 30, maxMonthlyCost: 900, sizes: [cx43, cx53], fallbacks: [{location: nbg1}, {serverType: cpx32}], " +
		"cloudInit: " + ourUserData + "-0, firewalls: [edge], firewallSync: exact, scaleDown: {compact: true}, " +
		"replace: {" + replaceAll + ", maxSurge: 2, windows: ['Mon-Fri 06:00-20:00']}"),
	pool("ci", "max: 10, autoFallbacks: true, labels: {pool: ci}, taints: ['pool=ci:NoSchedule'], "+
		"cloudInit: "+ourUserData+"-0, scaleDown: {keepPaidHour: true}, replace: {when: [unhealthy]}"),
	pool("edge", "min: 3, max: 5, fallbacks: [{serverType: cpx32}], labels: {pool: edge}, "+
		"taints: ['pool=edge:NoSchedule'], cloudInit: "+ourUserData+"-0, primaryIPs: role=egress, "+
		"network: k8s, placementGroup: spread, replace: {"+replaceAll+", maxAge: 7d, interval: 10m}"),
}

func getsThrough(days int, seed uint64, mode Mode) Scenario {
	name := fmt.Sprintf("three pools get through %d bad days, seed %d", days, seed)
	return Scenario{Name: name, Modes: []Mode{mode}, Long: days > 2, Play: func(w *World) {
		w.Flags.ScanInterval, w.Flags.EnforceMinSize = waveScan, true
		w.addAddresses(7, "fsn1")
		w.SetRegistration(withPoolTaint)
		w.runNeighbour()
		troubles := newTroubles(w, seed)
		w.Start(threePools...)

		Wave{CoresAtNoon: 24, Seed: seed}.Deploy(w)
		w.Deploy(inPool("edge", kube.Workload{
			Name: "ingress", Replicas: 3, CPU: 2200, Memory: 1500, OnePerNode: true, MaxUnavailable: new(1),
		}))
		w.Deploy(inPool("edge", kube.Workload{Name: "database", Replicas: 1, CPU: 500, Memory: 500, LocalVolume: true}))
		end := time.Now().Add(time.Duration(days) * day)
		w.submitJobs(seed, end)
		audit := newAudit(w, troubles)

		troubles.strikeUntil(end)
		w.Run(12 * time.Hour)
		audit.conclude()
	}}
}

// withPoolTaint is the kubelet's side of the labels and taints in threePools.
func withPoolTaint(s simulator.Server, node *corev1.Node) {
	if name := s.Labels[kube.PoolLabel]; name != "web" {
		node.Labels["pool"] = name
		node.Spec.Taints = []corev1.Taint{{Key: "pool", Value: name, Effect: corev1.TaintEffectNoSchedule}}
	}
}

func inPool(name string, workload kube.Workload) kube.Workload {
	edit := workload.Edit
	workload.Edit = func(pod *corev1.Pod) {
		pod.Spec.NodeSelector = map[string]string{"pool": name}
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "pool", Value: name}}
		if edit != nil {
			edit(pod)
		}
	}
	return workload
}

// submitJobs starts a pipeline about every three hours.
func (w *World) submitJobs(seed uint64, end time.Time) {
	random, next, pipelines := rand.New(rand.NewPCG(seed, 1)), time.Now(), 0
	w.EachStep(func() {
		if now := time.Now(); now.After(next) && now.Before(end) {
			pipelines++
			length := between(random, 2*time.Minute, 20*time.Minute)
			w.Deploy(inPool("ci", job(fmt.Sprint("pipeline", pipelines), 1+random.IntN(6), 1800, length)))
			next = now.Add(time.Duration(random.ExpFloat64() * float64(3*time.Hour)))
		}
	})
}

// runNeighbour runs a second cluster in the project, whose pool is also called web. Its load never changes.
func (w *World) runNeighbour() {
	other := NewWorld(w.T, Sidecar, w.start)
	other.Cloud, other.Cluster = w.Cloud, kube.New(w.Cloud)
	other.ViewClient, other.Flags.ScanInterval = other.Connect(), 5*time.Minute
	other.breakServers(func(s simulator.Server) bool { return s.UserData != theirUserData }, kube.Silent)
	other.Start(web("max: 2, cloudInit: " + theirUserData))
	other.fill(service(6))
	w.EachStep(func() {
		if now := time.Now(); !now.Before(other.nextLoop) {
			other.nextLoop = now.Add(other.Flags.ScanInterval)
			other.Step()
			synctest.Wait()
			other.Autoscaler.Loop()
		}
	})
}
