package scenario

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const leaveFallback = "replace: {when: [fallback]}, "

// flap has cx33 sold out for the first half of each period.
func (w *World) flap(period time.Duration) {
	began := time.Now()
	w.EachStep(func() {
		stock := simulator.Unlimited
		if time.Since(began)%period < period/2 {
			stock = 0
		}
		w.Cloud.SetStock("cx33", "fsn1", stock)
	})
}

func flappingStock(load Pipelines) Scenario {
	name := fmt.Sprintf("spends no more on short jobs under flapping stock by leaving the fallback, seed %d", load.Seed)
	return Scenario{Name: name, Modes: withView, Long: true, Play: func(w *World) {
		bill := func(w *World, keys string) float64 {
			w.flap(time.Hour)
			w.Start(web(keys + "max: 60, fallbacks: [{serverType: cpx32}]"))
			load.Play(w, day)
			w.Logf("%s billed %.2f for %d servers", keys, w.Cloud.Bill(), w.bought())
			return w.Cloud.Bill()
		}
		without := bill(w, "")
		w.requireRatio(bill(w.Another(), leaveFallback)/without, 1.03, "of the bill without")
	}}
}

// crowdedStockOut leaves 20 pools with a node each on the last of 13 choices, and returns the requests of
// an hour that follows.
func crowdedStockOut(w *World, keys string) float64 {
	const pools, hours = 20, 3
	var fallbacks, entries []string
	for _, serverType := range []string{"cx33", "cx43", "cx53", "cpx32"} {
		for _, location := range []string{"fsn1", "nbg1", "hel1"} {
			w.Cloud.SellOut(serverType, location)
			fallbacks = append(fallbacks, fmt.Sprintf("{serverType: %s, location: %s}", serverType, location))
		}
	}
	for i := range pools {
		entries = append(entries,
			fmt.Sprintf("pool%d: {%sserverType: cx33, location: fsn1, max: 2, fallbacks: [%s, {serverType: cpx42}]}",
				i, keys, strings.Join(fallbacks[1:], ", ")))
		workload := service(1)
		workload.Name = fmt.Sprint("pool", i)
		workload.Edit = func(pod *corev1.Pod) {
			pod.Spec.NodeSelector = map[string]string{"hcloud/node-group": workload.Name}
		}
		w.Deploy(workload)
	}
	w.Start(entries...)
	w.untilServers(pools, ofType("cpx42"), 3*time.Hour)
	w.Run(time.Hour)
	before := w.Cloud.Requests()
	w.Run(hours * time.Hour)
	return float64(w.Cloud.Requests()-before) / hours
}

func sharedTries(how string, set func(*simulator.Cloud)) Scenario {
	return Scenario{Name: "spends few requests on tries for stock that fail " + how,
		Modes: []Mode{CompiledIn}, Long: true, Play: func(w *World) {
			without := crowdedStockOut(w, "")
			w = w.Another()
			set(w.Cloud)
			tries := crowdedStockOut(w, leaveFallback) - without
			w.Logf("%.0f requests an hour for tries, beside %.0f", tries, without)
			require.Positive(w, tries)
			require.LessOrEqual(w, tries, 300.0)
		}}
}

var tries = []Scenario{
	flappingStock(Pipelines{PerHour: 3, Seed: 1}),
	flappingStock(Pipelines{PerHour: 3, Seed: 2}),
	flappingStock(Pipelines{PerHour: 3, Seed: 3}),
	sharedTries("at once", func(*simulator.Cloud) {}),
	sharedTries("late", func(cloud *simulator.Cloud) { cloud.SetLateStockOut(true) }),

	{Name: "spends little on tries for stock that leave a server", Modes: withView, Long: true, Play: func(w *World) {
		w.Cloud.SellOut("cx33", "fsn1")
		w.Start(web(leaveFallback + "max: 5, fallbacks: [{serverType: cpx32}]"))
		w.fill(service(3))
		w.Cloud.SetStockOutLeavesServer(true)
		before := w.Cloud.Requests("POST /servers")
		w.Run(day)
		creates := w.Cloud.Requests("POST /servers") - before
		w.Logf("%d creates in a day, and a bill of %.2f, of which the node is %.2f",
			creates, w.Cloud.Bill(), billOf(1, "cpx32", day+time.Hour))
		require.LessOrEqual(w, creates, 10)

		w.Cloud.SetStock("cx33", "fsn1", simulator.Unlimited)
		w.untilServers(1, ofType("cx33"), 6*time.Hour+30*time.Minute)
	}},
}
