package simulator_test

import (
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func orderAt(name string, address int64) hcloud.ServerCreateOpts {
	o := order(name)
	o.PublicNet = &hcloud.ServerCreatePublicNet{EnableIPv4: true, IPv4: &hcloud.PrimaryIP{ID: address}}
	return o
}

func addresses(t *testing.T, client *hcloud.Client, selector string) []*hcloud.PrimaryIP {
	all, err := client.PrimaryIP.AllWithOpts(t.Context(), hcloud.PrimaryIPListOpts{
		ListOpts: hcloud.ListOpts{LabelSelector: selector},
	})
	require.NoError(t, err)
	return all
}

func TestPrimaryIPsAreListedBySelector(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		for range 60 {
			cloud.AddPrimaryIP(simulator.PrimaryIP{Labels: map[string]string{"role": "egress"}})
		}
		cloud.AddPrimaryIP(simulator.PrimaryIP{Location: "hel1", Blocked: true})
		require.Len(t, addresses(t, client, "role=egress"), 60)

		rest := addresses(t, client, "!role")
		require.Len(t, rest, 1)
		require.Equal(t, "198.18.0.61 hel1 unassigned",
			rest[0].IP.String()+" "+rest[0].Location.Name+" "+rest[0].AssigneeType)
		require.True(t, rest[0].Blocked)
	})
}

func TestPrimaryIPStaysAssignedForSecondsAfterItsServerHasGone(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		address := cloud.AddPrimaryIP(simulator.PrimaryIP{})
		created, _, err := client.Server.Create(t.Context(), orderAt("a", address))
		require.NoError(t, err)
		require.Equal(t, address, created.Server.PublicNet.IPv4.ID)
		require.InDelta(t, .0088, cloud.Bill(), 1e-9, "the server adds no address to the bill")

		time.Sleep(bootTime)
		deleted, _, err := client.Server.DeleteWithResult(t.Context(), created.Server)
		require.NoError(t, err)
		require.NoError(t, client.Action.WaitFor(t.Context(), deleted.Action))
		require.Equal(t, created.Server.ID, addresses(t, client, "")[0].AssigneeID)
		_, _, err = client.Server.Create(t.Context(), orderAt("b", address))
		requireRefusal(t, err, 422, "primary_ip_assigned")

		time.Sleep(simulator.ReleaseTime)
		_, _, err = client.Server.Create(t.Context(), orderAt("b", address))
		require.NoError(t, err)
	})
}

func TestPrimaryIPWithAutoDeleteGoesWithItsServer(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		cloud.RemoveServer(cloud.AddServer(simulator.Server{
			PrimaryIP: cloud.AddPrimaryIP(simulator.PrimaryIP{AutoDelete: true}),
		}))
		require.Empty(t, addresses(t, client, ""))
	})
}

func TestCreateRefusesAnAddressThatDoesNotFit(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		for code, tc := range map[hcloud.ErrorCode]struct {
			address int64
			status  int
		}{
			"primary_ip_datacenter_mismatch": {cloud.AddPrimaryIP(simulator.PrimaryIP{Location: "hel1"}), 422},
			"primary_ip_version_mismatch":    {cloud.AddPrimaryIP(simulator.PrimaryIP{IPv6: true}), 412},
			"primary_ip_assigned": {
				cloud.AddPrimaryIP(simulator.PrimaryIP{Assignee: 1, AssigneeType: "load_balancer"}), 422,
			},
			"not_found": {1, 404},
		} {
			_, _, err := client.Server.Create(t.Context(), orderAt("a", tc.address))
			requireRefusal(t, err, tc.status, code)
		}
		require.Empty(t, cloud.Servers())
	})
}

func TestQuotaOfPrimaryIPsRefusesOnlyAServerThatNeedsANewOne(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		address := cloud.AddPrimaryIP(simulator.PrimaryIP{})
		cloud.SetPrimaryIPQuota(1 + 2)
		_, _, err := client.Server.Create(t.Context(), order("ipv4-and-ipv6"))
		require.NoError(t, err)
		_, _, err = client.Server.Create(t.Context(), order("one-too-many"))
		require.True(t, hcloud.IsError(err, hcloud.ErrorCodeResourceLimitExceeded), err)
		_, _, err = client.Server.Create(t.Context(), orderAt("brings-its-own", address))
		require.NoError(t, err)
	})
}
