// Package contract holds all that the provider assumes of cluster-autoscaler.
// Each guess stands here once, with the flag or the source that it stands for.
package contract

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// Timings are the times that the provider goes by.
type Timings struct {
	// Defaults are the autoscaler's own flags, which it shows when it asks for a group's options.
	Defaults Options
	// ZeroesStartupTime is set if any answer to that question takes NodeStartupTime away, as over gRPC from 1.35 on.
	ZeroesStartupTime bool
	// NodeStartupTime is --max-node-startup-time: for so long, a Node that is not Ready counts as upcoming.
	NodeStartupTime time.Duration
	// ReadyTime is what a new Node needs to become Ready and start its DaemonSets.
	ReadyTime time.Duration

	// ScanInterval is --scan-interval, until the real one has been seen.
	ScanInterval time.Duration
	// LongestScanInterval tells a scan from a restart. An autoscaler in a crash loop comes back every five minutes.
	LongestScanInterval time.Duration
	// ShowTime is what one loop needs to ask for the group of every Node.
	ShowTime time.Duration
	// Lease is --leader-elect-lease-duration. No other replica can take over sooner.
	Lease time.Duration
	// SlowestLoop is the longest silence that one slow loop explains.
	SlowestLoop time.Duration
	// MaxInactivity is --max-inactivity. An autoscaler that is silent for longer fails its own health check.
	MaxInactivity time.Duration

	// FirstBackoff is --initial-node-group-backoff-duration.
	FirstBackoff time.Duration
	// LongestBackoff is --max-node-group-backoff-duration.
	LongestBackoff time.Duration
	// BackoffMemory is --node-group-backoff-reset-timeout.
	BackoffMemory time.Duration

	// DeletionsPerScan is --max-scale-down-parallelism.
	DeletionsPerScan int
	// RemovalTime is what it needs, after the unneeded time, to drain a node and delete it.
	RemovalTime time.Duration
	// DrainTime is how long it gets to remove a retiring node: --scale-down-delay-after-add,
	// --max-graceful-termination-sec, and as much again for its turn. A try that fails stays within one paid hour.
	DrainTime time.Duration

	// The rest are the provider's own pauses. No event ends them, so the demo shortens them too.

	// TryPeriod spaces the tries of a choice that did not deliver.
	TryPeriod time.Duration
	// TrySpacing spaces the tries for stock of all pools together.
	TrySpacing time.Duration
	// ProofTime is how long the first server of a new image or user data must stay Ready.
	ProofTime time.Duration
	// FirstHour is how long a server on a fallback is left alone. It is paid for, and may soon be gone.
	FirstHour time.Duration
}

// Stock returns the timings of an autoscaler with no flag set.
func Stock() Timings {
	return Timings{
		Defaults: Options{
			ScaleDownUtilizationThreshold:    0.5,
			ScaleDownGpuUtilizationThreshold: 0.5,
			ScaleDownUnneededTime:            10 * time.Minute,
			ScaleDownUnreadyTime:             20 * time.Minute,
			MaxNodeProvisionTime:             15 * time.Minute,
		},
		NodeStartupTime: 15 * time.Minute,
		ReadyTime:       time.Minute,

		ScanInterval:        10 * time.Second,
		LongestScanInterval: 150 * time.Second,
		ShowTime:            10 * time.Second,
		Lease:               15 * time.Second,
		SlowestLoop:         time.Minute,
		MaxInactivity:       10 * time.Minute,

		FirstBackoff:   5 * time.Minute,
		LongestBackoff: 30 * time.Minute,
		BackoffMemory:  3 * time.Hour,

		DeletionsPerScan: 10,
		RemovalTime:      3 * time.Minute,
		DrainTime:        40 * time.Minute,

		TryPeriod:  10 * time.Minute,
		TrySpacing: 20 * time.Second,
		ProofTime:  10 * time.Minute,
		FirstHour:  time.Hour,
	}
}

// JoinTime is how long the autoscaler waits for a pool's server to become a Node.
func (t Timings) JoinTime(pool *config.Pool) time.Duration {
	return t.Defaults.With(pool).MaxNodeProvisionTime
}

// RetryHorizon is the time after a failure by which the autoscaler has ordered again, if it still wants servers.
func (t Timings) RetryHorizon() time.Duration { return t.LongestBackoff + t.FirstBackoff }
