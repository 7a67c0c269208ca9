package hold

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
)

// aboveAnyUse is a utilisation that no node reaches, so a retiring one counts as unneeded however full it is.
const aboveAnyUse = 2

// OptionsFor returns the options that are in effect for a group, and whether the autoscaler is to be told of them.
func OptionsFor(g fleet.Group, t contract.Timings, now time.Time) (options contract.Options, answer bool) {
	options = t.Defaults.With(g.Spec.Pool)
	if g.Retiring { // The retiring group never grows, so it has no starting Node that an answer could harm.
		options.ScaleDownUtilizationThreshold = aboveAnyUse
		options.ScaleDownGpuUtilizationThreshold = aboveAnyUse
		options.ScaleDownUnneededTime = min(options.ScaleDownUnneededTime, t.ScanInterval)
		options.ScaleDownUnreadyTime = min(options.ScaleDownUnreadyTime, t.ScanInterval)
		return options, true
	}
	if t.ZeroesStartupTime && now.Before(g.YoungUntil) {
		return t.Defaults, false
	}
	return options, options != t.Defaults
}
