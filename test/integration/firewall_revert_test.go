package integration_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	routeFirewallActions = "GET /firewalls/actions"
	exactlyDB            = `"web": {"firewalls": ["db"], "firewallSync": "exact"}`
)

// The server has db and edge. While db is being removed, the config asks for it again, in place of edge.
func TestServerKeepsAFirewallWhenTheConfigIsRevertedDuringARemoval(t *testing.T) {
	var (
		unclear       = simulator.Fault{Route: routeRemove, Times: 1, Applied: true, Status: 502}
		noPolls       = simulator.Fault{Route: routePoll, Status: 403}
		noListOfThose = simulator.Fault{Route: routeFirewallActions, Status: 403}
	)
	type faults = []simulator.Fault
	for name, tc := range map[string]struct {
		faults          faults
		restart, delays bool
		within          time.Duration
	}{
		"nothing else":                      {within: 5 * time.Minute},
		"a restart":                         {restart: true, within: 5 * time.Minute},
		"an unclear answer":                 {faults: faults{unclear}, within: 5 * time.Minute},
		"polls are refused":                 {faults: faults{noPolls}, within: 6 * time.Minute},
		"a restart, and polls are refused":  {faults: faults{noPolls}, restart: true, within: 6 * time.Minute},
		"the request lands a minute late":   {delays: true, within: 7 * time.Minute},
		"an unclear answer, and no actions": {faults: faults{unclear, noPolls, noListOfThose}, within: 7 * time.Minute},
		"a restart, and no actions": {
			faults: faults{noPolls, noListOfThose}, restart: true, within: 16 * time.Minute,
		},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			web, file := r.setFirewalls(r.addMembers("web", 1), dbFirewall, edgeFirewall), mountConfig(t, r, addEdge)
			r.cloud.SetFirewallTime(45 * time.Second)
			sent := func() bool { return r.cloud.Requests(routeRemove) > 0 }
			if tc.delays {
				sent = r.delayFirstRemoval(time.Minute)
			}
			r.start("0:9:cx23:fsn1:web")
			r.scan(11 * time.Minute)
			for _, fault := range tc.faults {
				r.cloud.Inject(fault)
			}

			file.swap(clusterConfig(exactlyEdge))
			for start := time.Now(); !sent(); r.scan(time.Second) {
				require.Less(t, time.Since(start), syncTime)
			}
			file.swap(clusterConfig(exactlyDB))
			if tc.restart {
				r.restart()
			}
			for range tc.within / (5 * time.Second) {
				r.scan(5 * time.Second)
				require.NotEmpty(t, r.members("web")[0].FirewallsInEffect())
			}
			r.requireFirewalls(web, dbFirewall)
		})
	}
}

func TestServerKeepsAFirewallWhenTheLeadChangesDuringARemoval(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		web := r.setFirewalls(r.addMembers("web", 1), dbFirewall, edgeFirewall)
		r.cloud.SetFirewallTime(3 * time.Minute)
		r.configure(exactlyDB)
		r.start("0:9:cx23:fsn1:web")
		r.stop()
		next := r.standby()

		r.configure(exactlyEdge)
		r.restart()
		r.scan(time.Minute)
		require.Equal(t, 1, r.cloud.Requests(routeRemove))
		time.Sleep(leaseDuration)
		for range 60 {
			next.scan(15 * time.Second)
			require.NotEmpty(t, r.members("web")[0].FirewallsInEffect())
		}
		r.requireFirewalls(web, dbFirewall)
	})
}

// delayFirstRemoval is a gateway that answers 504 at once, and passes the request on later.
func (r *rig) delayFirstRemoval(d time.Duration) (sent func() bool) {
	first := make(chan struct{}, 1)
	first <- struct{}{}
	var gateway sync.WaitGroup
	r.t.Cleanup(gateway.Wait)
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if !strings.HasSuffix(req.URL.Path, "remove_from_resources") || len(first) == 0 {
			return r.cloud.RoundTrip(req)
		}
		<-first
		body, err := io.ReadAll(req.Body)
		late := req.Clone(context.Background())
		late.Body = io.NopCloser(bytes.NewReader(body))
		gateway.Go(func() {
			time.Sleep(d)
			if resp, err := r.cloud.RoundTrip(late); assert.NoError(r.t, err) {
				resp.Body.Close()
			}
		})
		return &http.Response{StatusCode: http.StatusGatewayTimeout, Body: http.NoBody, Request: req}, err
	})
	return func() bool { return len(first) == 0 }
}
