package simulator_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// copyOf copies a cloud to which only GET may be sent. Overrides answer the paths that they name.
func copyOf(t *testing.T, original *simulator.Cloud, overrides map[string]http.HandlerFunc) (*simulator.Cloud, error) {
	transport := handlerTransport(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method)
		if override := overrides[r.URL.Path]; override != nil {
			override(w, r)
			return
		}
		r.Body = http.NoBody
		original.ServeHTTP(w, r)
	})
	api := hetznerapi.New(hetznerapi.Options{Endpoint: "http://real.invalid/v1", Token: "token", Transport: transport})
	cloud := simulator.New(simulator.Options{})
	return cloud, cloud.CopyProject(t.Context(), api)
}

type handlerTransport http.HandlerFunc

func (handle handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	handle(w, r)
	resp := w.Result()
	resp.Request = r
	return resp, nil
}

func answer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, body)
	}
}

func TestCopyAnswersAsItsOriginalDoes(t *testing.T) {
	original := simulator.New(simulator.Options{})
	original.AddSampleProject()
	original.AddVSwitchSubnet(simulator.NetworkK8s, netip.MustParsePrefix("10.0.2.0/24"))
	original.ApplyFirewall(simulator.FirewallDB, map[string]string{"rest": "1"})
	original.RemoveImage(114690389)
	original.UpdateImage(simulator.SnapshotArm, func(i *schema.Image) { i.Status = "creating" })
	original.UpdateServerType("cx33", func(t *schema.ServerType) { t.Prices[0].PriceMonthly.Net = "99" })
	for i := range 120 {
		original.AddServer(simulator.Server{
			Name: fmt.Sprint("s", i), IPv4: i%2 == 0, IPv6: i%5 == 0,
			Labels: map[string]string{"rest": fmt.Sprint(i % 3)},
		})
	}
	original.AddServer(simulator.Server{
		Name: "full", Status: simulator.Off, Type: "cx33", Location: "hel1",
		Image: simulator.SnapshotX86, Protected: true, IPv4: true,
		PrimaryIP: original.AddPrimaryIP(simulator.PrimaryIP{
			Location: "hel1", Labels: map[string]string{"role": "egress"},
		}),
		Firewalls: []int64{simulator.FirewallEdge}, PlacementGroup: simulator.PlacementGroupSpread,
		Network: simulator.NetworkK8s, PrivateIP: netip.MustParseAddr("10.0.0.2"),
	})
	original.AddPrimaryIP(simulator.PrimaryIP{Blocked: true, AutoDelete: true})
	original.AddPrimaryIP(simulator.PrimaryIP{IPv6: true, Assignee: 5, AssigneeType: "load_balancer"})

	cloud, err := copyOf(t, original, nil)
	require.NoError(t, err)
	for path := range strings.FieldsSeq(
		`/servers /servers?page=5 /primary_ips /pricing /locations /server_types /images?sort=id
		/firewalls /networks /ssh_keys /placement_groups`) {
		require.JSONEq(t, rawGet(t, original, path, "token"), rawGet(t, cloud, path, "token"), path)
	}

	o := order("new")
	o.Networks = []*hcloud.Network{{ID: simulator.NetworkK8s}}
	_, _, err = newClient("http://simulator.invalid/v1", cloud).Server.Create(t.Context(), o)
	require.NoError(t, err)
	require.Equal(t, "10.0.0.3", cloud.Servers()[121].PrivateIP.String())
	require.Len(t, original.Servers(), 121)
}

func TestCopyKeepsWhatOnlyARealProjectHas(t *testing.T) {
	original := simulator.New(simulator.Options{})
	original.AddSampleProject()
	cloud, err := copyOf(t, original, map[string]http.HandlerFunc{
		"/v1/pricing": answer(`{"pricing": {"currency": "USD"}}`),
		"/v1/firewalls": answer(`{"firewalls": [{"id": 1, "applied_to": [
			{"type": "label_selector", "label_selector": {"selector": "a in (b,c)"}},
			{"type": "label_selector", "label_selector": {"selector": "!d"}}]}]}`),
		"/v1/primary_ips": answer(
			`{"primary_ips": [{"id": 3, "assignee_id": 8, "assignee_type": "server", "location": {"name": "fsn1"}},
			{"id": 4, "assignee_id": 8, "assignee_type": "server", "auto_delete": true}]}`),
		"/v1/servers": answer(
			`{"servers": [{"id": 8, "status": "deleting"}, {"id": 7, "name": "old", "status": "starting",
			"server_type": {"id": 1, "name": "cx11"}, "image": {"id": 2, "name": "ubuntu-20.04"},
			"location": {"name": "new1"},
			"private_net": [{"network": 5, "ip": "192.168.0.2"}, {"network": 201, "ip": "10.0.0.2"}]}]}`),
	})
	require.NoError(t, err)
	client := newClient("http://simulator.invalid/v1", cloud)
	servers, err := client.Server.All(t.Context())
	require.NoError(t, err)
	require.Len(t, servers, 1)
	s := servers[0]
	require.Equal(t, "running cx11 ubuntu-20.04 new1 2 1\n", fmt.Sprintln(s.Status, s.ServerType.Name,
		s.Image.Name, s.Location.Name, len(s.PrivateNet), len(s.PublicNet.Firewalls)))
	require.Contains(t, rawGet(t, cloud, "/networks", "token"), `"servers":[7]`)
	require.Contains(t, rawGet(t, cloud, "/pricing", "token"), `"currency":"USD"`)
	require.Equal(t, []simulator.PrimaryIP{{ID: 3, Location: "fsn1"}}, cloud.PrimaryIPs(), "the deletion has finished")

	o := order("a")
	o.ServerType.Name = "cx11"
	_, _, err = client.Server.Create(t.Context(), o)
	requireRefusal(t, err, 422, "invalid_input")
}

func TestFailedCopyNamesTheCauseAndChangesNothing(t *testing.T) {
	t.Parallel()
	for want, servers := range map[string]http.HandlerFunc{
		"invalid character":        answer("<html>"),
		"cannot unmarshal":         answer(`{"servers": [{"id": "one"}]}`),
		"names page 1 as the next": answer(`{"servers": [], "meta": {"pagination": {"next_page": 1}}}`),
		"check HCLOUD_ENDPOINT":    http.NotFound,
		"limit of 8 MiB":           answer(strings.Repeat(" ", 8<<20+1)),
		"status 302": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/v1/images", http.StatusFound)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			original := simulator.New(simulator.Options{})
			original.AddSampleProject()
			cloud, err := copyOf(t, original, map[string]http.HandlerFunc{"/v1/servers": servers})
			require.ErrorContains(t, err, "read servers: ")
			require.ErrorContains(t, err, want)
			require.Contains(t, rawGet(t, cloud, "/firewalls", "token"), `"firewalls":[]`)
		})
	}
}
