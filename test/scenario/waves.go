package scenario

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
)

// waveScan makes days of a wave six times as quick to play. The load changes only every five minutes.
const waveScan = time.Minute

const waveSeeds uint64 = 3

// waves are the loads by which sizes and compact are judged.
func waves() []Scenario {
	return []Scenario{
		noWorseOnAverage(8), noWorseOnAverage(12), noWorseOnAverage(16),
		noWorseOnAverage(20), noWorseOnAverage(30), noWorseOnAverage(40),
		// Nodes that are thinned out evenly stay above the autoscaler's threshold for hours, whatever their size.
		nearTheLeast(Wave{CoresAtNoon: 60}, 1.4),
		nearTheLeast(Wave{CoresAtNoon: 160}, 1.3),
		compactWaves(20, 1.35), compactWaves(30, 1.25), compactWaves(60, 1.19), compactWaves(160, 1.09),
		noWorseWithCompact(4, 1.02), noWorseWithCompact(12, 1.02), noWorseWithCompact(40, 1.02),
		// A peak that just outgrows two servers buys a cx43, and then needs a cx33 beside it.
		noWorseWithCompact(8, 1.11),
		compactWithAMin(20), compactWithAMin(30), compactWithAMin(60),
	}
}

func (v Wave) String() string {
	return fmt.Sprintf("a daily wave of %g cores, seed %d", v.CoresAtNoon, v.Seed)
}

// playWave returns the second day's bill over the least.
func (w *World) playWave(load Wave, pools ...string) float64 {
	w.Flags.ScanInterval = waveScan
	w.Start(pools...)
	bill, least := load.Play(w)
	stats, pods := w.Stats(), load.meanPods()
	w.Logf("%s, %s: billed %.2f, %.3f times the least; %.2f evictions and %.2f writes for each pod; %s of waiting",
		load, pools, bill, bill/least, float64(stats.Evictions)/pods, float64(stats.PodPatches)/pods,
		stats.PendingTime.Round(time.Second))
	return bill / least
}

// noWorseOnAverage sums over the seeds, since one node more or less
// through the night moves a small pool's bill by a tenth.
func noWorseOnAverage(coresAtNoon float64) Scenario {
	name := fmt.Sprintf("spends no more with sizes on daily waves of %g cores", coresAtNoon)
	return Scenario{Name: name, Modes: []Mode{CompiledIn}, Long: true, Play: func(w *World) {
		var with, without float64
		for seed := range waveSeeds {
			load := Wave{CoresAtNoon: coresAtNoon, Seed: seed}
			w = w.Another()
			without += w.playWave(load, web("max: 100"))
			w = w.Another()
			with += w.playWave(load, web(withSizes+"max: 100"))
		}
		w.requireRatio(with/without, 1.03, "of the bills without")
	}}
}

func nearTheLeast(load Wave, limit float64) Scenario {
	name := fmt.Sprint("spends little with sizes on ", load)
	return Scenario{Name: name, Modes: []Mode{CompiledIn}, Long: true, Play: func(w *World) {
		if load.Seed == 0 {
			w.playWave(load, web("max: 100")) // It is logged for comparison.
			w = w.Another()
		}
		w.requireRatio(w.playWave(load, web(withSizes+"max: 100")), limit, "times the least bill")
	}}
}

// compactWaves holds each seed to the limits, and compares it with sizes alone. No wait may get
// longer, but there can be more of them: a pool that shrinks further at night must also grow more often.
func compactWaves(coresAtNoon, limit float64) Scenario {
	const evictionsPerPod, writesPerPod = 0.15, 3
	name := fmt.Sprintf("spends little and evicts seldom with compact on daily waves of %g cores", coresAtNoon)
	return Scenario{Name: name, Modes: []Mode{CompiledIn}, Long: true, Play: func(w *World) {
		for seed := range waveSeeds {
			load := Wave{CoresAtNoon: coresAtNoon, Seed: seed}
			w = w.Another()
			billWithout := w.playWave(load, web(withSizes+"max: 100"))
			without := w.Stats()
			w = w.Another()
			bill := w.playWave(load, web(withSizes+withCompact+"max: 100"))
			with := w.Stats()

			assert.LessOrEqual(w, bill, min(limit, billWithout), "times the least bill")
			assert.LessOrEqual(w, float64(with.Evictions), evictionsPerPod*load.meanPods(), "evictions")
			assert.LessOrEqual(w, float64(with.PodPatches), writesPerPod*load.meanPods(), "writes")
			assert.LessOrEqual(w, with.LongestPending.Round(step), without.LongestPending.Round(step), "longest wait")
		}
	}}
}

func noWorseWithCompact(coresAtNoon, limit float64) Scenario {
	name := fmt.Sprintf("spends at most %g times as much with compact on daily waves of %g cores", limit, coresAtNoon)
	return Scenario{Name: name, Modes: []Mode{CompiledIn}, Long: true, Play: func(w *World) {
		for seed := range waveSeeds {
			load := Wave{CoresAtNoon: coresAtNoon, Seed: seed}
			w = w.Another()
			without := w.playWave(load, web(withSizes+"max: 100"))
			w = w.Another()
			with := w.playWave(load, web(withSizes+withCompact+"max: 100"))
			w.requireRatio(with/without, limit, "of the bill without")
		}
	}}
}

// compactWithAMin has the min of the production guide. Its limit leaves room for the autoscaler's random choices.
func compactWithAMin(coresAtNoon float64) Scenario {
	load := Wave{CoresAtNoon: coresAtNoon}
	name := fmt.Sprint("spends no more with compact and a min on ", load)
	return Scenario{Name: name, Modes: []Mode{CompiledIn}, Long: true, Play: func(w *World) {
		without := w.playWave(load, web(withSizes+"min: 3, max: 100"))
		w = w.Another()
		with := w.playWave(load, web(withSizes+withCompact+"min: 3, max: 100"))
		w.requireRatio(with/without, 1.03, "of the bill without")
	}}
}
