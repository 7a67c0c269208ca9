package scenario

import (
	"encoding/json"
	"os"
	"regexp"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// guides check what docs/guides and docs/operating.md promise, with the pools that they give.
var guides = []Scenario{
	{Name: "the production guide keeps three servers, repairs one, and grows by sizes to its max",
		Modes: withView, Play: func(w *World) {
			w.followGuide("production-pool")
			w.untilServers(3, isRunning, 5*time.Minute)
			w.Run(15 * time.Minute)
			dead := w.newestServer()
			w.powerOff(dead)
			w.Until("the dead server is gone", 40*time.Minute, func() bool { return w.count(sameAs(dead)) == 0 })
			require.Equal(w, 3, w.count(isRunning))

			w.Deploy(service(9))
			for replicas := 12; replicas <= 99; replicas += 3 {
				w.Scale("service", replicas)
				w.Run(2 * time.Minute)
			}
			require.Positive(w, w.count(ofType("cx53")))
			require.Equal(w, 24, w.count(ofType("cx33"))+2*w.count(ofType("cx43"))+4*w.count(ofType("cx53")))
		}},

	{Name: "the production guide rides out a stock-out under its ceiling, and moves back",
		Modes: withView, Play: func(w *World) {
			w.sellOutEverywhere("cx33", "cx43", "cx53")
			w.followGuide("production-pool")
			w.Deploy(service(3 * 16))
			w.untilRunning("service", 3*15, 30*time.Minute)
			w.Run(10 * time.Minute)
			w.untilServers(15, ofType("cpx32"), step)

			w.Scale("service", 3*3)
			w.Run(30 * time.Minute)
			w.Cloud.SetStock("cx33", "nbg1", simulator.Unlimited)
			w.Until("the expensive servers are gone", 2*time.Hour, func() bool { return w.count(ofType("cpx32")) == 0 })
			w.untilRunning("service", 3*3, time.Minute)

			w.Cloud.SetStock("cx33", "fsn1", simulator.Unlimited)
			w.Until("all servers are back", 2*time.Hour, func() bool { return w.count(inNuremberg) == 0 })
		}},

	{Name: "the CI guide starts at zero, keeps the paid hour, and stops at its max",
		Modes: withView, Play: func(w *World) {
			w.followCIGuide()
			w.Run(5 * time.Minute)
			require.Zero(w, w.bought())
			w.Deploy(ciJob("burst", 21, 5*time.Minute))
			w.Run(30 * time.Minute)
			w.Deploy(ciJob("next", 20, 5*time.Minute))
			w.untilServers(0, anyServer, 30*time.Minute)
			require.Equal(w, 20, w.bought())
			require.Equal(w, 21+20, w.Stats().FinishedJobs)
			require.Zero(w, w.Stats().Evictions)
		}},

	{Name: "the CI guide buys five of its expensive fallback", Modes: withView, Play: func(w *World) {
		w.sellOutEverywhere("cx43")
		w.followCIGuide()
		w.Deploy(ciJob("burst", 8, time.Hour))
		w.Run(30 * time.Minute)
		w.untilServers(5, ofType("cpx42"), step)
	}},

	{Name: "the image guide rolls one server and then two at a time, and rolls back",
		Modes: withView, Play: func(w *World) {
			w.followGuide("new-image")
			w.fill(service(3 * 5))
			most := 0
			w.EachStep(func() { most = max(most, w.count(isRunning)) })
			w.publish(nextImage)
			w.untilReplacing(3 * time.Minute)
			w.Run(10 * time.Minute)
			require.Equal(w, 5+1, w.bought())
			require.True(w, w.Status().Fails())
			w.untilServers(5, ofImage(nextImage), time.Hour)
			w.Run(time.Minute)
			require.False(w, w.Status().Fails())
			require.Equal(w, 5+2, most)

			w.Cloud.RemoveImage(nextImage)
			w.untilServers(5, ofImage(firstImage), time.Hour)
			w.requireCapacityKept(5)
		}},

	{Name: "the image guide pays for one server of a bad image", Modes: withView, Play: func(w *World) {
		w.followGuide("new-image")
		w.fill(service(3 * 3))
		w.breakServers(ofImage(nextImage), kube.NotReady)
		w.publish(nextImage)
		w.Run(2 * time.Hour)
		require.Equal(w, 3+1, w.bought())
		w.requireAttention("stopped replacing")
		w.requireCapacityKept(3)
	}},

	{Name: "the autoscaler alone removes a dead node after 20 minutes, but not at the min",
		Modes: withView, Play: func(w *World) {
			w.Start(web("min: 2, max: 3"))
			w.fill(service(3 * 3))
			w.powerOff(w.newestServer())
			w.Scale("service", 3*2)
			took := w.untilServers(2, isRunning, 30*time.Minute)
			require.GreaterOrEqual(w, took, 20*time.Minute)

			w.powerOff(w.newestServer())
			w.Run(time.Hour)
			require.Equal(w, 2, w.count(anyServer))
		}},
}

// followGuide starts with the pools of a guide's chart values, and its enforceMinSize.
func (w *World) followGuide(name string) {
	page, err := os.ReadFile("../../docs/guides/" + name + ".md")
	require.NoError(w, err)
	var values struct {
		Autoscaler struct{ EnforceMinSize bool }
		Pools      map[string]json.RawMessage
	}
	defaults, err := os.ReadFile("../../charts/hetzner-autoscaler/values.yaml")
	require.NoError(w, err)
	require.NoError(w, yaml.Unmarshal(defaults, &values))
	require.NoError(w, yaml.Unmarshal(regexp.MustCompile("(?s)```yaml\n(.*?) *```").FindSubmatch(page)[1], &values))
	var pools []string
	for name, entry := range values.Pools {
		pools = append(pools, name+": "+string(entry))
	}
	w.Flags.EnforceMinSize = values.Autoscaler.EnforceMinSize
	w.Start(pools...)
}

var ciTaint = corev1.Taint{Key: "role", Value: "ci", Effect: corev1.TaintEffectNoSchedule}

func (w *World) followCIGuide() {
	w.SetRegistration(func(_ simulator.Server, node *corev1.Node) {
		node.Labels["role"] = "ci"
		node.Spec.Taints = append(node.Spec.Taints, ciTaint)
	})
	w.Flags.ScaleDownDelayAfterAdd = 0
	w.followGuide("ci-pool")
}

// ciJob has pods that each fill a node of the CI guide.
func ciJob(name string, pods int, length time.Duration) kube.Workload {
	workload := job(name, pods, 6000, length)
	keepFromEviction := workload.Edit
	workload.Edit = func(pod *corev1.Pod) {
		keepFromEviction(pod)
		pod.Spec.NodeSelector = map[string]string{"role": "ci"}
		pod.Spec.Tolerations = []corev1.Toleration{{Key: ciTaint.Key, Operator: corev1.TolerationOpExists}}
	}
	return workload
}

func (w *World) sellOutEverywhere(types ...string) {
	for _, serverType := range types {
		for _, location := range []string{"fsn1", "nbg1", "hel1"} {
			w.Cloud.SellOut(serverType, location)
		}
	}
}
