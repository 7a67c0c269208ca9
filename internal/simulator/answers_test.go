package simulator_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func rawGet(t *testing.T, cloud *simulator.Cloud, path, token string) string {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://simulator.invalid/v1"+path, nil)
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := cloud.RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return string(body)
}

func TestRateLimitQuotesHalfTheToken(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, _ *hcloud.Client) {
		cloud.SetRemaining(0)
		half := strings.Repeat("a", 32)
		require.Contains(t, rawGet(t, cloud, "/servers", half+strings.Repeat("b", 32)), "for token '"+half+"' reached")
	})
}

func TestOnlyAbsentValuesAreNull(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, _ *hcloud.Client) {
		cloud.AddServer(simulator.Server{Name: "private"})
		cloud.AddServer(simulator.Server{
			Name: "public", IPv4: true, IPv6: true, Network: simulator.NetworkK8s,
			PlacementGroup: simulator.PlacementGroupSpread,
		})
		var nulls []string
		for path := range strings.FieldsSeq(
			"/servers /firewalls /networks /ssh_keys /placement_groups /images /server_types /pricing /actions?id=1") {
			for _, match := range regexp.MustCompile(`"(\w+)":null`).FindAllStringSubmatch(
				rawGet(t, cloud, path, "token"), -1) {
				nulls = append(nulls, match[1])
			}
		}
		slices.Sort(nulls)
		require.Equal(t, strings.Fields(
			`backup_window bound_to created_from deleted deprecated deprecation image image_size ingoing_traffic
			ipv4 ipv6 iso name next_page os_version outgoing_traffic placement_group previous_page`),
			slices.Compact(nulls))
		require.Contains(t, rawGet(t, cloud, "/servers?name=private", "token"),
			`"floating_ips":[],"firewalls":[],"ipv4":null,"ipv6":null`)
	})
}

func TestCanceledStartLeavesItsCauseOnAnotherAction(t *testing.T) {
	for want, fault := range map[string]simulator.ActionFault{
		"resource_unavailable,action_failed,canceled": {
			Command: "create_server", Code: "resource_unavailable", CancelStart: true,
		},
		",ip_not_available,canceled": {
			Command: "attach_to_network", Code: "ip_not_available", CancelStart: true,
		},
		",,canceled": {Command: "start_server", Code: simulator.Canceled},
	} {
		simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
			_, _, err := client.Server.Create(t.Context(), order("other"))
			require.NoError(t, err)
			cloud.InjectAction(fault)
			o := order("a")
			o.Networks = []*hcloud.Network{{ID: simulator.NetworkK8s}}
			created, _, err := client.Server.Create(t.Context(), o)
			require.NoError(t, err)
			time.Sleep(bootTime)

			actions, err := client.Server.Action.AllFor(t.Context(), created.Server, hcloud.ActionListOpts{})
			require.NoError(t, err)
			var codes []string
			for _, action := range actions {
				codes = append(codes, action.ErrorCode)
			}
			require.Equal(t, want, strings.Join(codes, ","))
			require.Equal(t, []string{"running", "off"}, []string{cloud.Servers()[0].Status, cloud.Servers()[1].Status})
			_, _, err = client.Server.DeleteWithResult(t.Context(), created.Server)
			require.NoError(t, err, "no action still locks it")
		})
	}
}

func TestRemovedResourceIsRefusedByItsOldID(t *testing.T) {
	for field, remove := range map[string]func(*simulator.Cloud){
		"firewalls": func(c *simulator.Cloud) {
			c.RemoveFirewall(simulator.FirewallEdge)
			c.AddFirewall(0, "edge")
		},
		"networks": func(c *simulator.Cloud) {
			c.RemoveNetwork(simulator.NetworkK8s)
			c.AddNetwork(0, "k8s", "eu-central")
		},
		"ssh_keys":        func(c *simulator.Cloud) { c.RemoveSSHKey(simulator.SSHKeyOps); c.AddSSHKey(0, "ops") },
		"placement_group": func(c *simulator.Cloud) { c.RemovePlacementGroup(simulator.PlacementGroupSpread) },
		"image":           func(c *simulator.Cloud) { c.RemoveImage(simulator.SnapshotX86) },
	} {
		simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
			o := order("before")
			o.Firewalls, o.Networks, o.SSHKeys = firewalls(simulator.FirewallEdge),
				[]*hcloud.Network{{ID: simulator.NetworkK8s}}, []*hcloud.SSHKey{{ID: simulator.SSHKeyOps}}
			o.PlacementGroup, o.Image = &hcloud.PlacementGroup{ID: simulator.PlacementGroupSpread},
				&hcloud.Image{ID: simulator.SnapshotX86}
			created, _, err := client.Server.Create(t.Context(), o)
			require.NoError(t, err)
			remove(cloud)
			time.Sleep(bootTime)

			o.Name = "after"
			_, _, err = client.Server.Create(t.Context(), o)
			require.ErrorContains(t, err, fmt.Sprintf("field '%s'", field))
			s, _, err := client.Server.GetByID(t.Context(), created.Server.ID)
			require.NoError(t, err)
			for name, has := range map[string]bool{
				"firewalls": len(s.PublicNet.Firewalls) > 0, "networks": len(s.PrivateNet) > 0,
				"placement_group": s.PlacementGroup != nil, "image": s.Image != nil,
			} {
				require.Equal(t, name != field, has, "%s after the removal of %s", name, field)
			}
		})
	}
}

func TestVSwitchSubnetHoldsNoServer(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		cloud.AddVSwitchSubnet(simulator.NetworkK8s, netip.MustParsePrefix("10.0.2.0/24"))
		network, _, err := client.Network.GetByName(t.Context(), "k8s")
		require.NoError(t, err)
		require.Equal(t, hcloud.NetworkSubnetTypeVSwitch, network.Subnets[2].Type)

		_, ipRange, _ := net.ParseCIDR("10.0.2.0/24")
		server := &hcloud.Server{ID: cloud.AddServer(simulator.Server{Name: "a"})}
		_, _, err = client.Server.AttachToNetwork(t.Context(), server,
			hcloud.ServerAttachToNetworkOpts{Network: network, IPRange: ipRange})
		requireRefusal(t, err, 422, "no_subnet_available")
	})
}

func TestSnapshotHasADescriptionWhichIsNoName(t *testing.T) {
	simulate(t, func(t *testing.T, _ *simulator.Cloud, client *hcloud.Client) {
		image, _, err := client.Image.GetByID(t.Context(), simulator.SnapshotX86)
		require.NoError(t, err)
		require.Equal(t, simulator.SnapshotDescription, image.Description)
		image, _, err = client.Image.GetForArchitecture(t.Context(), image.Description, hcloud.ArchitectureX86)
		require.NoError(t, err)
		require.Nil(t, image)
	})
}

func TestEndpointWithoutTheVersionIsNotFound(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, _ *hcloud.Client) {
		_, err := newClient("http://simulator.invalid", cloud).Server.All(t.Context())
		requireRefusal(t, err, 404, "not_found")
	})
}
