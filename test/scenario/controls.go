package scenario

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const replaceRequest = "hcloud/replace"

// A bubble's time begins on a Saturday, at midnight UTC.
var controls = []Scenario{
	{Name: "an annotation replaces its node, the new one first, without a replace key",
		Modes: withView, Play: func(w *World) {
			w.Start(web("min: 3, max: 3"))
			w.fill(service(9))
			old := w.workers()[1]
			w.annotate(old, replaceRequest, "true")
			w.Until("a server is gone", 15*time.Minute, func() bool { return len(w.Cloud.Deleted()) > 0 })
			w.Run(15 * time.Minute)
			require.Equal(w, old.Server, w.Cloud.Deleted()[0].ID)
			require.Equal(w, 3+1, w.bought())
			require.Equal(w, 3, w.Stats().Evictions)
			w.requireCapacityKept(3)
		}},

	{Name: "each step of a replacement is an Event on the Node", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 1, replace: {when: [image], paused: true}"))
		w.fill(service(3))
		old := w.workers()[0]
		w.publish(nextImage)
		w.Run(5 * time.Minute)
		w.Edit("paused: true", "paused: false")
		w.untilServers(1, ofImage(nextImage), 20*time.Minute)
		require.Regexp(w, `(?s)ReplacementWaiting: [^\n]*paused.*ReplacementJoining.*ReplacementSettling.*Retiring`,
			w.eventsOf(old.Name))
	}},

	opensAtOneUTC("UTC", `windows: ["Sat-Sun 01:00-02:00"]`),
	opensAtOneUTC("New York", `windows: ["Fri 20:00-21:00"], timeZone: America/New_York`),

	{Name: "a window that crosses midnight closes on the next day, and what has started finishes",
		Modes: withView, Play: func(w *World) {
			closes := time.Now().Add(30 * time.Minute)
			w.Start(web(`max: 3, cloudInit: join-1, replace: {when: [cloudInit], windows: ["Fri 22:00-00:30"]}`))
			w.fill(service(9))
			w.Run(time.Until(closes) - time.Minute)
			w.Edit("join-1", "join-2")
			w.Run(time.Hour)
			require.Equal(w, 3+1, w.bought())
			require.Equal(w, 2, w.count(ofUserData("join-1")))
		}},

	{Name: "repairs and annotations ignore the windows", Modes: withView, Play: func(w *World) {
		w.Start(web(`min: 3, max: 3, replace: {when: [image, unhealthy], windows: ["Mon-Thu 08:00-16:00"]}`))
		w.fill(service(9))
		w.publish(nextImage)
		waits := w.workers()[0]
		w.annotate(w.workers()[1], replaceRequest, "true")
		w.powerOff(w.newestServer())
		w.Run(90 * time.Minute)
		require.Equal(w, 3+2, w.bought())
		require.Equal(w, 3, w.count(anyServer))
		require.Equal(w, waits.Server, w.Cloud.Servers()[0].ID)
	}},

	{Name: "a pause starts nothing new, and finishes what is under way", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 3, replace: {when: [image], paused: false}"))
		w.fill(service(9))
		w.publish(nextImage)
		w.untilReplacing(5 * time.Minute)
		w.Edit("paused: false", "paused: true")
		w.Run(time.Hour)
		require.Equal(w, 3+1, w.bought())
		require.Equal(w, 2, w.count(ofImage(firstImage)))
		require.Contains(w, w.statusText(), "paused")

		w.Edit("paused: true", "paused: false")
		w.untilServers(3, ofImage(nextImage), 30*time.Minute)
	}},

	{Name: "status shows how far a roll-out has come", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 12, replace: {when: [image]}"))
		w.fill(service(36))
		w.publish(nextImage)
		w.Until("four servers are replaced", time.Hour, func() bool { return len(w.Cloud.Deleted()) == 4 })
		w.Run(time.Minute)
		require.Contains(w, w.statusText(), "4 of 12")
		w.RestartProvider()
		w.Run(2 * step)
		require.Contains(w, w.statusText(), "4 of 12")
	}},

	{Name: "status names a server whose user data cannot be compared", Modes: withView, Play: func(w *World) {
		w.Start(web("max: 2, cloudInit: join-1, replace: {when: [cloudInit]}"))
		w.fill(service(6))
		unlabelled := w.newestServer()
		w.Cloud.UpdateServer(unlabelled.ID, func(s *simulator.Server) {
			s.Labels["hcloud/user-data-hash"] = "v9-newer"
		})
		w.Run(2 * time.Minute)
		w.Edit("join-1", "join-2")
		w.Run(40 * time.Minute)
		require.Equal(w, 2+1, w.bought())
		require.Regexp(w, unlabelled.Name+`.*compared|compared.*`+unlabelled.Name, w.statusText())
	}},
}

func opensAtOneUTC(zone, keys string) Scenario {
	return Scenario{Name: "a roll-out waits for a window in " + zone, Modes: []Mode{CompiledIn}, Play: func(w *World) {
		opens := time.Now().Add(time.Hour)
		w.Start(web("max: 2, replace: {when: [image], " + keys + "}"))
		w.fill(service(6))
		w.publish(nextImage)
		w.Run(time.Until(opens) - step)
		require.Equal(w, 2, w.bought())
		require.Contains(w, w.statusText(), "window")

		w.untilReplacing(time.Minute)
		w.untilServers(2, ofImage(nextImage), 30*time.Minute)
	}}
}
