package integration_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func (r *rig) fillPlacementGroup(id int64) {
	for i := range 10 {
		r.cloud.AddServer(simulator.Server{Name: fmt.Sprint("other-", id, "-", i), PlacementGroup: id})
	}
}

func TestFullPlacementGroupSendsTheOrderToTheNextAndOpensNoFallback(t *testing.T) {
	const second = 402
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.AddPlacementGroup(second, "second")
		r.configure(`"web": {"placementGroups": ["spread", "second"], "fallbacks": [{"location": "nbg1"}]}`)
		r.start("0:20:cx23:fsn1:web")
		r.fillPlacementGroup(simulator.PlacementGroupSpread)
		r.cloud.Inject(simulator.Fault{Route: "GET /placement_groups", Status: 403}) // Only a create can tell.

		r.grow("web", 10)
		r.requireHealthy(10)
		require.Equal(t, 11, r.cloud.Requests(routeCreate), "one refusal serves the whole order")

		r.grow("web", 3)
		require.Contains(t, r.takeFailures("web", 3, "placement_group_full").ErrorMessage, "member_limit_reached")
		r.scan(time.Minute)
		require.Zero(t, r.group("web@cx23-nbg1").MaxSize())
	})
}

func TestCanceledStartIsReportedWithTheCauseOfAnotherAction(t *testing.T) {
	for name, tc := range map[string]struct {
		fault      simulator.ActionFault
		code, says string
	}{
		"the create": {simulator.ActionFault{
			Command: "create_server", Code: "resource_unavailable", CancelStart: true,
		}, "out_of_stock", "create_server"},
		"the attach": {simulator.ActionFault{
			Command: "attach_to_network", Code: "ip_not_available", CancelStart: true,
		}, "network_full", "attach_to_network"},
		"none": {simulator.ActionFault{
			Command: "start_server", Code: simulator.Canceled,
		}, "api_error", "no other action says why"},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.env["HCLOUD_NETWORK"] = "k8s"
			r.start("0:30:cx23:fsn1:web")
			r.cloud.InjectAction(tc.fault)
			r.grow("web", 1)
			require.Contains(t, r.takeFailures("web", 1, tc.code).ErrorMessage, tc.says)

			bought := r.spent(func() { r.grow("web", 20) }, routeCreate)
			require.Equal(t, 1, bought, "after one failure, one server must run before more are bought")
			r.takeFailures("web", 20, tc.code)
			require.Empty(t, r.cloud.Servers())
		})
	}
}

func TestFirstOrderBuysOneServerToLearnOfAStartThatIsCanceledEarly(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start("0:30:cx23:fsn1:web")
		r.cloud.InjectAction(simulator.ActionFault{Command: "create_server", Code: "unknown_error", CancelStart: true})
		r.grow("web", 20)
		require.Contains(t, r.takeFailures("web", 20, "api_error").ErrorMessage, "unknown_error")
		require.Equal(t, 1, r.cloud.Requests(routeCreate))
	})
}

func TestVSwitchSubnetHoldsNoServers(t *testing.T) {
	vSwitch := netip.MustParsePrefix("10.0.9.0/24")
	for name, tc := range map[string]struct{ entry, says string }{
		"the pool's subnet":       {`{"network": "k8s", "subnetIPRange": "10.0.9.0/24"}`, "is a vSwitch subnet"},
		"the network's only kind": {`{"network": "robots"}`, "has no subnet for the pool"},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.cloud.AddNetwork(202, "robots", "eu-central")
			r.cloud.AddVSwitchSubnet(202, vSwitch)
			r.cloud.AddVSwitchSubnet(simulator.NetworkK8s, vSwitch)
			r.configure(`"web": {"network": "k8s"}, "wrong": ` + tc.entry)
			r.start("0:3:cx23:fsn1:web", "0:3:cx23:fsn1:wrong")
			require.ErrorContains(t, r.group("wrong").IncreaseSize(1), tc.says)
			r.grow("web", 1)
			r.requireHealthy(1)
			require.Equal(t, 1, r.cloud.Requests(routeCreate))
		})
	}
}

func TestEndpointWithoutV1IsNamedAsTheCause(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.env["HCLOUD_ENDPOINT"] = "http://simulator.invalid"
		require.ErrorContains(t, r.build("0:3:cx23:fsn1:web"), "HCLOUD_ENDPOINT does not end in /v1")
	})
}

func TestSnapshotGivenByItsDescriptionIsAnsweredWithItsID(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"imagesForArch": {"amd64": "` + simulator.SnapshotDescription + `"}}`)
		r.start("0:3:cx23:fsn1:web")
		require.ErrorContains(t, r.group("web").IncreaseSize(1),
			fmt.Sprint("is the description of snapshot ", simulator.SnapshotX86))
	})
}

// answerItself has the endpoint answer one path with 200 and the body that it is given.
func (r *rig) answerItself(path string, body func(*http.Request) io.Reader) {
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.URL.Path != path {
			return r.cloud.RoundTrip(req)
		}
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{
			StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(body(req)), Request: req,
		}, nil
	})
}

func TestEndlessAnswerIsCutOff(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.answerItself("/v1/servers", func(*http.Request) io.Reader { return rand.Reader })
		require.ErrorContains(t, r.build("0:3:cx23:fsn1:web"), "longer than the limit of 8 MiB")
	})
}

func TestEndlessListIsCutOff(t *testing.T) {
	for kind, limit := range map[string]int{"servers": 1000, "server_types": 200} {
		simulateCase(t, kind, func(t *testing.T, r *rig) {
			r.logAt(0)
			pages := 0
			r.answerItself("/v1/"+kind, func(req *http.Request) io.Reader {
				pages++
				page, _ := strconv.Atoi(req.URL.Query().Get("page"))
				return strings.NewReader(
					fmt.Sprintf(`{%q: [], "meta": {"pagination": {"next_page": %d}}}`, kind, page+1))
			})
			require.ErrorContains(t, r.build("0:3:cx23:fsn1:web"), "the list goes on past the limit")
			require.Equal(t, limit, pages)
		})
	}
}

func TestOrderOfTwoBillionIsRefusedEvenIfMaxAllowsIt(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start("0:2100000000:cx23:fsn1:web")
		require.ErrorContains(t, r.group("web").IncreaseSize(2_000_000_000), "ask for fewer at a time")
		r.grow("web", 1)
		r.requireHealthy(1)
	})
}
