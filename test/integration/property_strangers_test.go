package integration_test

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// The servers that are not this cluster's. checkOthersServers requires that none is counted, changed or deleted.

var secondCluster = string(config.GeneratedIdentity("22222222-2222-2222-2222-222222222222"))

// addForeignServers adds servers that are young and off, so that the provider would start one that it took for its own.
func (w *world) addForeignServers(named bool) {
	if !named && w.watches {
		w.env["HCLOUD_CLUSTER_NAME"], w.other.env["HCLOUD_CLUSTER_NAME"] = "", ""
	}
	for _, s := range []simulator.Server{
		{Name: "control-plane"},
		{Name: "batch-1", Labels: map[string]string{poolLabel: "batch"}},
		{Name: "web-named", Labels: map[string]string{poolLabel: "web", clusterLabel: "theirs"}},
		{Name: "web-nameless", Labels: map[string]string{poolLabel: "web", clusterLabel: secondCluster}},
		{Name: "web-by-hand", Labels: map[string]string{poolLabel: "web"}},
	} {
		s.Status, s.Created, s.IPv4 = simulator.Off, time.Now(), true
		w.addForeign(s)
	}
	w.claimable = w.addForeign(simulator.Server{
		Name: "claimable", Labels: map[string]string{poolLabel: "db"}, Network: simulator.NetworkK8s, IPv4: true,
	})
}

func (w *world) addForeign(s simulator.Server) int64 {
	id, all := w.cloud.AddServer(s), w.cloud.Servers()
	w.foreign[id] = all[slices.IndexFunc(all, func(s simulator.Server) bool { return s.ID == id })]
	return id
}

// growSecondCluster adds a running server to a pool of another cluster, which may be upstream's.
func (w *world) growSecondCluster(t *rapid.T) {
	pool := rapid.SampledFrom([]string{"web", "db"}).Draw(t, "pool")
	labels := map[string]string{poolLabel: pool}
	if cluster := rapid.SampledFrom([]string{secondCluster, "theirs", ""}).Draw(t, "cluster"); cluster != "" {
		labels[clusterLabel], labels[userDataLabel] = cluster, noUserData
	}
	name := fmt.Sprint(pool, "-theirs", len(w.cloud.Deleted())+len(w.cloud.Servers()))
	id := w.addForeign(simulator.Server{Name: name, Labels: labels, Created: time.Now(), IPv4: true})
	// One of them has a Node here as well, which is never Ready. Only a view can tell that.
	if w.watches && w.leftBehind == 0 && labels[clusterLabel] != "" {
		w.leftBehind = id
	}
}

func (w *world) healthOfForeign(id int64) kube.Health {
	if id == w.leftBehind {
		return kube.NotReady
	}
	return kube.Silent
}
