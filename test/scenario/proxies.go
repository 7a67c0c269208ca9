package scenario

import (
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

var proxies = []Scenario{
	{Name: "a plain 404 from a proxy is not taken for a deletion", Modes: everyMode, Play: func(w *World) {
		w.Start(web("max: 2"))
		w.fill(service(6))
		for _, route := range []string{"GET /servers/{id}", "DELETE /servers/{id}"} {
			w.Cloud.Inject(simulator.Fault{Route: route, Status: http.StatusNotFound})
		}
		w.EachStep(func() {
			require.Equal(w, 2, w.bought(), "a server that seemed gone would leave room below the max")
		})

		w.Scale("service", 0)
		w.Until("a deletion has failed", 15*time.Minute, func() bool {
			return strings.Contains(w.Logs(), "check HCLOUD_ENDPOINT and any proxy")
		})
		w.Scale("service", 6)
		w.untilRunning("service", 6, 5*time.Minute)

		w.Cloud.ClearFaults()
		w.Scale("service", 0)
		w.untilServers(0, anyServer, 30*time.Minute)
	}},
}
