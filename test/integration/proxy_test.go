package integration_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// scopingProxy confines a tenant to the servers that carry the labels it forces
// on them. It filters pages after the fact, hides the rate limit, and turns
// its own refusals and the API's 5xx into plain text.
type scopingProxy struct {
	t      tester
	cloud  *simulator.Cloud
	jwt    string
	forced labels.Set
}

func behindProxy(r *rig, forced labels.Set) {
	proxy := &scopingProxy{t: r.t, cloud: r.cloud, jwt: strings.Repeat("header.claims.", 300), forced: forced}
	r.cloud.SetTokens(map[string]simulator.Access{token: simulator.ReadWrite})
	r.transport, r.env["HCLOUD_ENDPOINT"], r.env["HCLOUD_TOKEN"] = proxy, "https://proxy.invalid/tenants/a/", proxy.jwt
}

func (p *scopingProxy) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	path, ok := strings.CutPrefix(req.URL.Path, "/tenants/a/")
	if !ok || req.URL.Host != "proxy.invalid" || req.Header.Get("Authorization") != "Bearer "+p.jwt {
		p.t.Errorf("%s %s went past the endpoint or its token", req.Method, req.URL)
	}
	upstream := req.Clone(req.Context())
	upstream.URL.Path = "/v1/" + path
	upstream.Header.Set("Authorization", "Bearer "+token)
	if req.Method == http.MethodPost && path == "servers" {
		var create schema.ServerCreateRequest
		require.NoError(p.t, json.NewDecoder(req.Body).Decode(&create))
		maps.Copy(*create.Labels, p.forced)
		body, err := json.Marshal(create)
		require.NoError(p.t, err)
		upstream.Body = io.NopCloser(bytes.NewReader(body))
	}

	resp, err := p.cloud.RoundTrip(upstream)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch w.Header().Set("Content-Type", "application/json"); {
	case resp.StatusCode >= 500 || resp.StatusCode == http.StatusNotFound ||
		resp.StatusCode == http.StatusTooManyRequests:
		http.Error(w, "<h1>proxy error</h1>", resp.StatusCode)
	case req.Method == http.MethodGet && path == "servers":
		p.filter(w, resp.Body)
	default:
		w.WriteHeader(resp.StatusCode)
		_, err = io.Copy(w, resp.Body)
	}
	answer := w.Result()
	answer.Request = req
	return answer, err
}

func (p *scopingProxy) filter(w io.Writer, body io.Reader) {
	var page struct {
		schema.ServerListResponse
		schema.MetaResponse
	}
	require.NoError(p.t, json.NewDecoder(body).Decode(&page))
	all := page.Servers
	page.Servers = nil
	for _, s := range all {
		if p.forced.AsSelector().Matches(labels.Set(s.Labels)) {
			page.Servers = append(page.Servers, s)
		}
	}
	require.NoError(p.t, json.NewEncoder(w).Encode(page))
}

func TestProviderWorksBehindAScopingProxy(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		otherTenants := r.addMembers("web", 120) // They leave the first two pages empty.
		behindProxy(r, labels.Set{"tenant": "a"})
		r.restart()
		r.cloud.Inject(simulator.Fault{Route: routeCreate, Times: 1, Applied: true, Status: 502, Code: "bad_gateway"})
		r.cloud.Inject(simulator.Fault{Route: routeCreate, Times: 3, Status: 429, Code: "rate_limit_exceeded"})
		r.order("web", 3)
		r.scan(5 * time.Minute)

		r.restart()
		require.Len(t, r.running("web"), 3)
		want := map[string]string{poolLabel: "web", clusterLabel: clusterName, "tenant": "a", userDataLabel: noUserData}
		require.Equal(t, want, r.members("web")[120].Labels)

		r.cloud.RemoveServer(r.members("web")[120].ID)
		require.ErrorContains(t, r.remove("web", r.running("web")...), "404", "the proxy hides Hetzner's not_found")
		r.scan(5 * time.Minute)
		require.Zero(t, r.size("web"))
		require.Len(t, r.cloud.Servers(), len(otherTenants))
	})
}

func TestProxyThatOverwritesOurLabelsHaltsThePool(t *testing.T) {
	for name, forced := range map[string]labels.Set{
		"pool": {poolLabel: "tenant-a"}, "another of our pools": {poolLabel: "db"}, "cluster": {clusterLabel: "theirs"},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			behindProxy(r, forced)
			r.env["HCLOUD_CLUSTER_NAME"] = "ours"
			r.configure(`"web": {"fallbacks": [{"location": "nbg1"}]}, "db": {}`)
			r.start("0:9:cx23:fsn1:web", "0:9:cx23:fsn1:db")
			r.grow("web", 5)

			require.Contains(t, r.takeFailures("web", 5, "label_overwritten").ErrorMessage,
				"stop the proxy at HCLOUD_ENDPOINT from changing them")
			r.scan(2 * time.Hour)
			require.ErrorContains(t, r.group("web").IncreaseSize(1), "halted")
			require.ErrorContains(t, r.group("web@cx23-nbg1").IncreaseSize(1), "halted")
			require.Equal(t, 1, r.cloud.Requests(routeCreate))
			require.Empty(t, r.cloud.Servers(), "the one server that was made must not leak")
		})
	}
}

func TestRedirectIsReportedAndNotFollowed(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			require.Equal(t, "simulator.invalid", req.URL.Host)
			return &http.Response{
				StatusCode: http.StatusFound, Header: http.Header{"Location": {"http://elsewhere.invalid/"}},
				Body: http.NoBody, Request: req,
			}, nil
		})
		require.ErrorContains(t, r.build("0:3:cx23:fsn1:web"), "set HCLOUD_ENDPOINT to the final address")
	})
}

func TestProxyThatAnswers403ForAGoneServerHidesNoFailure(t *testing.T) {
	withAndWithoutSubnet(t, func(_ *testing.T, r *rig) {
		r.cloud.Inject(simulator.Fault{Route: routeGet, Status: http.StatusForbidden})
		r.cloud.SetLateStockOut(true)
		r.cloud.SellOut("cx23", "fsn1")
		r.order("web", 1)
		r.scan(6 * time.Minute)
		r.takeFailures("web", 1, "out_of_stock")
		r.requireHealthy(0)
	})
}

func TestProxysPassing404IsNoConfigErrorAndLeaksNoServer(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`)
		r.start("0:1:cx23:fsn1:web")
		for _, route := range []string{routeCreate, routeAttach, routeGet} {
			r.cloud.Inject(simulator.Fault{Route: route, Status: http.StatusNotFound, Times: 1})
		}
		for range 2 {
			r.grow("web", 1)
			r.takeFailures("web", 1, "api_error")
		}
		r.scan(5 * time.Minute)
		require.Empty(t, r.cloud.Servers())
	})
}

func TestListSettlesAnUnclearCreateWhenLookUpsByNameAreRefused(t *testing.T) {
	withAndWithoutSubnet(t, func(_ *testing.T, r *rig) {
		r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.URL.Query().Has("name") {
				return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody, Request: req}, nil
			}
			return r.cloud.RoundTrip(req)
		})
		r.restart()
		r.cloud.Inject(simulator.Fault{Route: routeCreate, Times: 1, Applied: true, Status: http.StatusBadGateway})
		r.order("web", 3)
		r.scan(5 * time.Minute)
		r.requireHealthy(3)
	})
}

func TestPlain404ToADeletionIsAFailure(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addMembers("web", 1)
		r.start("0:3:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{Route: routeDelete, Status: http.StatusNotFound})
		require.ErrorContains(t, r.remove("web", r.running("web")...), "check HCLOUD_ENDPOINT and any proxy")
		r.requireHealthy(1)
	})
}

func TestPlain404DoesNotConfirmThatAServerOnAShiftedPageIsGone(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ids := r.addMembers("web", 60)
		r.start("0:99:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{Route: routeGet, Status: http.StatusNotFound})
		raceNextList(r, func() { r.cloud.RemoveServer(ids[0]) })
		require.Equal(t, 1, r.cloud.Requests(routeGet))
		id := nodeOf(ids[50]).Spec.ProviderID
		require.Contains(t, r.running("web"), hetzner.Instance{ID: id, State: hetzner.InstanceRunning})
	})
}
