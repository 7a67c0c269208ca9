package policy

import (
	"cmp"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Memory is what the policies carry from one of the autoscaler's loops to the next. A restart loses it.
type Memory struct {
	at time.Time
	// fitsSince says since when an oversized Node's pods have fitted a smaller choice.
	fitsSince map[shrink]time.Time
	hourEnds  hourEnds
	// replacing is set while any pool has a replacement under way.
	replacing bool
}

// NeedsMemory reports whether a pool has a policy that goes by it.
func NeedsMemory(pool *config.Pool) bool {
	return pool.ScaleDown.KeepPaidHour || pool.Replace.Enabled()
}

// Remember returns the Memory for the loop that begins.
func Remember(w World) *Memory {
	before, next := w.Memory, &Memory{at: w.Now, fitsSince: map[shrink]time.Time{}}
	if w.Now.Sub(before.at) > w.Timings.MaxInactivity { // Nobody has looked at the pods in between.
		before = Memory{}
	}
	for _, pool := range w.Pools {
		for _, s := range w.lookAt(pool).shrinks() {
			next.fitsSince[s] = cmp.Or(before.fitsSince[s], w.Now)
		}
		for _, record := range pool.Replacements {
			next.replacing = next.replacing || record.Phase.UnderWay()
		}
		for _, in := range pool.Instances {
			if pool.ScaleDown.KeepPaidHour && in.Phase == instance.Running {
				next.hourEnds.add(in.Server.Created)
			}
		}
	}
	return next
}
