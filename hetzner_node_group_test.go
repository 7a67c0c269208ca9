package hetzner_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestGroupGrowsFromZeroAndShrinksBack(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		provider := p.start("0:3:cx23:fsn1:web")
		web := provider.NodeGroup("web")

		require.NoError(t, web.IncreaseSize(1))
		require.Equal(t, 1, web.TargetSize(), "an order counts at once")
		p.scan(provider, scanInterval)
		node := nodeOf(p.Servers()[0])
		require.Equal(t, []hetzner.Instance{{ID: node.Spec.ProviderID, State: hetzner.InstanceCreating}}, web.Nodes())
		p.scan(provider, time.Minute)
		require.Equal(t, []hetzner.Instance{{ID: node.Spec.ProviderID, State: hetzner.InstanceRunning}}, web.Nodes())

		require.NoError(t, web.DeleteNodes(t.Context(), []*corev1.Node{node}))
		require.Len(t, p.Deleted(), 1, "the deletion is sent inside the call")
		require.Zero(t, web.TargetSize())
		p.scan(provider, 2*time.Minute)
		require.Empty(t, web.Nodes())
		require.Empty(t, p.Servers())
	})
}

func TestCreateServerAppliesWhatStartUpResolved(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.env["HCLOUD_FIREWALL"], p.env["HCLOUD_NETWORK"], p.env["HCLOUD_SSH_KEY"] = "cluster", "k8s", "ops"
		p.configure(`"edge": {
			"firewalls": ["edge"],
			"placementGroup": "spread",
			"serverLabels": {"team": "web"},
			"cloudInit": "#cloud-config\nruncmd: [/opt/join.sh]\n"}`)
		s := p.grow(p.start("0:3:cx33:nbg1:edge"), "edge", 1)[0]

		require.Regexp(t, "^edge-[0-9a-f]{16}$", s.Name)
		require.Equal(t, []string{"cx33", "nbg1", simulator.Running}, []string{s.Type, s.Location, s.Status})
		require.Equal(t, []int64{simulator.FirewallCluster, simulator.FirewallEdge}, s.Firewalls)
		require.EqualValues(t, simulator.PlacementGroupSpread, s.PlacementGroup)
		require.EqualValues(t, simulator.NetworkK8s, s.Network)
		require.Equal(t, []int64{simulator.SSHKeyOps}, s.SSHKeys)
		require.Equal(t, "#cloud-config\nruncmd: [/opt/join.sh]\n", s.UserData)
		require.Subset(t, s.Labels, map[string]string{"hcloud/node-group": "edge", "team": "web"})
	})
}

// Hetzner answers a create that names a firewall twice with a 500, and so does the simulator.
func TestEachPoolGetsTheClustersFirewallAndItsOwnOnce(t *testing.T) {
	const cluster, edge, db = simulator.FirewallCluster, simulator.FirewallEdge, simulator.FirewallDB
	for name, tc := range map[string]struct {
		variable, firewalls string
		want                []int64
	}{
		"none":                  {"", `[]`, nil},
		"only the cluster's":    {"cluster", `[]`, []int64{cluster}},
		"only its own":          {"", `["edge", "db"]`, []int64{edge, db}},
		"the cluster's again":   {"cluster", `["edge", "cluster"]`, []int64{cluster, edge}},
		"one by name and by id": {"101", `["edge", 102, "102", "cluster", "db"]`, []int64{cluster, edge, db}},
	} {
		inProject(t, func(t *testing.T, p *project) {
			p.env["HCLOUD_FIREWALL"] = tc.variable
			p.configure(`"web": {"firewalls": ` + tc.firewalls + `}`)
			servers := p.grow(p.start("0:3:cx23:fsn1:web"), "web", 1)
			require.Len(t, servers, 1, name)
			require.Equal(t, tc.want, servers[0].Firewalls, name)
		})
	}
}

func TestOnePoolsFirewallsAndPlacementGroupReachNoOtherServer(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.env["HCLOUD_FIREWALL"] = "cluster"
		p.configure(`"edge": {"firewalls": ["edge"], "placementGroup": "spread"}, "web": {}`)
		p.AddServer(simulator.Server{Name: "edge-old", Labels: map[string]string{"hcloud/node-group": "edge"}})
		provider := p.start("0:3:cx23:fsn1:edge", "0:3:cx23:fsn1:web")
		p.grow(provider, "edge", 1)

		web := p.grow(provider, "web", 1)[0]
		require.Equal(t, []int64{simulator.FirewallCluster}, web.Firewalls)
		require.Zero(t, web.PlacementGroup)
		require.Empty(t, p.Servers()[0].Firewalls, "without firewallSync, a running server stays as it is")
	})
}

func TestServerForASubnetIsAttachedBeforeItBoots(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.configure(`"web": {"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`)
		s := p.grow(p.start("0:3:cx23:fsn1:web"), "web", 1)[0]
		require.Equal(t, "10.0.1.2", s.PrivateIP.String())
		require.True(t, s.AttachedAtBoot)
	})
}

func TestServerThatCannotBeHadIsAFailedInstanceUntilTheAutoscalerDeletesIt(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.SellOut("cx23", "fsn1")
		provider := p.start("0:3:cx23:fsn1:web")
		web := provider.NodeGroup("web")
		require.Empty(t, p.grow(provider, "web", 1))

		require.Equal(t, 1, web.TargetSize(), "or the autoscaler would never back off")
		failed := web.Nodes()[0]
		require.Equal(t, hetzner.InstanceCreating, failed.State)
		require.Equal(t, hetzner.OutOfResourcesErrorClass, failed.ErrorInfo.ErrorClass)
		require.Equal(t, "out_of_stock", failed.ErrorInfo.ErrorCode)

		require.NoError(t, web.DeleteNodes(t.Context(), []*corev1.Node{node(failed.ID, failed.ID)}))
		require.Zero(t, web.TargetSize())
	})
}

func TestNonsensicalDeltasAreRefused(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		provider := p.start("0:3:cx23:fsn1:web")
		web := provider.NodeGroup("web")
		p.grow(provider, "web", 1)
		for _, delta := range []int{0, -1, 3, math.MaxInt} {
			require.Error(t, web.IncreaseSize(delta))
		}
		for _, delta := range []int{0, 1, -1, math.MinInt} {
			require.Error(t, web.DecreaseTargetSize(delta))
		}
		p.scan(provider, time.Minute)
		require.Equal(t, 1, web.TargetSize())
		require.Len(t, p.Servers(), 1)
	})
}

func TestDeleteNodesDeletesNothingIfOneIsNotTheGroups(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.configure(`"web": {}, "db": {}`)
		p.AddServer(simulator.Server{Name: "web-control-plane"})
		provider := p.start("0:3:cx23:fsn1:web", "0:3:cx23:fsn1:db")
		controlPlane, member, otherPool := p.Servers()[0], p.grow(provider, "web", 1)[0], p.grow(provider, "db", 1)[0]

		for _, foreign := range []*corev1.Node{nodeOf(controlPlane), nodeOf(otherPool), node("robot", "hrobot://1")} {
			err := provider.NodeGroup("web").DeleteNodes(t.Context(), []*corev1.Node{nodeOf(member), foreign})
			require.ErrorContains(t, err, "nothing was deleted")
		}
		require.Empty(t, p.Deleted())
	})
}

func TestTemplateDescribesTheNodeThatAnEmptyGroupWouldBring(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.configure(`"edge": {"labels": {"role": "edge"}, "taints": ["role=edge:NoSchedule"]}`)
		template := p.start("0:3:cx33:nbg1:edge").NodeGroup("edge").TemplateNodeInfo().Node

		require.EqualValues(t, 4, template.Status.Capacity.Cpu().Value())
		require.Subset(t, template.Labels, map[string]string{
			"role": "edge", corev1.LabelInstanceTypeStable: "cx33", corev1.LabelTopologyRegion: "nbg1",
		})
		require.Equal(t, []corev1.Taint{{Key: "role", Value: "edge", Effect: "NoSchedule"}}, template.Spec.Taints)
	})
}
