package integration_test

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// The moves of a local volume, and the invariant that its server is not deleted.

var database = kube.Workload{Name: "database", CPU: 100, Memory: 100, LocalVolume: true}

// holder is the server on whose disk the database's volume lies.
type holder struct {
	server int64
	since  time.Time
	// givenUp is set once a person has annotated its Node.
	givenUp bool
}

// scaleDatabase gives the volume a host, or leaves that without the pod.
func (w *world) scaleDatabase(t *rapid.T) {
	if w.watches { // Without a view, no volume is protected.
		w.kube().Scale(database.Name, rapid.SampledFrom([]int{1, 1, 0}).Draw(t, "pods"))
		w.hasPods = true
		w.run(3 * time.Minute)
	}
}

// threatenHolder gives the autoscaler or a repair a reason to remove the server.
func (w *world) threatenHolder(t *rapid.T) {
	n := w.node(w.holder.server)
	if w.holder.server == 0 || n == nil {
		return
	}
	switch rapid.SampledFrom([]string{"its Node is deleted", "it dies", "it is idle"}).Draw(t, "threat") {
	case "its Node is deleted":
		w.kube().DeleteNode(n.Name)
	case "it dies":
		w.dead[n.Server] = kube.Silent
	case "it is idle":
		w.kube().Scale(database.Name, 0)
		w.kube().Scale(service.Name, 0)
	}
	w.run(25 * time.Minute)
}

func (w *world) deleteClaim() {
	w.kube().Scale(database.Name, 0)
	w.kube().DeleteClaim(database.Name)
	w.holder = holder{}
}

func (w *world) checkHolder() {
	// noticeTime covers a deletion that was under way as the volume was made, and a view that had just been cut.
	const noticeTime = 90 * time.Second
	h := &w.holder
	for _, n := range w.kube().Snapshot().Nodes {
		isDatabase := func(p *kube.Pod) bool { return p.Workload.Name == database.Name && !p.IsStopping() }
		if h.server == 0 && slices.ContainsFunc(n.Pods, isDatabase) {
			h.server, h.since = n.Server, time.Now()
		}
		h.givenUp = h.givenUp || h.server != 0 && n.Server == h.server && n.Annotations[replaceAnnotation] == "true"
	}
	if h.server != 0 && !h.givenUp {
		deleted := w.audit.lastDeleteOf(h.server).After(h.since.Add(noticeTime))
		require.False(w.t, deleted, "server %d was deleted with its local volume", h.server)
	}
}
