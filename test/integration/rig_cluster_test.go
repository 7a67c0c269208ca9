package integration_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/standin"
)

// cluster is the pool web, with a pod on each server that it begins with. It follows the extremes of a replacement.
type cluster struct {
	*rig
	// joins says which servers reach the cluster, and ready which of those are Ready.
	joins, ready func(simulator.Server) bool
	pods         int
	mostServers  int
}

func newCluster(r *rig) *cluster {
	all := func(simulator.Server) bool { return true }
	r.watches = true
	c := &cluster{rig: r, joins: all, ready: all}
	r.kube().SetHealth(func(s simulator.Server) kube.Health {
		switch {
		case !c.joins(s):
			return kube.Silent
		case !c.ready(s):
			return kube.NotReady
		}
		return kube.Healthy
	})
	// A pod keeps a cx23 too busy to be removed, and no Node takes two.
	r.kube().Deploy(kube.Workload{Name: "service", CPU: 1200, Memory: 1000, OnePerNode: true})
	return c
}

func (c *cluster) add(n int, serverType string) (ids []int64) {
	for i := range n {
		labels := memberOf("web")
		labels[userDataLabel] = noUserData
		ids = append(ids, c.cloud.AddServer(simulator.Server{
			Name: fmt.Sprint("web-", serverType, i), Type: serverType,
			Image: simulator.SnapshotX86, IPv4: true, IPv6: true, Labels: labels,
		}))
	}
	c.occupy(n)
	return ids
}

// occupy waits for the Nodes of n new servers, and gives each a pod.
func (c *cluster) occupy(n int) {
	c.awaitNodes()
	c.pods += n
	c.kube().Scale("service", c.pods)
	c.kube().ResetStats()
}

func (c *cluster) run(d time.Duration) {
	c.observer = noFailures{t: c.t}
	for range d / scanInterval {
		c.rig.run(scanInterval)
		servers := slices.DeleteFunc(c.members("web"), func(s simulator.Server) bool {
			return s.Status == simulator.Deleting
		})
		c.mostServers = max(c.mostServers, len(servers))
		for _, g := range c.NodeGroups() {
			if slices.ContainsFunc(g.Nodes(), func(i hetzner.Instance) bool { return i.ErrorInfo != nil }) {
				require.FailNow(c.t, "the autoscaler must see no failure", "%v", g.Nodes())
			}
		}
	}
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Hour); !done(); c.run(scanInterval) {
		require.True(c.t, time.Now().Before(deadline), "waited an hour for %s", what)
	}
}

// noFailures catches those that the autoscaler sees and removes within one loop.
type noFailures struct {
	standin.NoObserver
	t tester
}

func (o noFailures) RemovedFailures(_ string, failed []hetzner.Instance, _ error) {
	require.Empty(o.t, failed, "the autoscaler must see no failure")
}

// drains says whether the autoscaler removes any Node.
func (c *cluster) drains(enabled bool) { c.flags.ScaleDownEnabled = enabled }

func (c *cluster) pin(server int64) {
	c.kube().UpdateNode(c.node(server).Name, func(n *corev1.Node) {
		n.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] = "true"
	})
}

func (c *cluster) fewestNodes() int { return c.kube().Stats().FewestReady }

func (c *cluster) types() (types []string) {
	for _, s := range c.members("web") {
		types = append(types, s.Type)
	}
	return types
}

func (c *cluster) bought() int { return c.cloud.Requests(routeCreate) }
