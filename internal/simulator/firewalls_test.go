package simulator_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

var edge = &hcloud.Firewall{ID: simulator.FirewallEdge}

func targets(ids ...int64) (list []hcloud.FirewallResource) {
	for _, id := range ids {
		list = append(list, hcloud.FirewallResource{
			Type: hcloud.FirewallResourceTypeServer, Server: &hcloud.FirewallResourceServer{ID: id},
		})
	}
	return list
}

// firewallStates returns each server's firewalls as the API shows them.
func firewallStates(t *testing.T, client *hcloud.Client) string {
	servers, err := client.Server.All(t.Context())
	require.NoError(t, err)
	states := make([][]string, len(servers))
	for i, s := range servers {
		for _, f := range s.PublicNet.Firewalls {
			states[i] = append(states[i], fmt.Sprint(f.Firewall.ID, " ", f.Status))
		}
	}
	return fmt.Sprint(states)
}

func TestOneRequestChangesTheFirewallOfManyServers(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		a, b := cloud.AddServer(simulator.Server{Name: "a", IPv4: true}),
			cloud.AddServer(simulator.Server{Name: "b", IPv6: true})
		actions, _, err := client.Firewall.ApplyResources(t.Context(), edge, targets(a, b))
		require.NoError(t, err)
		require.Len(t, actions, 2)
		require.Equal(t, "[[102 pending] [102 pending]]", firewallStates(t, client))
		require.NoError(t, client.Action.WaitFor(t.Context(), actions...))
		require.Equal(t, "[[102 applied] [102 applied]]", firewallStates(t, client))

		cloud.InjectAction(simulator.ActionFault{Command: "remove_firewall", Times: 1})
		_, _, err = client.Firewall.RemoveResources(t.Context(), edge, targets(a, b))
		require.NoError(t, err)
		require.Equal(t, "[[102 applied] [102 applied]]", firewallStates(t, client))
		time.Sleep(bootTime)
		require.Equal(t, "[[102 applied] []]", firewallStates(t, client))

		cloud.InjectAction(simulator.ActionFault{Command: "apply_firewall"})
		actions, _, err = client.Firewall.ApplyResources(t.Context(), edge, targets(b))
		require.NoError(t, err)
		require.Error(t, client.Action.WaitFor(t.Context(), actions...))
		require.Equal(t, "[[102 applied] []]", firewallStates(t, client))
	})
}

func TestOneBadServerRefusesTheWholeFirewallRequest(t *testing.T) {
	selected := map[string]string{"role": "edge"}
	for name, tc := range map[string]struct {
		remove bool
		bad    simulator.Server
		status int
		code   hcloud.ErrorCode
	}{
		"has it": {
			false, simulator.Server{IPv4: true, Firewalls: []int64{edge.ID}}, 422, "firewall_already_applied",
		},
		"has it by a selector": {
			false, simulator.Server{IPv4: true, Labels: selected}, 422, "firewall_already_applied",
		},
		"private": {false, simulator.Server{}, 422, "private_net_only_server"},
		"has five": {false, simulator.Server{
			IPv4: true, Firewalls: []int64{1, 2, 3, 4}, Labels: map[string]string{"role": "db"},
		}, 422, "invalid_input"},
		"gone": {false, simulator.Server{Name: "gone"}, 404, "firewall_resource_not_found"},
		"selected": {
			true, simulator.Server{IPv4: true, Labels: selected}, 422, "firewall_managed_by_label_selector",
		},
		"lacks it": {true, simulator.Server{IPv4: true}, 422, "firewall_already_removed"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
				cloud.ApplyFirewall(edge.ID, selected)
				cloud.ApplyFirewall(simulator.FirewallDB, map[string]string{"role": "db"})
				good, change := simulator.Server{IPv4: true}, client.Firewall.ApplyResources
				if tc.remove {
					good.Firewalls, change = []int64{edge.ID}, client.Firewall.RemoveResources
				}
				ids := []int64{cloud.AddServer(good), cloud.AddServer(tc.bad)}
				if tc.bad.Name == "gone" {
					cloud.RemoveServer(ids[1])
				}
				before := firewallStates(t, client)
				_, _, err := change(t.Context(), edge, targets(ids...))
				requireRefusal(t, err, tc.status, tc.code)
				time.Sleep(bootTime)
				require.Equal(t, before, firewallStates(t, client))
			})
		})
	}
}

func TestFirewallShowsItsServersAndThoseOfItsSelector(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		cloud.ApplyFirewall(edge.ID, map[string]string{"role": "edge"})
		require.Contains(t, rawGet(t, cloud, "/firewalls?name=edge", "token"), `"applied_to_resources":[]`)

		given := cloud.AddServer(simulator.Server{Firewalls: []int64{edge.ID}})
		selected := cloud.AddServer(simulator.Server{Labels: map[string]string{"role": "edge"}})
		firewall, _, err := client.Firewall.GetByName(t.Context(), "edge")
		require.NoError(t, err)
		require.Equal(t, append(targets(given), hcloud.FirewallResource{
			Type:               hcloud.FirewallResourceTypeLabelSelector,
			LabelSelector:      &hcloud.FirewallResourceLabelSelector{Selector: "role=edge"},
			AppliedToResources: targets(selected),
		}), firewall.AppliedTo)
	})
}
