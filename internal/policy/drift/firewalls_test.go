package drift

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/firewall"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

func TestFirewallsAreAddedFirstAndNoServerIsLeftWithNone(t *testing.T) {
	type ids = []int64
	const add, exact, server, bySelector, deleted = config.FirewallSyncAdd, config.FirewallSyncExact, 7, 10, 11
	var all []*hcloud.Firewall
	for id := range int64(bySelector) {
		all = append(all, &hcloud.Firewall{ID: id + 1})
	}
	all[bySelector-1].AppliedTo = []hcloud.FirewallResource{{
		AppliedToResources: []hcloud.FirewallResource{{Server: &hcloud.FirewallResourceServer{ID: server}}},
	}}

	for name, tc := range map[string]struct {
		sync        config.FirewallSync
		wanted, has ids
		pending     ids
		neverFound  string
		phase       instance.Phase
		private     bool

		// changes are the firewalls to apply and, negated, those to remove.
		changes ids
		problem string
	}{
		"off":                          {wanted: ids{1}, has: ids{2}},
		"in sync":                      {sync: exact, wanted: ids{1, 2}, has: ids{2, 1}},
		"add adds":                     {sync: add, wanted: ids{1, 2, 3}, has: ids{2}, changes: ids{1, 3}},
		"add removes nothing":          {sync: add, wanted: ids{1}, has: ids{1, 2}},
		"add adds what fits":           {sync: add, wanted: ids{1, 2}, has: ids{3, 4, 5, 6}, changes: ids{1}},
		"add makes no room":            {sync: add, wanted: ids{1}, has: ids{2, 3, 4, 5, 6}, problem: "remove one"},
		"exact adds first":             {sync: exact, wanted: ids{1}, has: ids{2, 3}, changes: ids{1}},
		"exact waits for the addition": {sync: exact, wanted: ids{1}, has: ids{2, 3}, pending: ids{1}},
		"exact then removes":           {sync: exact, wanted: ids{1}, has: ids{1, 2, 3}, changes: ids{-2, -3}},
		"exact makes just enough room": {sync: exact, wanted: ids{1, 2}, has: ids{3, 4, 5, 6, 7}, changes: ids{-3, -4}},
		"exact keeps one of five": {
			sync: exact, wanted: ids{1, 2, 3, 4, 9}, has: ids{5, 6, 7, 8, bySelector}, changes: ids{-5, -6, -7, -8},
		},
		"exact keeps the last": {
			sync: exact, wanted: ids{1, 2, 3, 4, bySelector}, has: ids{5, 6, 7, 8, 9}, changes: ids{-5, -6, -7, -8},
		},
		"a selector's stays": {sync: exact, wanted: ids{1}, has: ids{1, bySelector}},
		"a selector's takes the room": {
			sync: exact, wanted: ids{1, 2, 3, 4, 5}, has: ids{1, 2, 3, 4, bySelector}, problem: "remove one",
		},
		"a pool with none": {sync: exact, has: ids{1, 2}, problem: "has no firewalls"},
		"a pool with too many": {
			sync: exact, wanted: ids{1, 2, 3, 4, 5, 6}, has: ids{7}, problem: "more firewalls",
		},
		"one has been deleted": {
			sync: exact, wanted: ids{1, deleted}, has: ids{2}, problem: `no firewall "11"`,
		},
		"one was never found": {
			sync: exact, wanted: ids{1}, neverFound: "clutser", has: ids{1, 2}, problem: `no firewall "clutser"`,
		},
		"no public address": {sync: exact, wanted: ids{1}, private: true, problem: "public address"},
		"still booting":     {sync: exact, wanted: ids{1}, phase: instance.Booting},
		"being deleted":     {sync: exact, wanted: ids{1}, phase: instance.Deleting},
	} {
		t.Run(name, func(t *testing.T) {
			g := &resolve.Group{
				Pool: &config.Pool{FirewallSync: tc.sync, Firewalls: []config.Ref{{Value: tc.neverFound}}},
			}
			for _, id := range tc.wanted {
				g.Pool.Firewalls = append(g.Pool.Firewalls, config.Ref{Value: fmt.Sprint(id)})
				g.Firewalls = append(g.Firewalls, &hcloud.ServerCreateFirewall{Firewall: hcloud.Firewall{ID: id}})
			}
			member := instance.Instance{Phase: cmp.Or(tc.phase, instance.Running), Server: instance.Server{
				ID: server, Firewalls: slices.Concat(tc.has, tc.pending),
				FirewallsInEffect: tc.has, PublicIPv6: !tc.private,
			}}

			changes, problems := SyncFirewalls(g, []instance.Instance{member}, firewall.Index(all))
			var got ids
			for _, c := range changes {
				if c.Remove {
					c.Firewall = -c.Firewall
				}
				got = append(got, c.Firewall)
			}
			require.Equal(t, tc.changes, got)
			if tc.problem == "" {
				require.Empty(t, problems)
				return
			}
			require.Len(t, problems, 1)
			require.Contains(t, problems[0].Reason, tc.problem)
		})
	}
}
