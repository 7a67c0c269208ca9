package integration_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	oldToken      = "old-token"
	goodToken     = "good-token"
	readOnlyToken = "read-only-token"
	strangeToken  = "other-projects-token"
)

// mountToken has the provider read oldToken from a file, and returns that and the project that strangeToken opens.
func mountToken(t *testing.T, r *rig) (mount, *simulator.Cloud) {
	file := newMount(t, oldToken)
	r.env["HCLOUD_TOKEN"], r.env["HCLOUD_TOKEN_FILE"] = "", file.path
	r.cloud.SetTokens(map[string]simulator.Access{
		oldToken: simulator.ReadWrite, goodToken: simulator.ReadWrite, readOnlyToken: simulator.ReadOnly,
	})

	other := simulator.New(simulator.Options{BootTime: bootTime, Latency: latency})
	other.AddSnapshot(0, "x86", map[string]string{"os": "talos"})
	for range 1000 { // No two projects share an id.
		other.RemoveServer(other.AddServer(simulator.Server{}))
	}
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.Header.Get("Authorization") == "Bearer "+strangeToken {
			return other.RoundTrip(req)
		}
		return r.cloud.RoundTrip(req)
	})
	return file, other
}

func (r *rig) revokeOldToken() {
	r.cloud.SetTokens(map[string]simulator.Access{goodToken: simulator.ReadWrite, readOnlyToken: simulator.ReadOnly})
}

func TestAnotherProjectsTokenIsRejected(t *testing.T) {
	for name, namesakes := range map[string]int{"an empty project": 0, "a project with a pool of the same name": 3} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			file, other := mountToken(t, r)
			for i := range namesakes {
				other.AddServer(simulator.Server{Name: fmt.Sprint("web-old", i), Labels: memberOf("web")})
			}
			ours := r.addMembers("web", 3)
			r.start("0:9:cx23:fsn1:web")
			file.swap(strangeToken)
			r.scan(time.Hour)
			require.NotNil(t, r.NodeGroupForNode(nodeOf(ours[0])), "our servers are forgotten")
			require.InDelta(t, 1, r.metric("reload_failing", "token"), 0)

			r.grow("web", 1)
			r.requireHealthy(4)
			require.Zero(t, other.Requests(routeCreate, routeDelete))
			require.NotContains(t, r.logs.String(), strangeToken)
		})
	}
}

func TestAnotherProjectsTokenIsRejectedEvenOnceTheOldOneIsRevoked(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file, other := mountToken(t, r)
		r.addMembers("web", 3)
		r.start("0:9:cx23:fsn1:web")
		r.revokeOldToken()
		file.swap(strangeToken)
		r.scan(30 * time.Minute)
		require.Equal(t, 3, r.size("web"))
		require.InDelta(t, 1, r.metric("reload_failing", "token"), 0)

		file.swap(goodToken)
		r.scan(3 * time.Minute)
		r.grow("web", 1)
		r.requireHealthy(4)
		require.Zero(t, r.metric("reload_failing"))
		require.Zero(t, other.Requests(routeCreate, routeDelete))
	})
}

func TestTokenThatCannotSeeThePoolsFirewallIsRejected(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file, other := mountToken(t, r)
		r.env["HCLOUD_FIREWALL"] = "cluster"
		r.start("0:9:cx23:fsn1:web") // No server tells the projects apart.
		file.swap(strangeToken)
		r.scan(5 * time.Minute)
		require.InDelta(t, 1, r.metric("reload_failing", "token"), 0)
		r.grow("web", 1)
		r.requireHealthy(1)
		require.Zero(t, other.Requests(routeCreate))
	})
}

func TestGoodTokenIsTakenAlthoughServersWentMeanwhile(t *testing.T) {
	for name, gone := range map[string]int{"one": 1, "all": 3} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			file, _ := mountToken(t, r)
			ids := r.addMembers("web", 3)
			r.start("0:9:cx23:fsn1:web")
			r.scan(scanInterval)
			for _, id := range ids[:gone] {
				r.cloud.RemoveServer(id)
			}
			file.swap(goodToken)
			r.scan(5 * time.Minute)
			require.Zero(t, r.metric("reload_failing"))

			r.revokeOldToken()
			r.grow("web", 1)
			r.requireHealthy(4 - gone)
		})
	}
}

func TestGoodTokenIsTakenAlthoughServersWentAfterTheOldOneWasRevoked(t *testing.T) {
	for name, tc := range map[string]struct{ servers, gone int }{"the only one": {1, 1}, "many": {30, 11}} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			file, _ := mountToken(t, r)
			ids := r.addMembers("web", tc.servers)
			r.start("0:50:cx23:fsn1:web")
			r.revokeOldToken()
			for _, id := range ids[:tc.gone] {
				r.cloud.RemoveServer(id)
			}
			file.swap(goodToken)
			r.scan(10 * time.Minute)
			require.Zero(t, r.metric("reload_failing"))
			r.requireHealthy(tc.servers - tc.gone)
		})
	}
}

func TestReadOnlyTokenIsRejectedBeforeAnyWriteFails(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file, _ := mountToken(t, r)
		ids := r.addMembers("web", 2)
		r.start("0:20:cx23:fsn1:web")
		file.swap(readOnlyToken)
		for i, wait := range []time.Duration{time.Minute, time.Hour} {
			r.scan(wait)
			require.InDelta(t, 1, r.metric("reload_failing", "token"), 0)
			require.Empty(t, r.scaleDown(ids[i]))
			r.scan(2 * time.Minute)
			before := len(r.running("web"))
			r.grow("web", 2)
			require.Len(t, r.running("web"), before+2)
		}
		require.Contains(t, r.logs.String(), "the new token may not write")

		file.swap(goodToken)
		r.scan(time.Minute)
		require.Zero(t, r.metric("reload_failing"))
		require.NotContains(t, r.logs.String(), readOnlyToken)
	})
}

func TestReadOnlyTokenWithNoneToGoBackToIsReportedAndLosesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file, _ := mountToken(t, r)
		r.addMembers("web", 3)
		r.start("0:9:cx23:fsn1:web")
		r.revokeOldToken()
		file.swap(readOnlyToken)
		r.scan(time.Minute)
		r.order("web", 1)
		r.scan(3 * time.Minute)
		r.takeFailures("web", 1, "access_denied")
		require.InDelta(t, 1, r.metric("reload_failing", "token"), 0)

		file.swap(goodToken)
		r.scan(3 * time.Minute)
		r.grow("web", 1)
		r.requireHealthy(4)
		require.Zero(t, r.metric("reload_failing"))
	})
}
