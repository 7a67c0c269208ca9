package scenario

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const (
	withCompact = "scaleDown: {compact: true}, "
	// markTime is two passes, of which the first may have begun just too early.
	markTime = 2*time.Minute + step
)

// replicas has pods of which seven fill a cx33.
func replicas(name string, pods int) kube.Workload {
	return kube.Workload{Name: name, Replicas: pods, CPU: 500, Memory: 500}
}

// marked returns the Nodes on which a pod has a negative deletion cost, the lowest first.
func (w *World) marked() (nodes []string) {
	costs := map[string]int{}
	for _, n := range w.workers() {
		for _, p := range n.Pods {
			costs[n.Name] = min(costs[n.Name], p.DeletionCost())
		}
		if costs[n.Name] < 0 {
			nodes = append(nodes, n.Name)
		}
	}
	slices.SortFunc(nodes, func(a, b string) int { return costs[a] - costs[b] })
	return nodes
}

// fillCompact fills four nodes, and returns the one that is listed.
func (w *World) fillCompact(keys string) *kube.Node {
	w.Helper()
	w.Start(web(withCompact + keys))
	w.fill(replicas("shop", 4*7))
	require.Len(w, w.marked(), 1)
	return w.nodeNamed(w.marked()[0])
}

func (w *World) nodeNamed(name string) *kube.Node {
	return w.workers()[slices.IndexFunc(w.workers(), func(n *kube.Node) bool { return n.Name == name })]
}

// annotated returns the annotations of each pod that has any.
func (w *World) annotated() map[string]map[string]string {
	pods := map[string]map[string]string{}
	for _, n := range w.workers() {
		for _, p := range n.Pods {
			if len(p.Annotations) > 0 {
				pods[p.Name] = p.Annotations
			}
		}
	}
	return pods
}

var compaction = []Scenario{
	{Name: "a shrinking service empties the listed node, and no pod is evicted", Modes: withView, Play: func(w *World) {
		listed := w.fillCompact("max: 4")
		require.Contains(w, w.statusText(), "Next to empty: "+listed.Name)
		w.Scale("shop", 3*7)
		w.untilServers(3, anyServer, 15*time.Minute)
		require.Equal(w, listed.Server, w.Cloud.Deleted()[0].ID)
		require.Zero(w, w.Stats().Evictions)
		require.Len(w, w.marked(), 1, "the next node is ready for the next step")
	}},

	{Name: "without compact no pod is written, and all nodes stay", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 4"))
		w.fill(replicas("shop", 4*7))
		w.Scale("shop", 3*7)
		w.Run(30 * time.Minute)
		require.Equal(w, 4, w.count(anyServer))
		require.Empty(w, w.annotated())
	}},

	{Name: "compact leaves alone the costs of others, spread pods and jobs", Modes: withView, Play: func(w *World) {
		w.Start(web(withCompact + "max: 2"))
		theirs := map[string]string{corev1.PodDeletionCost: "7"}
		rank := func(p *corev1.Pod) { p.Annotations = theirs }
		w.Deploy(kube.Workload{Name: "ranked", Replicas: 2, CPU: 1900, Edit: rank})
		w.Deploy(kube.Workload{Name: "apart", Replicas: 2, CPU: 100, OnePerNode: true})
		w.Deploy(kube.Workload{Name: "spread", Replicas: 2, CPU: 100, SpreadOverLocations: true})
		w.Deploy(kube.Workload{Name: "job", Replicas: 2, CPU: 100, Length: day})
		w.fill(replicas("shop", 4))
		require.NotEmpty(w, w.marked())
		for pod, annotations := range w.annotated() {
			if annotations[corev1.PodDeletionCost] != "7" || len(annotations) > 1 {
				require.Regexp(w, "^shop-", pod)
			}
		}
		require.Equal(w, theirs, w.annotated()["ranked-1"])
		require.Equal(w, theirs, w.annotated()["ranked-2"])
	}},

	{Name: "compact: false takes the marks off, but no changed cost", Modes: withView, Play: func(w *World) {
		changed := w.fillCompact("max: 4").Pods[0].Name
		w.AnnotatePod(changed, corev1.PodDeletionCost, "-5")
		w.Edit("compact: true", "compact: false")
		w.Run(markTime)
		require.Equal(w, map[string]map[string]string{changed: {corev1.PodDeletionCost: "-5"}}, w.annotated())
	}},

	{Name: "a restart carries on from the marks", Modes: withView, Play: func(w *World) {
		listed := w.fillCompact("max: 4")
		// The listed node becomes the fullest, which a list made anew would not take.
		w.Deploy(kube.Workload{Name: "job", Replicas: 1, CPU: 100, Length: day, Edit: func(p *corev1.Pod) {
			p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: listed.Name}
		}})
		w.RestartProvider()
		w.Run(2 * markTime)
		require.Equal(w, []string{listed.Name}, w.marked())
		require.Zero(w, w.Stats().PodPatches)

		w.Edit("compact: true", "compact: false")
		w.RestartProvider()
		w.Run(markTime)
		require.Empty(w, w.annotated())
	}},

	{Name: "a node that cannot be removed leaves the list", Modes: withView, Play: func(w *World) {
		w.fillCompact("max: 4")
		for _, keep := range []func(*kube.Node){
			func(n *kube.Node) { w.annotate(n, "cluster-autoscaler.kubernetes.io/scale-down-disabled", "true") },
			func(n *kube.Node) { w.AnnotatePod(n.Pods[0].Name, safeToEvict, "false") },
			func(n *kube.Node) { w.Cloud.UpdateServer(n.Server, func(s *simulator.Server) { s.Protected = true }) },
		} {
			listed := w.nodeNamed(w.marked()[0])
			keep(listed)
			w.Run(2 * markTime)
			require.Len(w, w.marked(), 1)
			require.NotContains(w, w.marked(), listed.Name)
		}
	}},

	{Name: "no node is listed that unmarked services keep busy", Modes: withView, Play: func(w *World) {
		w.Start(web(withCompact + "max: 3"))
		w.fill(replicas("shop", 2*7))
		w.fill(kube.Workload{Name: "apart", Replicas: 1, CPU: 2000, OnePerNode: true})
		w.Scale("shop", 2*7-2)
		w.Run(markTime)
		next := w.Status().Pools[0].NextToEmpty
		require.NotEmpty(w, next)
		require.NotContains(w, next, w.newestServer().Name)
	}},

	{Name: "a removed pool takes its marks off", Modes: withView, Play: func(w *World) {
		w.fillCompact("max: 4")
		w.Edit("web:", "other:")
		w.Run(markTime)
		require.Empty(w, w.annotated())
	}},

	{Name: "a pool takes off the marks that a node has from an earlier pool", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 1"))
		w.fill(replicas("shop", 7))
		w.AnnotatePod("shop-1", corev1.PodDeletionCost, "-9")
		w.AnnotatePod("shop-1", kubeview.MarkAnnotation, "-9,earlier")
		w.Run(markTime)
		require.Empty(w, w.annotated())
	}},

	{Name: "no node is listed that the min keeps", Modes: withView, Play: func(w *World) {
		w.fillCompact("min: 3, max: 4")
		w.Scale("shop", 2*7)
		w.Run(markTime)
		require.LessOrEqual(w, len(w.marked()), 1)
		w.untilServers(3, anyServer, 15*time.Minute)
		w.Run(markTime)
		require.Empty(w, w.annotated())
	}},

	{Name: "with compact, a large server is left with the lasting load", Modes: withView, Play: func(w *World) {
		w.Start(web(withSizes + withCompact + "max: 40"))
		w.trickle(service(27))
		require.Equal(w, map[string]int{"cx33": 2, "cx43": 1, "cx53": 1}, w.types(), "one of each larger size")
		w.Run(markTime)
		for pods := 26; pods >= 14; pods-- {
			w.Scale("service", pods)
			w.Run(markTime)
		}
		w.untilServers(1, ofType("cx53"), 30*time.Minute)
		require.Zero(w, w.Stats().Evictions)
		w.Run(markTime)
		require.Empty(w, w.annotated(), "a cost would rank nothing")
	}},

	{Name: "with compact and a min, no large server is bought early", Modes: withView, Play: func(w *World) {
		w.Start(web(withSizes + withCompact + "min: 1, max: 40"))
		w.trickle(service(16))
		require.Equal(w, map[string]int{"cx33": 6}, w.types())
	}},

	{Name: "a pool's only node is listed if its service also runs elsewhere", Modes: withView, Play: func(w *World) {
		w.Start(web(withCompact+"max: 1"), pool("fixed", "max: 1"))
		w.fill(replicas("shop", 2*7))
		w.Scale("shop", 7)
		w.untilServers(1, anyServer, 15*time.Minute)
		require.Equal(w, "web", w.Cloud.Deleted()[0].Labels[config.PoolLabel])
		require.Zero(w, w.Stats().Evictions)
	}},

	{Name: "a node that is to be replaced is listed first", Modes: withView, Play: func(w *World) {
		listed := w.fillCompact("max: 4, replace: {when: [image], paused: true}")
		unwanted := w.workers()[slices.IndexFunc(w.workers(), func(n *kube.Node) bool { return n.Name != listed.Name })]
		w.annotate(unwanted, replaceRequest, "true")
		w.Run(markTime)
		w.Scale("shop", 3*7)
		w.untilServers(3, anyServer, 15*time.Minute)
		require.Equal(w, unwanted.Server, w.Cloud.Deleted()[0].ID)
		require.Zero(w, w.Stats().Evictions)
	}},

	{Name: "no pod is written while the view is stale", Modes: []Mode{Sidecar}, Play: func(w *World) {
		w.fillCompact("max: 4")
		w.ViewClient.Cut()
		w.Run(markTime)
		w.Edit("compact: true", "compact: false")
		w.Run(2 * markTime)
		require.NotContains(w, w.Logs(), "deletion cost", "no write was even tried")

		w.ViewClient.Restore()
		w.Until("the marks are off", 5*time.Minute, func() bool { return len(w.annotated()) == 0 })
	}},

	{Name: "without the right to patch pods, status says so and pools scale", Modes: withView, Play: func(w *World) {
		w.AllowPodPatches(false)
		w.Start(web(withCompact + "max: 4"))
		w.fill(replicas("shop", 4*7))
		w.requireAttention("right to patch pods")
		w.Scale("shop", 7)
		w.untilServers(1, anyServer, time.Hour)
		w.Scale("shop", 4*7)
		w.untilRunning("shop", 4*7, 5*time.Minute)

		w.AllowPodPatches(true)
		w.Run(markTime)
		require.NotEmpty(w, w.marked())
		require.Empty(w, w.Status().Attention)
	}},
}
