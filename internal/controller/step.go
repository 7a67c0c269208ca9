package controller

import (
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// startingGrace keeps a clean-up from racing the last seconds of a boot.
const startingGrace = time.Minute

// Kind is what a step does.
type Kind int

// The kinds of step.
const (
	Wait Kind = iota
	Create
	LookUp
	Attach
	PowerOn
	Read
	Label
	Discard
)

// Step is the next thing to do for an instance.
type Step struct {
	Kind Kind
	// Until is when a Wait ends. If it is zero, only news ends it.
	Until time.Time
}

// nextStep decides from an instance's latest known state alone.
// It is asked anew after every step and every piece of news.
func nextStep(in instance.Instance, spec *resolve.Group, now time.Time) Step {
	if now.Before(in.Retry.At) && in.Phase != instance.Sending {
		return Step{Wait, in.Retry.At}
	}
	switch s := in.Server; {
	case in.Phase == instance.Sending:
		return Step{Kind: Create}
	case in.Phase == instance.Unconfirmed:
		return Step{Kind: LookUp}
	case in.Phase == instance.Discarding:
		started := in.StatusSince.Add(startingGrace)
		if s.Status == hcloud.ServerStatusStarting && now.Before(started) && !now.Before(in.ForceDeleteUntil) {
			return Step{Wait, started}
		}
		return Step{Kind: Discard}
	case in.AwaitsDeletion():
		return Step{Kind: Discard}
	case in.Phase != instance.Booting && in.Phase != instance.Running:
		return Step{Kind: Wait}
	case in.Stale:
		return Step{Kind: Read}
	case in.Phase == instance.Running && len(in.Actions) == 0:
		return nextForRunning(in, spec, now)
	case len(in.Actions) > 0 || s.InMotion():
		if now.Before(in.Deadline) {
			return Step{Wait, in.Deadline}
		}
		return Step{Kind: Read}
	case spec.Network != nil && !s.Attached:
		return Step{Kind: Attach}
	}
	return Step{Kind: PowerOn}
}

func nextForRunning(in instance.Instance, spec *resolve.Group, now time.Time) Step {
	switch {
	case in.LacksLabels():
		return Step{Kind: Label}
	case spec.Network != nil && in.LacksNetwork(now):
		return Step{Kind: Attach}
	}
	return Step{Kind: Wait}
}

// paceOf spends polls where a step or an order waits for the answer. A large
// order is followed to the end too, as one poll serves many of its servers.
func paceOf(in instance.Instance) hetznerapi.Pace {
	starts := in.Actions[len(in.Actions)-1].Starts
	// A server that was to start by itself, and is off, has probably failed.
	stalled := in.Steps == 0 && in.Server.Status == hcloud.ServerStatusOff
	switch {
	case in.Server.Gone():
		return hetznerapi.Final
	case !starts || stalled || in.Order.Probe || in.Order.Size >= capacity.SmallOrder:
		return hetznerapi.Eager
	}
	return hetznerapi.Lazy
}
