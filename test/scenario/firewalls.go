package scenario

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const edgeFirewall = 102

func hasFirewall(id int64) func(simulator.Server) bool {
	return func(s simulator.Server) bool { return slices.Contains(s.Firewalls, id) }
}

var firewalls = []Scenario{
	{Name: "a misspelt key in a reload leaves no server without its firewall", Modes: everyMode, Play: func(w *World) {
		w.Start(web("max: 5, firewalls: [edge]"))
		w.Edit("firewalls", "firewall")
		w.Run(time.Minute)
		require.Contains(w, w.Logs(), "did you mean")

		w.fill(service(6))
		require.Equal(w, []int{2, 2}, []int{w.count(anyServer), w.count(hasFirewall(edgeFirewall))})
	}},

	{Name: "no server is made while its firewall is gone", Modes: everyMode, Play: func(w *World) {
		w.Start(web("max: 5, firewalls: [edge]"))
		w.Cloud.RemoveFirewall(edgeFirewall)
		w.Edit("max: 5", "max: 6")
		w.Run(time.Minute)
		w.Deploy(service(3))
		w.Run(10 * time.Minute)
		require.Zero(w, w.count(anyServer))

		const remade = 104
		w.Cloud.AddFirewall(remade, "edge")
		w.untilRunning("service", 3, 30*time.Minute)
		require.Equal(w, []int{1, 1}, []int{w.count(anyServer), w.count(hasFirewall(remade))})
	}},
}
