package scenario

import (
	"fmt"
	"time"
)

// waveScan makes days of a wave six times as quick to play. The load changes only every five minutes.
const waveScan = time.Minute

const waveSeeds uint64 = 3

// waves are the loads by which the rule for sizes is judged.
func waves() []Scenario {
	// Nodes that are thinned out evenly stay above the autoscaler's threshold for hours, whatever their size.
	return []Scenario{
		noWorseOnAverage(12), noWorseOnAverage(16), noWorseOnAverage(30),
		nearTheLeast(Wave{CoresAtNoon: 60}, 1.4),
		nearTheLeast(Wave{CoresAtNoon: 160}, 1.3),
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
	w.Logf("billed %.2f, %.3f times the least, with %d evictions: %s", bill, bill/least, w.Stats().Evictions, pools)
	return bill / least
}

// noWorseOnAverage sums over the seeds, since one node more or less through the night moves a small pool's bill by a tenth.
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
	return Scenario{Name: fmt.Sprint("spends little with sizes on ", load), Modes: []Mode{CompiledIn}, Long: true, Play: func(w *World) {
		if load.Seed == 0 {
			w.playWave(load, web("max: 100")) // It is logged for comparison.
			w = w.Another()
		}
		w.requireRatio(w.playWave(load, web(withSizes+"max: 100")), limit, "times the least bill")
	}}
}
