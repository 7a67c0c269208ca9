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

// addUnlabelled adds servers of the pool web as upstream makes them.
func (r *rig) addUnlabelled(n int) []int64 {
	ids := r.addMembers("web", n)
	for _, id := range ids {
		r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Labels = map[string]string{poolLabel: "web"} })
	}
	return ids
}

func TestAnotherClustersServersAreNeverCountedOrDeleted(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		theirs := r.cloud.AddServer(simulator.Server{
			Name: "web-theirs", Status: simulator.Off, Created: time.Now(),
			Labels: map[string]string{poolLabel: "web", clusterLabel: "staging"},
		})
		r.start("0:1:cx23:fsn1:web")
		r.grow("web", 1)

		require.Equal(t, map[string]string{
			poolLabel: "web", clusterLabel: "prod", userDataLabel: noUserData,
		}, r.members("web")[1].Labels)
		require.Equal(t, 1, r.size("web"))
		require.Nil(t, r.NodeGroupForNode(nodeOf(theirs)))
		require.Error(t, r.group("web").DeleteNodes(r.ctx, []*corev1.Node{nodeOf(theirs)}))
		require.Zero(t, r.cloud.Requests(routeDelete, routePowerOn))
	})
}

func TestUnlabelledMemberCountsOnceARealNodeRefersToIt(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ids := r.addUnlabelled(2)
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
		want := map[string]string{
			poolLabel: "web", clusterLabel: "prod", userDataLabel: noUserData, "added": "since-the-list",
		}
		require.Equal(t, want, r.members("web")[0].Labels)
		require.NotContains(t, r.members("web")[1].Labels, clusterLabel)

		r.restart()
		require.Equal(t, 1, r.size("web"))
	})
}

func TestClaimYieldsToAClusterThatWasFirst(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		id := r.addUnlabelled(1)[0]
		r.start("0:3:cx23:fsn1:web")
		r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Labels[clusterLabel] = "staging" })
		r.NodeGroupForNode(nodeOf(id))
		r.scan(2 * scanInterval)
		require.Equal(t, "staging", r.members("web")[0].Labels[clusterLabel])
		require.Zero(t, r.size("web"))
	})
}

func TestServersParkedInAPoolThatIsNotConfiguredAreReportedAndLeftAlone(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.AddServer(simulator.Server{
			Name: "web-1", Labels: map[string]string{poolLabel: "batch", clusterLabel: "prod"},
		})
		r.cloud.AddServer(simulator.Server{
			Name: "not-ours", Labels: map[string]string{poolLabel: "batch", clusterLabel: "staging"},
		})
		r.start("0:3:cx23:fsn1:web")
		r.scan(3 * time.Hour)

		require.Equal(t, "web-1", r.status().UnknownPools[0].Name)
		require.Equal(t, []string{"web"}, r.groupIDs())
		require.InDelta(t, 1, r.metric("unknown_pool_servers"), 0)
		require.Len(t, r.cloud.Servers(), 2)
	})
}

func TestRefusedLabellingDoesNotDrainTheBudget(t *testing.T) {
	isSlow(t)
	simulate(t, func(t *testing.T, r *rig) {
		ids := r.addUnlabelled(60)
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
