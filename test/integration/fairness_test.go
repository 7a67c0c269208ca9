package integration_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// failActionsOf has the API answer 500 to every attach and power-on for the servers of one pool.
func (r *rig) failActionsOf(pool string) {
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		isTarget := func(s simulator.Server) bool {
			return strings.Contains(req.URL.Path, fmt.Sprint(s.ID, "/actions/"))
		}
		if req.Method == http.MethodPost && slices.ContainsFunc(r.members(pool), isTarget) {
			time.Sleep(latency)
			return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody, Request: req}, nil
		}
		return r.cloud.RoundTrip(req)
	})
}

func TestOnePoolsFailingStepsDoNotStarveAnothers(t *testing.T) {
	for name, locks := range map[string]int{"first attempts": 0, "retries": 2} {
		simulateCase(t, name, func(_ *testing.T, r *rig) {
			const entry = `{"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`
			r.failActionsOf("broken")
			r.configure(`"web": ` + entry + `, "broken": ` + entry)
			r.start("0:3:cx23:fsn1:web", "0:90:cx23:fsn1:broken")
			r.order("broken", 90)
			r.scan(3 * time.Minute)

			if locks > 0 {
				r.cloud.Inject(simulator.Fault{Route: routeAttach, Status: 423, Code: "locked", Times: locks})
			}
			r.order("web", 1)
			r.scan(5 * time.Minute)
			r.requireHealthy(1)
		})
	}
}

func TestFormerLeaderStopsPollingAnActionThatNeverEnds(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.cloud.SetBootTime(24 * time.Hour)
		r.configure(`"web": {"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`)
		r.start("0:3:cx23:fsn1:web")
		r.grow("web", 1)
		time.Sleep(20 * time.Minute)
		require.Zero(t, r.spent(func() { time.Sleep(time.Hour) }))
	})
}
