package integration_test

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// The moves of Nodes and pods, and the invariants that are about them.

const replaceAnnotation = "hcloud/replace"

// service has two pods to a cx23. They stop slowly, so that other moves fall in a drain.
var service = kube.Workload{Name: "service", CPU: 700, Memory: 700, StopTime: 90 * time.Second}

func (w *world) health(s simulator.Server) kube.Health {
	if _, foreign := w.foreign[s.ID]; foreign {
		return w.healthOfForeign(s.ID)
	}
	if !w.serversJoin {
		return kube.Silent
	}
	return w.dead[s.ID]
}

// scalePods may ask for more than the pools can hold.
func (w *world) scalePods(t *rapid.T) {
	w.kube().Scale(service.Name, rapid.SampledFrom([]int{3, 8, 0, 50}).Draw(t, "pods"))
	w.hasPods = true
	w.run(70 * time.Second)
}

func (w *world) breakNode(t *rapid.T) {
	if ours := w.ours(); len(ours) > 0 {
		s := ours[len(ours)-1-rapid.IntRange(0, len(ours)-1).Draw(t, "youngest but")]
		w.dead[s.ID] = rapid.SampledFrom([]kube.Health{kube.NotReady, kube.Silent}).Draw(t, "health")
	}
}

// switchOff is a person's or the host's doing. The server is old enough not to pass for half made.
func (w *world) switchOff(t *rapid.T) {
	old := slices.DeleteFunc(w.ours(), func(s simulator.Server) bool {
		return !s.Ran || time.Since(s.Created) < creationTimeout
	})
	if len(old) > 0 {
		id := old[rapid.IntRange(0, len(old)-1).Draw(t, "server")].ID
		w.cloud.UpdateServer(id, func(s *simulator.Server) { s.Status = simulator.Off })
		w.switchedOff[id] = true
	}
}

func (w *world) annotate(t *rapid.T) {
	nodes := w.kube().Snapshot().Nodes
	n := nodes[rapid.IntRange(0, len(nodes)-1).Draw(t, "node")]
	if n.Labels[poolLabel] == "web" && n.Server != w.leftBehind {
		w.kube().UpdateNode(n.Name, func(n *corev1.Node) { n.Annotations[replaceAnnotation] = "true" })
		w.surge, w.exact = max(w.surge, 1), false
	}
}

func (w *world) cutView(*rapid.T) {
	if w.watches && w.viewCut.IsZero() {
		w.viewClient.Cut()
		w.viewCut = time.Now()
	}
}

func (w *world) restoreView() {
	if !w.viewCut.IsZero() {
		w.viewClient.Restore()
		w.viewCut, w.viewRestored = time.Time{}, time.Now()
	}
}

// checkRetirements requires that another server stays in the place of each working Node that is offered for removal.
// With a view, the provider never lowers the number of Ready Nodes: a Ready one goes only for one that is Ready.
func (w *world) checkRetirements() {
	// noticeTime lets a loop see a change, and a further one act on it.
	// A watch that was cut is back within reconnectTime.
	const noticeTime, reconnectTime = 2 * scanInterval, 90 * time.Second
	ours := w.ours()
	for _, s := range ours {
		if n := w.node(s.ID); n != nil && (n.IsReady() || !w.watches) {
			w.mayGo[cmp.Or(s.Labels[replacesLabel], w.boughtFor[s.ID])] = time.Now()
		}
		if n := w.node(s.ID); n != nil && !n.IsReady() || s.Status == simulator.Off {
			w.mayGo[strconv.FormatInt(s.ID, 10)] = time.Now()
		}
	}
	seesAll := w.watches && w.viewCut.IsZero() &&
		time.Since(w.viewRestored) > reconnectTime && time.Since(w.began) > noticeTime
	for _, s := range ours {
		if w.node(s.ID) == nil || !w.isRetiring(s.ID) {
			continue
		}
		seen, ok := w.mayGo[strconv.FormatInt(s.ID, 10)]
		if seesAll && w.node(s.ID).IsReady() {
			ok = time.Since(seen) <= noticeTime
		}
		require.True(w.t, ok ||
			w.keepsPredecessorOf(s), "server %d is offered for removal, and no working one stays in its place", s.ID)
	}
}

// checkStaleView requires that no working Node is newly offered for removal once the view is known to be stale.
func (w *world) checkStaleView() {
	const staleAfter = time.Minute
	isStale := !w.viewCut.IsZero() && time.Since(w.viewCut) > staleAfter
	was := w.offered
	w.offered = map[int64]bool{}
	for _, s := range w.ours() {
		w.offered[s.ID] = w.isRetiring(s.ID)
		if isStale && w.offered[s.ID] && !was[s.ID] {
			require.True(w.t, w.keepsPredecessorOf(s), "server %d was retired although the view is stale", s.ID)
		}
	}
}

// keepsPredecessorOf reports whether the provider keeps the server that s was to replace, or one before that.
func (w *world) keepsPredecessorOf(s simulator.Server) bool {
	id, _ := strconv.ParseInt(s.Labels[replacesLabel], 10, 64)
	g := w.NodeGroupForNode(madeUpNodes(id)[0])
	if g == nil { // A first choice whose type has just changed is left out of one loop, and keeps its servers.
		return w.NodeGroup("web") == nil && slices.ContainsFunc(w.status().Pools, func(pool status.PoolStatus) bool {
			return slices.ContainsFunc(pool.Servers, func(kept status.Server) bool { return kept.ID == id })
		})
	}
	return g.ID() != retiring || slices.ContainsFunc(w.cloud.Servers(), func(old simulator.Server) bool {
		return old.ID == id && w.keepsPredecessorOf(old)
	})
}
