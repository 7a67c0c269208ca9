package integration_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestPoolGrowsFromZeroAndShrinksBack(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		r.order("web", 3)
		require.Equal(t, 3, r.size("web"), "orders count at once")
		r.scan(scanInterval)
		require.Len(t, r.instances("web", func(i hetzner.Instance) bool {
			return i.State == hetzner.InstanceCreating && i.ErrorInfo == nil
		}), 3)
		r.scan(time.Minute)
		r.requireHealthy(3)
		require.Equal(t, nodeOf(r.members("web")[0].ID).Spec.ProviderID, r.running("web")[0].ID)

		require.NoError(t, r.remove("web", r.running("web")...))
		require.Len(t, r.cloud.Deleted(), 3, "the deletes are sent inside the call")
		require.Zero(t, r.size("web"))
		r.scan(2 * time.Minute)
		require.Empty(t, r.cloud.Servers())
		require.Empty(t, r.group("web").Nodes())
	})
}

func TestEachPoolGetsTheClustersFirewallAndItsOwnOnce(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.env["HCLOUD_FIREWALL"] = "cluster"
		r.configure(`"edge": {"firewalls": ["edge", 101, "102", "cluster", "db"]}, "web": {}`)
		old := r.addMembers("edge", 1)[0]
		r.start("0:3:cx23:fsn1:edge", "0:3:cx23:fsn1:web")
		r.grow("edge", 1)
		r.grow("web", 1)

		require.Equal(t, []int64{101, 102, 103}, r.members("edge")[1].Firewalls)
		require.Equal(t, []int64{101}, r.members("web")[0].Firewalls)
		require.Empty(t, r.members("edge")[0].Firewalls, "running server %d was changed", old)
		require.Equal(t, 1, r.cloud.Requests("GET /firewalls"), "names are resolved once")
	})
}

func TestPoolOverridesNetworkKeysAndAddresses(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.AddNetwork(202, "dmz", "eu-central", subnet("10.9.0.0/24"))
		r.cloud.AddSSHKey(302, "oncall")
		r.cloud.AddSSHKey(303, "backup")
		r.env["HCLOUD_NETWORK"], r.env["HCLOUD_SSH_KEY"], r.env["HCLOUD_PUBLIC_IPV4"] = "k8s", "ops", "false"
		r.configure(`"edge": {"network": "dmz", "sshKeys": ` +
			`["oncall", 303], "publicIPv4": true, "publicIPv6": false}, "web": {}`)
		r.start("0:3:cx23:fsn1:edge", "0:3:cx23:fsn1:web")
		r.grow("edge", 1)
		r.grow("web", 1)

		edge, web := r.members("edge")[0], r.members("web")[0]
		require.Equal(t, [2]int64{202, 201}, [2]int64{edge.Network, web.Network})
		require.Equal(t, [][]int64{{302, 303}, {301}}, [][]int64{edge.SSHKeys, web.SSHKeys})
		require.Equal(t, [4]bool{true, false, false, true}, [4]bool{edge.IPv4, edge.IPv6, web.IPv4, web.IPv6})
	})
}

func TestAnyValidPoolNameYieldsValidServerNames(t *testing.T) {
	for pool, prefix := range map[string]string{
		"eu.web": "eu.web-", "a..b": "a--b-", "a._b": "a--b-", "a-.b": "a--b-", "Web_1": "Web-1-",
		strings.Repeat("a", 63):          strings.Repeat("a", 54) + "-",
		strings.Repeat("a", 53) + ".bcd": strings.Repeat("a", 53) + "--",
	} {
		simulateCase(t, pool, func(t *testing.T, r *rig) {
			r.configure(fmt.Sprintf("%q: {}", pool))
			r.start("0:1:cx23:fsn1:" + pool)
			r.grow(pool, 1)
			require.Len(t, r.running(pool), 1)
			require.Regexp(t, "^[0-9a-f]{8,16}$", strings.TrimPrefix(r.members(pool)[0].Name, prefix))
		})
	}
}

func TestEachServerStatusHasItsState(t *testing.T) {
	for status, want := range map[string]hetzner.InstanceState{
		"initializing": hetzner.InstanceCreating,
		"starting":     hetzner.InstanceCreating, "deleting": hetzner.InstanceDeleting,
		"running": hetzner.InstanceRunning, "stopping": hetzner.InstanceRunning, "off": hetzner.InstanceRunning,
		"migrating": hetzner.InstanceRunning, "rebuilding": hetzner.InstanceRunning, "unknown": hetzner.InstanceRunning,
	} {
		simulateCase(t, status, func(t *testing.T, r *rig) {
			id := r.addMembers("web", 1)[0]
			r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Status = status })
			r.start("0:3:cx23:fsn1:web")
			r.scan(2 * time.Minute)
			require.Equal(t, []hetzner.Instance{{ID: nodeOf(id).Spec.ProviderID, State: want}}, r.group("web").Nodes())
			require.Equal(t, want != hetzner.InstanceDeleting, r.size("web") == 1)
			require.Equal(t, status, r.members("web")[0].Status)
		})
	}
}

func TestConcurrentCallsNeverPassMax(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start("0:7:cx23:fsn1:web")
		var accepted atomic.Int32
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				if r.group("web").IncreaseSize(2) == nil {
					accepted.Add(2)
				}
			})
		}
		callers.Wait()
		r.scan(time.Minute)
		require.EqualValues(t, 6, accepted.Load())
		r.requireHealthy(6)
	})
}

func TestNonsensicalDeltasAreRefused(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addMembers("web", 1)
		r.start("0:3:cx23:fsn1:web")
		for _, delta := range []int{0, -1, 3, math.MaxInt} {
			require.Error(t, r.group("web").IncreaseSize(delta))
		}
		for _, delta := range []int{0, 1, -1, math.MinInt} {
			require.Error(t, r.group("web").DecreaseTargetSize(delta))
		}
		r.requireHealthy(1)
	})
}

func TestDecreaseCancelsOnlyWhatIsQueued(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start("0:9:cx23:fsn1:web")
		r.order("web", 6)
		require.NoError(t, r.group("web").DecreaseTargetSize(-2))
		require.Equal(t, 4, r.size("web"))
		require.ErrorContains(t, r.group("web").DecreaseTargetSize(-4), "only 3 were still queued")
		r.scan(time.Minute)
		r.requireHealthy(1)
		require.Empty(t, r.cloud.Deleted())
	})
}

func TestDeleteRefusesWhatIsNotTheGroups(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {}, "db": {}`)
		member := r.addMembers("web", 1)[0]
		strangers := []*corev1.Node{
			nodeOf(r.addMembers("db", 1)[0]), nodeOf(r.addMembers("unconfigured", 1)[0]),
			nodeOf(r.cloud.AddServer(simulator.Server{Name: "web-control"})),
			node("robot", fmt.Sprint("hcloud://bm-", member)), node("web-old0", ""),
		}
		r.start("0:3:cx23:fsn1:web", "0:3:cx23:fsn1:db")
		for _, stranger := range strangers {
			require.ErrorContains(t, r.group("web").DeleteNodes(r.ctx, []*corev1.Node{nodeOf(member), stranger}),
				"nothing was deleted")
		}
		require.Zero(t, r.cloud.Requests(routeDelete))
	})
}

func TestDeleteIgnoresMinAndTakesGoneForDone(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ids := r.addMembers("web", 2)
		r.start("2:3:cx23:fsn1:web")
		r.cloud.RemoveServer(ids[0])
		nodes := []*corev1.Node{nodeOf(ids[0]), nodeOf(ids[1]), node("cached", "hcloud-failed://web-00")}
		for range 3 { // The last time, the provider has forgotten them all.
			require.NoError(t, r.group("web").DeleteNodes(r.ctx, nodes))
			require.Zero(t, r.size("web"))
			r.scan(40 * time.Second)
		}
		require.Equal(t, 1, r.cloud.Requests(routeDelete))
	})
}

func TestDeleteThatFailsIsNeverSentLater(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		id := r.addMembers("web", 1)[0]
		r.start("0:3:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{Route: routeDelete, Status: 423, Code: "locked"})
		ctx, cancel := context.WithTimeout(r.ctx, 5*time.Second)
		defer cancel()

		require.ErrorContains(t, r.group("web").DeleteNodes(ctx, []*corev1.Node{nodeOf(id)}), "locked")
		require.NoError(t, ctx.Err(), "the caller must get our error, not its own timeout")
		r.cloud.ClearFaults()
		r.scan(time.Hour)
		r.requireHealthy(1) // The autoscaler has let pods back onto it.
	})
}

func TestServerThatSurvivesItsDeletionCountsAgain(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addMembers("web", 1)
		r.start("0:3:cx23:fsn1:web")
		r.cloud.InjectAction(simulator.ActionFault{Command: "delete_server", Times: 1})
		require.NoError(t, r.remove("web", r.running("web")...))
		r.scan(5 * time.Minute)
		r.requireHealthy(1)
	})
}

func TestChangesByOthersAreSeenWithinTwoMinutes(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {}, "db": {}`)
		ids := r.addMembers("web", 4)
		r.start("0:9:cx23:fsn1:web", "0:9:cx23:fsn1:db")
		r.cloud.RemoveServer(ids[0])
		r.cloud.UpdateServer(ids[1], func(s *simulator.Server) { delete(s.Labels, poolLabel) })
		r.cloud.UpdateServer(ids[2], func(s *simulator.Server) { s.Labels[poolLabel] = "db" })
		r.cloud.AddServer(simulator.Server{Name: "by-hand", Labels: memberOf("web")})
		r.scan(2 * time.Minute)

		r.requireHealthy(2)
		require.Same(t, r.group("db"), r.NodeGroupForNode(nodeOf(ids[2])))
		require.Error(t, r.group("web").DeleteNodes(r.ctx, []*corev1.Node{nodeOf(ids[1])}))
	})
}
