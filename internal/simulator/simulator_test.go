package simulator_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const bootTime = 15 * time.Second

func newClient(endpoint string, transport http.RoundTripper) *hcloud.Client {
	return hcloud.NewClient(hcloud.WithEndpoint(endpoint), hcloud.WithToken("token"),
		hcloud.WithHTTPClient(&http.Client{Transport: transport}), hcloud.WithRetryOpts(hcloud.RetryOpts{}))
}

func simulate(t *testing.T, test func(*testing.T, *simulator.Cloud, *hcloud.Client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud := simulator.New(simulator.Options{BootTime: bootTime})
		cloud.AddSampleProject()
		test(t, cloud, newClient("http://simulator.invalid/v1", cloud))
	})
}

func order(name string) hcloud.ServerCreateOpts {
	return hcloud.ServerCreateOpts{
		Name: name, ServerType: &hcloud.ServerType{Name: "cx23"},
		Image: &hcloud.Image{Name: "debian-12"}, Location: &hcloud.Location{Name: "fsn1"},
	}
}

func firewalls(ids ...int64) (list []*hcloud.ServerCreateFirewall) {
	for _, id := range ids {
		list = append(list, &hcloud.ServerCreateFirewall{Firewall: hcloud.Firewall{ID: id}})
	}
	return list
}

func requireRefusal(t *testing.T, err error, status int, code hcloud.ErrorCode) {
	t.Helper()
	var refusal hcloud.Error
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, fmt.Sprint(status, " ", code), fmt.Sprint(refusal.Response().StatusCode, " ", refusal.Code))
}

func TestServerTakesItsTimeAndIsLockedMeanwhile(t *testing.T) {
	simulate(t, func(t *testing.T, _ *simulator.Cloud, client *hcloud.Client) {
		status := func(id int64) hcloud.ServerStatus {
			s, _, err := client.Server.GetByID(t.Context(), id)
			require.NoError(t, err)
			if s == nil {
				return "absent"
			}
			return s.Status
		}
		created, _, err := client.Server.Create(t.Context(), order("a"))
		require.NoError(t, err)
		require.NotEmpty(t, created.RootPassword)
		id := created.Server.ID
		require.EqualValues(t, "initializing", status(id))
		_, _, err = client.Server.DeleteWithResult(t.Context(), created.Server)
		requireRefusal(t, err, 423, "locked")

		require.NoError(t, client.Action.WaitFor(t.Context(), created.Action))
		require.EqualValues(t, "starting", status(id))
		require.NoError(t, client.Action.WaitFor(t.Context(), created.NextActions...))
		require.EqualValues(t, "running", status(id))

		deleted, _, err := client.Server.DeleteWithResult(t.Context(), created.Server)
		require.NoError(t, err)
		require.EqualValues(t, "deleting", status(id))
		require.NoError(t, client.Action.WaitFor(t.Context(), deleted.Action))
		require.EqualValues(t, "absent", status(id))
	})
}

func TestCreateRefusesWhatHetznerRefuses(t *testing.T) {
	type opts = hcloud.ServerCreateOpts
	for name, tc := range map[string]struct {
		spoil  func(*opts)
		status int
		code   hcloud.ErrorCode
	}{
		"underscore":  {func(o *opts) { o.Name = "a_b" }, 422, "invalid_input"},
		"long name":   {func(o *opts) { o.Name = strings.Repeat("a", 64) }, 422, "invalid_input"},
		"taken name":  {func(o *opts) { o.Name = "Full-0" }, 409, "uniqueness_error"},
		"user data":   {func(o *opts) { o.UserData = strings.Repeat("a", 32<<10+1) }, 422, "invalid_input"},
		"label value": {func(o *opts) { o.Labels = map[string]string{"a": "b@c"} }, 422, "invalid_input"},
		"reserved label": {func(o *opts) {
			o.Labels = map[string]string{"hetzner.cloud/a": "b"}
		}, 422, "invalid_input"},
		"unknown type":   {func(o *opts) { o.ServerType.Name = "cx22" }, 422, "invalid_input"},
		"type elsewhere": {func(o *opts) { o.Location.Name = "ash" }, 422, "invalid_input"},
		"datacenter":     {func(o *opts) { o.Location.Name = "fsn1-dc14" }, 422, "invalid_input"},
		"retired image":  {func(o *opts) { o.Image.Name = "ubuntu-20.04" }, 422, "invalid_input"},
		"architecture": {func(o *opts) {
			o.Image = &hcloud.Image{ID: simulator.SnapshotArm}
		}, 422, "invalid_input"},
		"unknown firewall":  {func(o *opts) { o.Firewalls = firewalls(1) }, 422, "invalid_input"},
		"repeated firewall": {func(o *opts) { o.Firewalls = firewalls(101, 101) }, 500, "server_error"},
		"six firewalls, one by selector": {func(o *opts) {
			o.Firewalls, o.Labels = firewalls(101, 102, 103, 104, 105), map[string]string{"selected": "yes"}
		}, 422, "invalid_input"},
		"unknown key":  {func(o *opts) { o.SSHKeys = []*hcloud.SSHKey{{ID: 1}} }, 422, "invalid_input"},
		"no interface": {func(o *opts) { o.PublicNet = &hcloud.ServerCreatePublicNet{} }, 422, "invalid_input"},
		"other zone": {func(o *opts) {
			o.ServerType.Name, o.Location.Name, o.Networks = "cpx11",
				"ash", []*hcloud.Network{{ID: simulator.NetworkK8s}}
		}, 422, "no_subnet_available"},
		"full group": {func(o *opts) {
			o.PlacementGroup = &hcloud.PlacementGroup{ID: simulator.PlacementGroupSpread}
		}, 422, "placement_group_member_limit_reached"},
		"sold out": {func(o *opts) { o.ServerType.Name = "cx33" }, 412, "resource_unavailable"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
				for i := range 10 {
					cloud.AddServer(simulator.Server{
						Name: fmt.Sprint("full-", i), PlacementGroup: simulator.PlacementGroupSpread,
					})
				}
				for id := int64(104); id <= 106; id++ {
					cloud.AddFirewall(id, fmt.Sprint(id))
				}
				cloud.ApplyFirewall(106, map[string]string{"selected": "yes"})
				cloud.SellOut("cx33", "")
				o := order("a")
				tc.spoil(&o)
				_, _, err := client.Server.Create(t.Context(), o)
				requireRefusal(t, err, tc.status, tc.code)
				require.Len(t, cloud.Servers(), 10)
			})
		})
	}
}

func TestPrivateServerStartsOnlyOnceAttached(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		o := order("a")
		o.PublicNet, o.StartAfterCreate = &hcloud.ServerCreatePublicNet{}, new(false)
		created, _, err := client.Server.Create(t.Context(), o)
		require.NoError(t, err)
		time.Sleep(bootTime)
		attach := func(subnet string) error {
			_, ipRange, _ := net.ParseCIDR(subnet)
			_, _, err := client.Server.AttachToNetwork(t.Context(), created.Server,
				hcloud.ServerAttachToNetworkOpts{Network: &hcloud.Network{ID: simulator.NetworkK8s}, IPRange: ipRange})
			time.Sleep(bootTime)
			return err
		}

		_, _, err = client.Server.Poweron(t.Context(), created.Server)
		require.ErrorContains(t, err, "no public or private network interfaces")
		requireRefusal(t, attach("10.0.1.0/25"), 422, "no_subnet_available")
		require.NoError(t, attach("10.0.1.0/24"))
		requireRefusal(t, attach("10.0.1.0/24"), 422, "server_already_attached")
		_, _, err = client.Server.Poweron(t.Context(), created.Server)
		require.NoError(t, err)
		time.Sleep(bootTime)
		require.Equal(t, "running 10.0.1.2", fmt.Sprint(cloud.Servers()[0].Status, " ", cloud.Servers()[0].PrivateIP))
	})
}

func TestListsPageSelectAndSort(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		for i := range 120 {
			cloud.AddServer(simulator.Server{
				Name: fmt.Sprint("s", i), Labels: map[string]string{"rest": fmt.Sprint(i % 3)},
			})
		}
		for selector, want := range map[string]int{
			"rest": 120, "!rest": 0, "rest==1": 40, "rest!=1": 80, "rest in (0,1),rest notin (1)": 40,
		} {
			servers, err := client.Server.AllWithOpts(t.Context(), hcloud.ServerListOpts{
				ListOpts: hcloud.ListOpts{LabelSelector: selector},
			})
			require.NoError(t, err)
			require.Len(t, servers, want, selector)
		}
		_, _, err := client.Server.List(t.Context(), hcloud.ServerListOpts{
			ListOpts: hcloud.ListOpts{LabelSelector: "rest in 1"},
		})
		requireRefusal(t, err, 422, "invalid_input")

		page, resp, err := client.Server.List(t.Context(), hcloud.ServerListOpts{
			ListOpts: hcloud.ListOpts{Page: 2, PerPage: 51}, Sort: []string{"id:desc"},
		})
		require.NoError(t, err)
		require.Equal(t, hcloud.Pagination{
			Page: 2, PerPage: 25, PreviousPage: 1, NextPage: 3, LastPage: 5, TotalEntries: 120,
		}, *resp.Meta.Pagination)
		require.Equal(t, "s94", page[0].Name)
	})
}

func TestActionsNeedIDsAndOnlyTheFirst25AreAnswered(t *testing.T) {
	simulate(t, func(t *testing.T, _ *simulator.Cloud, client *hcloud.Client) {
		opts := hcloud.ActionListOpts{ListOpts: hcloud.ListOpts{PerPage: 50}}
		_, _, err := client.Action.List(t.Context(), opts)
		requireRefusal(t, err, 422, "invalid_input")
		for i := range 30 {
			created, _, err := client.Server.Create(t.Context(), order(fmt.Sprint("s", i)))
			require.NoError(t, err)
			opts.ID = append(opts.ID, created.Action.ID)
		}
		actions, _, err := client.Action.List(t.Context(), opts)
		require.NoError(t, err)
		require.Len(t, actions, 25)
	})
}

func TestRateLimitRefillsOneRequestASecond(t *testing.T) {
	simulate(t, func(t *testing.T, cloud *simulator.Cloud, client *hcloud.Client) {
		cloud.SetRemaining(0)
		_, resp, err := client.Location.List(t.Context(), hcloud.LocationListOpts{})
		requireRefusal(t, err, 429, "rate_limit_exceeded")
		require.True(t, resp.Meta.Ratelimit.Reset.Equal(time.Now().Add(time.Hour)), "Reset is when the bucket is full")

		time.Sleep(10500 * time.Millisecond)
		_, resp, err = client.Location.List(t.Context(), hcloud.LocationListOpts{})
		require.NoError(t, err)
		require.Equal(t, []int{9, 3600, 2}, []int{
			resp.Meta.Ratelimit.Remaining, resp.Meta.Ratelimit.Limit, cloud.Requests("GET /locations"),
		})
	})
}

func TestDroppedConnectionCanHideASuccessOnARealSocket(t *testing.T) {
	cloud := simulator.New(simulator.Options{})
	endpoint, stop, err := cloud.Listen(t.Context(), "127.0.0.1:0")
	require.NoError(t, err)
	defer stop()
	client := newClient(endpoint, nil)

	cloud.Inject(simulator.Fault{Times: 1, Applied: true, Drop: true})
	_, _, err = client.Server.Create(t.Context(), order("a"))
	require.ErrorContains(t, err, "EOF")
	_, _, err = client.Server.Create(t.Context(), order("a"))
	requireRefusal(t, err, 409, "uniqueness_error")
}

func TestOnlyLoopbackIsServed(t *testing.T) {
	_, _, err := simulator.New(simulator.Options{}).Listen(context.Background(), ":0")
	require.ErrorContains(t, err, "not a loopback address")
}
