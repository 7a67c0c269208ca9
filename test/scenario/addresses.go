package scenario

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

var addresses = []Scenario{
	{Name: "a pool grows no further than its addresses", Modes: everyMode, Play: func(w *World) {
		w.addAddresses(2, "fsn1")
		w.Start(web("max: 20, primaryIPs: role=egress"))
		w.Deploy(service(9))
		w.untilRunning("service", 6, 2*time.Minute)
		w.Run(time.Hour)
		require.Equal(w, 2, w.Cloud.Requests("POST /servers"))
		require.Contains(w, w.describe(), "Pool web cannot grow. No Primary IP is free")
		require.Contains(w, w.Logs(), noneIsFree)

		w.addAddresses(1, "fsn1")
		w.untilRunning("service", 9, 32*time.Minute) // The autoscaler's backoff has grown to 30.
		require.Equal(w, 3, w.count(hasPrimaryIP))
		require.Equal(w, 3, w.bought())
	}},

	{Name: "the next location takes the servers that have no address in the first",
		Modes: everyMode, Play: func(w *World) {
			w.addAddresses(2, "fsn1")
			w.addAddresses(5, "hel1")
			w.Start(web("max: 20, primaryIPs: role=egress, fallbacks: [{location: hel1}]"))
			w.Deploy(service(12))
			w.untilRunning("service", 12, 2*time.Minute)
			require.Equal(w, 2, w.count(inFalkenstein))
			require.Equal(w, 4, w.count(hasPrimaryIP))
			require.Equal(w, 4, w.Cloud.Requests("POST /servers"))
		}},

	{Name: "one spare address rolls a full pool in its own location", Modes: withView, Play: func(w *World) {
		w.addAddresses(3+1, "fsn1")
		w.addAddresses(3, "hel1")
		w.Start(web("max: 3, primaryIPs: role=egress, fallbacks: [{location: hel1}], replace: {when: [image]}"))
		w.fill(service(9))

		w.publish(nextImage)
		w.untilServers(3, ofImage(nextImage), 45*time.Minute)
		require.Equal(w, 3, w.count(inFalkenstein))
		require.Equal(w, 3, w.count(hasPrimaryIP))
		require.Equal(w, 3+3, w.Cloud.Requests("POST /servers"))
		require.Equal(w, 3, w.Stats().FewestReady)
	}},

	{Name: "a member without an address is replaced once one is free", Modes: withView, Play: func(w *World) {
		w.addAddresses(1, "fsn1")
		w.Start(web("max: 5, replace: {when: [addresses], maxSurge: 2}"))
		w.fill(service(6))

		w.Edit("max: 5", "max: 5, primaryIPs: role=egress")
		w.Run(time.Hour)
		require.Equal(w, []int{2, 1}, []int{w.count(anyServer), w.count(hasPrimaryIP)})
		require.Contains(w, w.statusJSON(), "needs a free Primary IP")
		require.NotContains(w, w.Logs(), noneIsFree, "a replacement is not even ordered without one")

		w.addAddresses(1, "fsn1")
		w.Until("the next replacement is bought", 5*time.Minute, func() bool { return w.count(hasPrimaryIP) == 2 })
		w.untilServers(2, hasPrimaryIP, 30*time.Minute)
		require.Equal(w, 2+2, w.Cloud.Requests("POST /servers"))
	}},

	{Name: "pools that share a selector do not both count on its last address", Modes: withView, Play: func(w *World) {
		const keys = "min: 1, max: 1, replace: {when: [addresses]}"
		w.Flags.EnforceMinSize = true
		w.addAddresses(1, "fsn1")
		w.Start(web(keys), "db: {serverType: cx23, location: fsn1, "+keys+"}")
		w.untilServers(2, anyServer, 2*time.Minute)
		w.Run(15 * time.Minute)

		w.Edit("max: 1", "max: 1, primaryIPs: role=egress")
		w.Run(30 * time.Minute)
		require.Equal(w, []int{2, 1}, []int{w.count(anyServer), w.count(hasPrimaryIP)})
		require.NotContains(w, w.Logs(), noneIsFree)
	}},
}

// noneIsFree is in the error of an order that found no address.
const noneIsFree = "is free in fsn1"

func (w *World) addAddresses(n int, location string) {
	for range n {
		w.Cloud.AddPrimaryIP(simulator.PrimaryIP{Location: location, Labels: map[string]string{"role": "egress"}})
	}
}

func hasPrimaryIP(s simulator.Server) bool { return s.PrimaryIP != 0 }

func inFalkenstein(s simulator.Server) bool { return s.Location == "fsn1" }
