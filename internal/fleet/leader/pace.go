package leader

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
)

// steadyRun is how many gaps make a scan interval.
const steadyRun = 5

// pace estimates --scan-interval. A loop also follows at once on a scale-up, a
// deletion or a pending pod, so a short gap says little. The estimate therefore
// rises with the median of the gaps, and falls only for a run of equal ones.
type pace struct {
	interval time.Duration
	lastScan time.Time
	// gaps are the last ones, newest first.
	gaps [2*steadyRun - 1]time.Duration
}

func (p pace) scanned(t contract.Timings, now time.Time) pace {
	gap := now.Sub(p.lastScan)
	p.lastScan = now
	if gap < t.ScanInterval/2 || gap > t.LongestScanInterval {
		return p
	}
	copy(p.gaps[1:], p.gaps[:])
	p.gaps[0] = gap

	sorted := p.gaps
	slices.Sort(sorted[:])
	run := p.gaps[:steadyRun]
	if longest := slices.Max(run); longest <= slices.Min(run)*5/4 {
		p.interval = longest
	}
	p.interval = max(p.interval, sorted[len(sorted)/2])
	return p
}
