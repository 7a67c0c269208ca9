package scenario

import (
	"fmt"
	"strings"
	"time"
)

// Both expanders buy the smallest type for a trickle of pods. Only one of them looks at its price.
var cheapest = []Scenario{
	cheapestAmong("a daily wave of 8 cores", waveBill(8), 1.1, "cx23", "cx33", "cx43", "cx53"),
	cheapestAmong("a daily wave of 20 cores", waveBill(20), 1.1, "cx23", "cx33", "cx43", "cx53"),
	cheapestAmong("pipelines", pipelinesBill, 1.1, "cx23", "cx33", "cx43", "cx53"),
	cheapestAmong("a daily wave of 8 cores", waveBill(8), 0.5, "cx33", "cpx22"),
}

// cheapestAmong has a pool for each type, and holds --expander-cheapest to a share of the bill of least-waste, the
// autoscaler's default.
func cheapestAmong(load string, bill func(*World) float64, limit float64, serverTypes ...string) Scenario {
	var pools []string
	for _, serverType := range serverTypes {
		pools = append(pools, fmt.Sprintf("%s: {serverType: %[1]s, location: fsn1, max: 100}", serverType))
	}
	name := fmt.Sprintf("spends no more on %s by taking the cheapest of %s", load, strings.Join(serverTypes, ", "))
	return Scenario{Name: name, Modes: []Mode{Sidecar}, Long: true, Play: func(w *World) {
		play := func(cheapest bool, pools ...string) float64 {
			w = w.Another()
			w.Flags.ScanInterval, w.ExpanderCheapest = waveScan, cheapest
			w.Start(pools...)
			return bill(w)
		}
		with, without, onePool := play(true, pools...), play(false, pools...), play(false, web(withSizes+"max: 100"))
		w.Logf("billed %.2f; least-waste %.2f; one pool of cx33 with sizes %.2f", with, without, onePool)
		w.requireRatio(with/without, limit, "of the bill of least-waste")
	}}
}

func waveBill(coresAtNoon float64) func(*World) float64 {
	return func(w *World) float64 {
		bill, _ := Wave{CoresAtNoon: coresAtNoon}.Play(w)
		return bill
	}
}

func pipelinesBill(w *World) float64 {
	Pipelines{PerHour: 3, Seed: 1}.Play(w, 10*time.Hour)
	return w.Cloud.Bill()
}
