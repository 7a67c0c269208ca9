//go:build e2e

package e2e

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestRobotAndControlPlaneNodesAreLeftAlone(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		// The foreign Nodes stay empty, so the autoscaler would remove them if they had a group.
		// The Robot servers bear the number of a member, which they must not be taken for.
		c.addJoinedServer(simulator.Server{
			Name: "control-plane", UserData: cloudInit("node-role.kubernetes.io/control-plane=true"),
		})
		id := strconv.FormatInt(c.addJoinedServer(worker("busy")), 10)
		c.addNode(readyNode("robot", "hrobot://"+id, measured["cx33"]))
		c.addNode(readyNode("legacy-robot", "hcloud://bm-"+id, measured["cx33"]))
		c.addPods(2, selecting(poolLabel, "workers"))
		a := c.deploy(setup{pools: []pool{{nodes: "0:5:cx23:fsn1:workers"}}})

		c.awaitBound(2)
		a.settle()
		assert.Empty(t, c.cloud.Deleted())

		c.deletePods()
		c.awaitServers(1)
		assert.Equal(t, "control-plane", c.cloud.Servers()[0].Name)
		for _, name := range []string{"control-plane", "robot", "legacy-robot"} {
			node, err := c.kube.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
			require.NoError(t, err)
			assert.Empty(t, node.Spec.Taints, name)
		}
	})
}

func TestTwoClustersWithOnePoolNameAndNoSettingKeepToTheirOwnServers(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		shared := newProject(t)
		deploy := func(joinToken string) (*cluster, *autoscaler) {
			c := shared.addCluster(t, w, joinToken)
			workers := pool{
				nodes: "0:2:cx23:fsn1:workers", CloudInit: cloudInit(poolLabel+"=workers") + "# " + joinToken,
			}
			c.addPods(2)
			a := c.deploy(setup{pools: []pool{workers}, flags: []string{"--max-node-provision-time=20s"}})
			c.awaitBound(2)
			return c, a
		}
		// If green counted blue's servers, its pool would be at its max.
		blue, blueAutoscaler := deploy("token-of-blue")
		green, greenAutoscaler := deploy("token-of-green")
		owners := slices.Concat(times(2, blue.identity()), times(2, green.identity()))
		require.Equal(t, owners, shared.owners())

		// That each deletes its own server without a Node shows that it would have deleted the other's by now.
		for _, c := range []*cluster{blue, green} {
			labels := map[string]string{poolLabel: "workers", clusterLabel: c.identity()}
			shared.cloud.AddServer(simulator.Server{Name: c.identity(), Labels: labels})
		}
		blue.await("two deletions", func() bool { return len(shared.cloud.Deleted()) >= 2 })
		blueAutoscaler.settle()
		greenAutoscaler.settle()
		require.ElementsMatch(t, []string{blue.identity(), green.identity()}, names(shared.cloud.Deleted()))
		require.Equal(t, owners, shared.owners())

		blue.deletePods()
		blue.awaitServers(2)
		blueAutoscaler.settle()
		assert.Equal(t, times(2, green.identity()), shared.owners())
		assert.Len(t, green.bought(), 2+2+2)
	}, overGRPC, inTree)
}

var namedOurs = setup{pools: []pool{{nodes: "0:2:cx23:fsn1:workers"}}, env: []string{"HCLOUD_CLUSTER_NAME=ours"}}

func TestAnotherClustersServersAreNeitherCountedNorDeleted(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		// None of these has a Node here. That our own is deleted for it shows that the others would be by now.
		c.cloud.AddServer(simulator.Server{
			Name: "theirs", Labels: map[string]string{poolLabel: "workers", clusterLabel: "theirs"},
		})
		c.cloud.AddServer(simulator.Server{Name: "anyones", Labels: map[string]string{poolLabel: "workers"}})
		c.cloud.AddServer(simulator.Server{
			Name: "never-joined", Labels: map[string]string{poolLabel: "workers", clusterLabel: "ours"},
		})
		s := namedOurs
		s.flags = []string{"--max-node-provision-time=10s"}
		a := c.deploy(s)
		c.await("a deletion", func() bool { return len(c.cloud.Deleted()) > 0 })

		// If the two were counted, the pool would be at its max.
		c.addPods(2)
		c.awaitBound(2)
		a.settle()
		assert.Equal(t, 2, a.status("workers").Health.CloudProviderTarget)
		require.Len(t, c.cloud.Deleted(), 1)
		assert.Equal(t, "never-joined", c.cloud.Deleted()[0].Name)
		assert.Equal(t, []string{"theirs", "", "ours", "ours"}, c.owners())
	})
}

func TestUnlabelledMemberWithANodeIsClaimedAndKeepsItsLabels(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		server := worker("older")
		server.Labels["team"] = "storage"
		c.addJoinedServer(server)
		c.addPods(1)
		a := c.deploy(namedOurs)

		c.await("the cluster label", func() bool { return c.cloud.Servers()[0].Labels[clusterLabel] != "" })
		a.settle()
		labels := c.cloud.Servers()[0].Labels
		assert.Subset(t, labels, map[string]string{poolLabel: "workers", clusterLabel: "ours", "team": "storage"})
		assert.NotEmpty(t, labels["hcloud/user-data-hash"], "the next change of the user data must count")
		assert.Equal(t, 1, a.status("workers").Health.CloudProviderTarget)
	})
}
