package hetzner_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	token        = "a-read-and-write-token"
	scanInterval = 10 * time.Second
)

// project is a simulated Hetzner project, and the environment of a provider for it. It has the firewalls
// cluster, edge and db, the placement group spread, the network k8s and the SSH key ops.
type project struct {
	*simulator.Cloud
	t   *testing.T
	env map[string]string
}

func newProject(t *testing.T) *project {
	p := &project{Cloud: simulator.New(simulator.Options{BootTime: 15 * time.Second}), t: t}
	p.AddSampleProject()
	p.SetTokens(map[string]simulator.Access{token: simulator.ReadWrite})
	p.env = map[string]string{"HCLOUD_TOKEN": token, "HCLOUD_ENDPOINT": "http://simulator.invalid/v1"}
	p.configure(`"web": {}`)
	return p
}

// inProject runs a test on virtual time, so that a boot takes none.
func inProject(t *testing.T, test func(*testing.T, *project)) {
	synctest.Test(t, func(t *testing.T) { test(t, newProject(t)) })
}

// configure sets HCLOUD_CLUSTER_CONFIG to a config with these entries of nodeConfigs.
func (p *project) configure(entries string) {
	config := `{"imagesForArch": {"amd64": "ubuntu-24.04"}, "nodeConfigs": {` + entries + `}}`
	p.env["HCLOUD_CLUSTER_CONFIG"] = base64.StdEncoding.EncodeToString([]byte(config))
}

// build takes the values of --nodes. The provider's requests are hcloud-go's own, answered in memory.
func (p *project) build(nodes ...string) (*hetzner.CloudProvider, error) {
	return hetzner.BuildHetzner(klog.NewContext(p.t.Context(), klog.Logger{}), hetzner.Options{
		NodeGroupSpecs: nodes,
		Getenv:         func(name string) string { return p.env[name] },
		Transport:      p.Cloud,
	})
}

// start builds a provider, which lives until the test ends, and makes the autoscaler's first calls.
func (p *project) start(nodes ...string) *hetzner.CloudProvider {
	p.t.Helper()
	provider, err := p.build(nodes...)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { require.NoError(p.t, provider.Cleanup(context.Background())) })
	p.scan(provider, scanInterval)
	return provider
}

// scan lets time pass, with the Refresh that begins each loop of the autoscaler.
func (p *project) scan(provider *hetzner.CloudProvider, d time.Duration) {
	p.t.Helper()
	for range d / scanInterval {
		require.NoError(p.t, provider.Refresh())
		time.Sleep(scanInterval)
	}
}

// grow orders servers, gives them time to boot, and returns those that the project has gained.
func (p *project) grow(provider *hetzner.CloudProvider, group string, delta int) []simulator.Server {
	p.t.Helper()
	before := len(p.Servers())
	require.NoError(p.t, provider.NodeGroup(group).IncreaseSize(delta))
	p.scan(provider, time.Minute)
	return p.Servers()[before:]
}

func node(name, providerID string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}
}

// nodeOf returns the Node that a server registers.
func nodeOf(s simulator.Server) *corev1.Node { return node(s.Name, fmt.Sprint("hcloud://", s.ID)) }

// This test alone uses a socket and the real environment, as a deployed provider does.
func TestBuildHetznerNeedsOnlyTheEnvironmentAndTheNodesFlags(t *testing.T) {
	p := newProject(t)
	p.configure(`"edge": {"firewalls": ["edge"]}, "web": {}`)
	endpoint, stop, err := p.Listen(t.Context(), "127.0.0.1:0")
	require.NoError(t, err)
	defer stop()
	t.Setenv("HCLOUD_TOKEN", token)
	t.Setenv("HCLOUD_ENDPOINT", endpoint)
	t.Setenv("HCLOUD_FIREWALL", "cluster")
	t.Setenv("HCLOUD_CLUSTER_CONFIG", p.env["HCLOUD_CLUSTER_CONFIG"])

	provider, err := hetzner.BuildHetzner(klog.NewContext(t.Context(), klog.Logger{}), hetzner.Options{
		NodeGroupSpecs: []string{"0:3:cx23:fsn1:edge", "1:10:cx33:nbg1:web"},
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, provider.Cleanup(t.Context())) }()

	var groups []string
	for _, group := range provider.NodeGroups() {
		groups = append(groups, group.Debug())
	}
	require.Equal(t, []string{
		"edge (cx23 in fsn1, size 0, min 0, max 3)",
		"web (cx33 in nbg1, size 0, min 1, max 10)",
	}, groups)
	require.Equal(t, 1, p.Requests("GET /firewalls"))
}

func TestFirewallsAndPlacementGroupsAreResolvedOnceAtStartUp(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.env["HCLOUD_FIREWALL"] = "cluster"
		p.configure(`
			"edge": {"firewalls": ["edge"], "placementGroup": "spread"},
			"db":   {"firewalls": ["db"], "placementGroup": "spread"}`)
		provider := p.start("0:3:cx23:fsn1:edge", "0:3:cx23:fsn1:db")
		require.Equal(t, 1, p.Requests("GET /firewalls"), "one list serves all pools")
		require.Equal(t, 1, p.Requests("GET /placement_groups"))

		require.Len(t, p.grow(provider, "edge", 3), 3)
		require.Len(t, p.grow(provider, "db", 3), 3)
		require.Equal(t, 2, p.Requests("GET /firewalls", "GET /placement_groups"), "a create looks nothing up")
	})
}

func TestStartUpFailsFastAndNamesAllMistakesAtOnce(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.env["HCLOUD_PUBLIC_IPV4"] = "maybe"
		p.configure(`
			"edge": {"firewalls": ["egde"], "placementGroup": "sprad", "sshKeys": [999], "network": "k9s"},
			"db": {"network": "k8s", "subnetIPRange": "10.0.7.0/24", "maxPods": "many"},
			"unused": {"firewalls": ["never-resolved"]}`)
		_, err := p.build("0:3:cx23:fsn1:edge", "0:3:cx23:fsn1:db", "5:3:cx23:fsn1:web", "0:1:cx23:fsn1:lost")
		for _, want := range []string{
			`HCLOUD_PUBLIC_IPV4: "maybe" is not a boolean`,
			`nodeConfigs.edge.firewalls[0]: no firewall "egde"; the project has cluster, db, edge`,
			`nodeConfigs.edge.placementGroup: no placement group "sprad"`,
			`nodeConfigs.edge.sshKeys[0]: no SSH key "999"`,
			`nodeConfigs.edge.network: no network "k9s"`,
			`nodeConfigs.db.subnetIPRange: pool "db": network "k8s" has no subnet 10.0.7.0/24`,
			`nodeConfigs.db.maxPods: must be a whole number, not "many"`,
			`--nodes=5:3:cx23:fsn1:web: min 5 is above max 3`,
			`nodeConfigs has no entry "lost"`,
		} {
			require.ErrorContains(t, err, want)
		}
		require.NotContains(t, err.Error(), "never-resolved", "no pool uses that entry")
	})
}

func TestStartUpFailsForAVariableThatCannotWork(t *testing.T) {
	for _, tc := range []struct{ variable, value, want string }{
		{"HCLOUD_TOKEN", "", "HCLOUD_TOKEN: not set"},
		{"HCLOUD_TOKEN", "revoked", "check that the API token is valid"},
		{"HCLOUD_ENDPOINT", "http://simulator.invalid", "HCLOUD_ENDPOINT does not end in /v1"},
		{"HCLOUD_CLUSTER_CONFIG", "not base64", "HCLOUD_CLUSTER_CONFIG: "},
	} {
		inProject(t, func(t *testing.T, p *project) {
			p.env[tc.variable] = tc.value
			_, err := p.build("0:3:cx23:fsn1:web")
			require.ErrorContains(t, err, tc.want)
		})
	}
}

func TestFailingLookUpIsNeverTakenForAbsence(t *testing.T) {
	for _, list := range []string{
		"firewalls", "networks", "ssh_keys", "server_types", "locations", "images", "servers",
	} {
		for _, status := range []int{http.StatusInternalServerError, http.StatusTooManyRequests, http.StatusNotFound} {
			inProject(t, func(t *testing.T, p *project) {
				p.env["HCLOUD_FIREWALL"], p.env["HCLOUD_NETWORK"], p.env["HCLOUD_SSH_KEY"] = "cluster", "k8s", "ops"
				p.Inject(simulator.Fault{Route: "GET /" + list, Status: status})
				_, err := p.build("0:3:cx23:fsn1:web")
				require.ErrorContains(t, err, fmt.Sprint(status), list)

				p.ClearFaults()
				p.Inject(simulator.Fault{Route: "GET /" + list, Times: 2})
				p.start("0:3:cx23:fsn1:web") // A passing fault is ridden out.
			})
		}
	}
}

func TestOnlyMembersHaveAGroup(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.AddServer(simulator.Server{Name: "web-control-plane"})
		p.AddServer(simulator.Server{Name: "db-1", Labels: map[string]string{"hcloud/node-group": "unconfigured"}})
		controlPlane, otherPool := p.Servers()[0], p.Servers()[1]
		provider := p.start("0:3:cx23:fsn1:web")
		member := p.grow(provider, "web", 1)[0]
		require.Same(t, provider.NodeGroup("web"), provider.NodeGroupForNode(nodeOf(member)))

		requests := p.Requests()
		for _, foreign := range []*corev1.Node{
			nodeOf(controlPlane),
			nodeOf(otherPool),
			node("deleted", "hcloud://1"),
			node("robot", fmt.Sprint("hrobot://", member.ID)),
			node("robot", fmt.Sprint("hcloud://bm-", member.ID)),
			node("elsewhere", "aws:///eu/i-1"),
			node("template-node-for-web-1", ""),
		} {
			require.Nil(t, provider.NodeGroupForNode(foreign), foreign.Name)
			require.True(t, provider.HasInstance(foreign), "%s must not be written off", foreign.Name)
		}
		require.Equal(t, requests, p.Requests(), "the answers come from memory")

		require.True(t, provider.HasInstance(nodeOf(member)))
		require.NoError(t, provider.NodeGroup("web").DeleteNodes(t.Context(), []*corev1.Node{nodeOf(member)}))
		require.False(t, provider.HasInstance(nodeOf(member)))
	})
}

func TestProviderNamesItselfItsGPULabelAndTheTypes(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		provider := p.start()
		require.Equal(t, "hetzner", provider.Name())
		require.Equal(t, "hcloud/gpu-node", provider.GPULabel())
		require.Subset(t, provider.GetAvailableMachineTypes(), []string{"cx23", "cax11", "ccx63"})
	})
}
