package scenario

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// docs/performance.md has the figures that these log.
var money = []Scenario{
	shortJobs("three hours", 3*time.Hour),
	shortJobs("a day", day),
	pipelines(3, 0.95),
	pipelines(10, 0.95),
	pipelines(30, 0.95),

	{Name: "spends little on a stock-out by leaving the fallback",
		Modes: []Mode{CompiledIn}, Long: true, Play: func(w *World) {
			const nodes, stockOut, week = 20, 6 * time.Hour, 7 * day
			load := func(w *World) {
				w.Cloud.SellOut("cx33", "fsn1")
				w.Deploy(service(3 * nodes))
				w.Run(stockOut)
				w.Cloud.SetStock("cx33", "fsn1", simulator.Unlimited)
				w.Run(stockOut)
				require.Equal(w, 3*nodes, w.Snapshot().Running("service"))

				// The pools have settled, so the rest of the week is only billed.
				w.stop()
				time.Sleep(week - 2*stockOut)
			}
			with := w.bill(load, web("max: 40, fallbacks: [{serverType: cpx32}], replace: {when: [fallback]}"))
			plain := w.plain().bill(load, web("max: 40"), "spare: {serverType: cpx32, location: fsn1, max: 40}")
			least := billOf(nodes, "cpx32", stockOut) + billOf(nodes, "cx33", week-stockOut)
			w.requireRatio(with/least, 1.1, fmt.Sprintf("times the least bill, of %.2f", least))
			w.requireRatio(with/plain, 0.3, "of the plain bill")
		}},
}

// plain returns a world to compare with, which has only what any provider has: stock flags, no view and no expander.
func (w *World) plain() *World {
	other := w.Another()
	other.Mode, other.Flags = BareSidecar, StockFlags
	return other
}

// bill plays a load on some pools, and returns what it has cost.
func (w *World) bill(load func(*World), pools ...string) float64 {
	w.Start(pools...)
	load(w)
	stats := w.Stats()
	w.Logf("billed %.2f for %d servers, with %s of waiting pods and %d jobs done: %s",
		w.Cloud.Bill(), w.bought(), stats.PendingTime.Round(time.Second), stats.FinishedJobs, pools)
	return w.Cloud.Bill()
}

// comparePaidHour plays a load with keepPaidHour and the flag that it needs, and then on a plain pool.
func (w *World) comparePaidHour(load func(*World)) (with, plain float64) {
	w.Flags.ScaleDownDelayAfterAdd = 0
	with = w.bill(load, web("max: 60, scaleDown: {keepPaidHour: true}"))
	return with, w.plain().bill(load, web("max: 60"))
}

func shortJobs(name string, span time.Duration) Scenario {
	const jobs, length, period = 10, 5 * time.Minute, 20 * time.Minute
	return Scenario{Name: "spends little on " + name + " of short jobs by keeping the paid hour",
		Modes: everyMode, Long: span > 3*time.Hour, Play: func(w *World) {
			with, plain := w.comparePaidHour(func(w *World) {
				for i := range int(span / period) {
					w.Deploy(job(fmt.Sprint("batch", i), jobs, 3000, length))
					w.Run(period)
				}
				require.Equal(w, jobs*int(span/period), w.Stats().FinishedJobs)
			})
			least := billOf(jobs, "cx33", span)
			require.GreaterOrEqual(w, with, least*0.9999, "no bill can be below the least")
			w.requireRatio(with/least, 1.25, fmt.Sprintf("times the least bill, of %.2f", least))
			w.requireRatio(with/plain, 0.45, "of the plain bill")
		}}
}

func pipelines(perHour, limit float64) Scenario {
	return Scenario{Name: fmt.Sprintf("spends less on %g pipelines an hour by keeping the paid hour", perHour),
		Modes: withView, Long: true, Play: func(w *World) {
			with, plain := w.comparePaidHour(func(w *World) {
				Pipelines{PerHour: perHour, Seed: 1}.Play(w, 10*time.Hour)
			})
			w.requireRatio(with/plain, limit, "of the plain bill")
		}}
}

func (w *World) requireRatio(got, limit float64, unit string) {
	w.Helper()
	w.Logf("%.2f %s, with a limit of %.2f", got, unit, limit)
	require.LessOrEqual(w, got, limit, unit)
}
