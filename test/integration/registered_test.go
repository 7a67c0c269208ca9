package integration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// madeUpNodes are what the autoscaler invents for a server that has no Node.
func madeUpNodes(id int64) []*corev1.Node {
	providerID := nodeOf(id).Spec.ProviderID
	return []*corev1.Node{node(providerID, providerID), node("template-node-for-web-123", providerID)}
}

func TestMissingNodeLabelIsExplainedOnce(t *testing.T) {
	const warning = "the kubelet must set them"
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"labels": {"role": "edge", "set": ""}}`)
		ids := r.addMembers("web", 2)
		r.start("0:3:cx23:fsn1:web")
		for _, n := range madeUpNodes(ids[0]) {
			r.NodeGroupForNode(n)
		}
		require.Zero(t, r.logs.count(warning))

		for _, id := range append(ids, ids...) {
			n := nodeOf(id)
			n.Labels = map[string]string{"set": ""}
			r.NodeGroupForNode(n)
		}
		require.Equal(t, 1, r.logs.count(warning))
		require.Contains(t, r.logs.String(), `label="role=edge"`)
	})
}

func TestAnotherClustersServersAreNeverCountedOrDeleted(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		theirs := r.cloud.AddServer(simulator.Server{
			Name: "web-theirs", Status: simulator.Off, Created: time.Now(), Labels: map[string]string{poolLabel: "web", clusterLabel: "staging"},
		})
		r.env["HCLOUD_CLUSTER_NAME"] = "prod"
		r.start("0:1:cx23:fsn1:web")
		r.grow("web", 1)

		require.Equal(t, map[string]string{poolLabel: "web", clusterLabel: "prod", userDataLabel: noUserData}, r.members("web")[1].Labels)
		require.Equal(t, 1, r.size("web"))
		require.Nil(t, r.NodeGroupForNode(nodeOf(theirs)))
		require.Error(t, r.group("web").DeleteNodes(r.ctx, []*corev1.Node{nodeOf(theirs)}))
		require.Zero(t, r.cloud.Requests(routeDelete, routePowerOn))
	})
}

func TestUnlabelledMemberCountsOnceARealNodeRefersToIt(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ids := r.addMembers("web", 2)
		r.env["HCLOUD_CLUSTER_NAME"] = "prod"
		r.start("0:3:cx23:fsn1:web")
		for _, n := range madeUpNodes(ids[0]) {
			require.Nil(t, r.NodeGroupForNode(n))
		}
		require.Zero(t, r.size("web"))
		require.Error(t, r.group("web").DeleteNodes(r.ctx, madeUpNodes(ids[0])))

		r.cloud.UpdateServer(ids[0], func(s *simulator.Server) { s.Labels["added"] = "since-the-list" })
		r.cloud.Inject(simulator.Fault{Route: "PUT /servers/{id}", Times: 1})
		require.Same(t, r.group("web"), r.NodeGroupForNode(nodeOf(ids[0])))
		require.Equal(t, 1, r.size("web"))
		r.scan(2 * time.Minute)
		require.Equal(t, map[string]string{poolLabel: "web", clusterLabel: "prod", "added": "since-the-list"}, r.members("web")[0].Labels)
		require.NotContains(t, r.members("web")[1].Labels, clusterLabel)

		r.restart()
		require.Equal(t, 1, r.size("web"))
	})
}

func TestClaimYieldsToAClusterThatWasFirst(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		id := r.addMembers("web", 1)[0]
		r.env["HCLOUD_CLUSTER_NAME"] = "prod"
		r.start("0:3:cx23:fsn1:web")
		r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Labels[clusterLabel] = "staging" })
		r.NodeGroupForNode(nodeOf(id))
		r.scan(scanInterval)
		require.Equal(t, "staging", r.members("web")[0].Labels[clusterLabel])
		require.Zero(t, r.size("web"))
	})
}

func TestServersOfARemovedPoolAreReportedAndLeftAlone(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.AddServer(simulator.Server{Name: "batch-1", Labels: map[string]string{poolLabel: "batch", clusterLabel: "prod"}})
		r.cloud.AddServer(simulator.Server{Name: "not-ours", Labels: map[string]string{poolLabel: "batch", clusterLabel: "staging"}})
		r.env["HCLOUD_CLUSTER_NAME"] = "prod"
		r.start("0:3:cx23:fsn1:web")
		r.scan(3 * time.Hour)

		require.Equal(t, 1, r.logs.count(`pools="batch" servers="batch-1"`))
		require.InDelta(t, 1, r.metric("unknown_pool_servers"), 0)
		require.Len(t, r.cloud.Servers(), 2)
	})
}

func TestRefusedLabellingDoesNotDrainTheBudget(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ids := r.addMembers("web", 60)
		r.env["HCLOUD_CLUSTER_NAME"] = "prod"
		r.cloud.Inject(simulator.Fault{Route: "PUT /servers/{id}", Status: 403})
		r.start("0:99:cx23:fsn1:web")
		for _, id := range ids {
			r.NodeGroupForNode(nodeOf(id))
		}
		require.Less(t, r.spent(func() { r.scan(time.Hour) }), 400)
		require.Equal(t, 1, r.logs.count("Could not label"))

		r.cloud.ClearFaults()
		r.scan(3 * time.Minute)
		r.restart()
		require.Equal(t, 60, r.size("web"))
	})
}
