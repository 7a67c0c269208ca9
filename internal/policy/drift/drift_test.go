package drift

import (
	"net/netip"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/firewall"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

func TestDriftNamesEachDifferenceAndNothingThatCannotBeKnown(t *testing.T) {
	type world struct {
		server instance.Server
		first  resolve.Group
		known  resolve.KnownImage
	}
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	fallback := config.Offer{ServerType: "cx33", Location: "nbg1"}
	firewalls := []*hcloud.Firewall{{ID: 1, Name: "base"}, {ID: 2, Name: "debug"}, {ID: 3,
		AppliedTo: []hcloud.FirewallResource{{
			AppliedToResources: []hcloud.FirewallResource{{Server: &hcloud.FirewallResourceServer{ID: 7}}},
		}}}}
	covered := map[Reason]bool{}

	for name, tc := range map[string]struct {
		change func(*world)
		want   []Difference
	}{
		"up to date":    {func(*world) {}, nil},
		"on a fallback": {func(w *world) { w.server.Offer = fallback }, nil},
		"type": {func(w *world) {
			w.server.Offer.ServerType = "cx43"
		}, []Difference{{ServerType, "type is cx43, not cx23"}}},
		"location": {func(w *world) {
			w.server.Offer.Location = "hel1"
		}, []Difference{{Location, "location is hel1, not fsn1"}}},

		"image": {
			func(w *world) { w.server.Image = 9 }, []Difference{{Image, "image is snapshot (9), not snapshot (10)"}},
		},
		"a deleted image": {func(w *world) {
			w.server.Image = 0
		}, []Difference{{Image, "image is one since deleted, not snapshot (10)"}}},
		"an image newer than the lookup": {func(w *world) {
			w.server.Image, w.known.At = 11, created.Add(-time.Second)
		}, nil},
		"no image known": {func(w *world) { w.known = resolve.KnownImage{} }, nil},
		"another architecture's image": {func(w *world) {
			w.server.Image, w.server.Architecture = 9, hcloud.ArchitectureARM
		}, nil},

		"user data": {func(w *world) {
			w.server.Labels[config.UserDataLabel] = "v1-old"
		}, []Difference{{CloudInit, "user data differs"}}},
		"no hash":              {func(w *world) { delete(w.server.Labels, config.UserDataLabel) }, nil},
		"another kind of hash": {func(w *world) { w.server.Labels[config.UserDataLabel] = "v2-old" }, nil},
		"firewalls": {func(w *world) {
			w.server.Firewalls = []int64{2}
		}, []Difference{{Firewalls, "lacks firewall base"}, {Firewalls, "has extra firewall debug"}}},
		"a selector's firewall": {func(w *world) { w.server.Firewalls = []int64{1, 3} }, nil},
		"nothing for a firewall": {func(w *world) {
			w.server.Firewalls, w.server.PublicIPv4, w.first.Pool.PublicIPv4 = nil, false, false
		}, nil},

		"another network": {func(w *world) {
			w.server.Networks[0].ID = 5
		}, []Difference{{Network, "is not in network k8s"}}},
		"no network": {
			func(w *world) { w.server.Networks = nil }, []Difference{{Network, "is not in network k8s"}},
		},
		"an unread attach": {func(w *world) { w.server.Networks, w.server.Attached = nil, true }, nil},
		"unwanted network": {
			func(w *world) { w.first.Network = nil }, []Difference{{Network, "is in network 4, and the pool has none"}},
		},
		"another subnet": {
			func(w *world) { w.first.Subnet = netip.MustParsePrefix("10.0.2.0/24") },
			[]Difference{{Network, "address 10.0.1.2 is outside the subnet 10.0.2.0/24"}},
		},
		"addresses": {
			func(w *world) { w.server.PublicIPv4, w.server.PublicIPv6 = false, true },
			[]Difference{{Addresses, "lacks a public IPv4 address"}, {Addresses, "has a public IPv6 address"}},
		},

		"not placed": {func(w *world) {
			w.server.PlacementGroup = 0
		}, []Difference{{PlacementGroup, "is in none of the pool's placement groups"}}},
		"unwanted placement": {func(w *world) {
			w.first.PlacementGroups = nil
		}, []Difference{{PlacementGroup, "is in placement group 6, and the pool has none"}}},
		"a label's value": {func(w *world) {
			w.server.Labels["team"] = "b"
		}, []Difference{{ServerLabels, "lacks label team=a"}}},
		"an empty label": {func(w *world) {
			w.first.Pool.ServerLabels["spot"] = ""
		}, []Difference{{ServerLabels, "lacks label spot="}}},
		"a label of its own": {func(w *world) { w.server.Labels["note"] = "x" }, nil},
	} {
		for _, d := range tc.want {
			covered[d.Reason] = true
		}
		t.Run(name, func(t *testing.T) {
			offer := config.Offer{ServerType: "cx23", Location: "fsn1"}
			labels := func() map[string]string { return map[string]string{"team": "a", config.UserDataLabel: "v1-new"} }
			w := world{
				server: instance.Server{
					ID: 7, Created: created, Offer: offer, Labels: labels(),
					Architecture: hcloud.ArchitectureX86, Image: 10, ImageName: "snapshot",
					Firewalls: []int64{1}, Networks: []instance.Attachment{
						{ID: 4, IP: netip.MustParseAddr("10.0.1.2")},
					}, PublicIPv4: true, PlacementGroup: 6,
				},
				first: resolve.Group{
					Pool:   &config.Pool{UserDataHash: "v1-new", ServerLabels: labels(), PublicIPv4: true},
					Choice: config.Choice{Offer: offer},
					Resources: resolve.Resources{
						Firewalls:       []*hcloud.ServerCreateFirewall{{Firewall: *firewalls[0]}},
						PlacementGroups: []*hcloud.PlacementGroup{{ID: 5}, {ID: 6}},
						Network:         &hcloud.Network{ID: 4, Name: "k8s"},
						Subnet:          netip.MustParsePrefix("10.0.1.0/24"),
					},
				},
				known: resolve.KnownImage{Image: &hcloud.Image{
					ID: 10, Type: hcloud.ImageTypeSnapshot, Architecture: hcloud.ArchitectureX86,
				}, At: created.Add(time.Hour)},
			}
			tc.change(&w)
			second := w.first
			second.Offer = fallback
			project := Project{
				Image: func(*resolve.Group) resolve.KnownImage { return w.known }, Firewalls: firewall.Index(firewalls),
			}
			require.Equal(t, tc.want, Of(w.server, []*resolve.Group{&w.first, &second}, project))
			require.Empty(t, Of(w.server, nil, project), "a removed pool has nothing to compare with")
		})
	}
	require.Len(t, covered, len(Reasons))
}
