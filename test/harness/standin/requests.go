package standin

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
)

const maxBackoff, backoffReset = 30 * time.Minute, 3 * time.Hour

// request is a scale-up that the autoscaler waits for.
type request struct {
	increase int
	deadline time.Time
}

type backoff struct {
	duration     time.Duration
	since, until time.Time
}

// mismatch is a target size that the group's Nodes and instances do not add up to.
type mismatch struct {
	registered, target int
	since              time.Time
}

func (a *Autoscaler) backOff(g *groupState) {
	now, b := time.Now(), &g.backoff
	switch {
	case now.Sub(b.since) > backoffReset:
		b.duration = a.InitialBackoff
	case now.After(b.until):
		b.duration = min(2*b.duration, maxBackoff)
	}
	b.since, b.until = now, now.Add(b.duration)
}

// IsBackedOff reports whether the autoscaler shuns a group just now.
func (a *Autoscaler) IsBackedOff(group string) bool {
	return !time.Now().After(a.stateOf(group).backoff.until)
}

// ForgetBackoffs is as if they had run out long ago.
func (a *Autoscaler) ForgetBackoffs() {
	for _, g := range a.groups {
		g.backoff = backoff{}
	}
}

// Increase orders servers as if pods needed them. Like any scale-up, it opens a request or backs the group off.
func (a *Autoscaler) Increase(g *hetzner.NodeGroup, delta int) error {
	state, before := a.stateOf(g.ID()), g.TargetSize()
	if err := g.IncreaseSize(delta); err != nil {
		a.backOff(state)
		return err
	}
	a.Observer.Resized(g.ID(), g.TargetSize()-before)
	patience := a.Defaults.MaxNodeProvisionTime
	if own := g.GetOptions(a.Defaults, a.Sidecar); own != nil {
		patience = own.MaxNodeProvisionTime
	}
	if state.request != nil {
		delta += state.request.increase
	}
	state.request, a.lastScaleUp = &request{delta, time.Now().Add(patience)}, time.Now()
	return nil
}

// Decrease cancels orders.
func (a *Autoscaler) Decrease(g *hetzner.NodeGroup, by int) error {
	before := g.TargetSize()
	err := g.DecreaseTargetSize(-by)
	a.Observer.Resized(g.ID(), g.TargetSize()-before)
	return err
}

// followRequest closes a request before it looks at failures, and a failure without a request causes no backoff.
func (a *Autoscaler) followRequest(s *scan, g *scannedGroup) {
	switch {
	case g.request == nil:
	case g.upcoming() <= 0:
		g.request = nil
	case s.now.After(g.request.deadline):
		a.backOff(g.groupState)
		_ = a.Decrease(g.NodeGroup, g.request.increase) // It only logs the error.
		g.request = nil
	}
	failed, unseen := map[string]bool{}, 0
	for _, instance := range g.failedInstances() {
		failed[instance.ID] = true
		if !g.failed[instance.ID] {
			unseen++
		}
	}
	g.failed = failed
	if unseen == 0 || g.request == nil {
		return
	}
	a.backOff(g.groupState)
	g.request.increase -= unseen
	if g.request.increase <= 0 {
		g.request = nil
	}
}

func (g *groupState) failedInstances() (failed []hetzner.Instance) {
	for _, instance := range g.instances {
		if instance.State == hetzner.InstanceCreating && instance.ErrorInfo != nil {
			failed = append(failed, instance)
		}
	}
	return failed
}

// removeFailed does not look at the min.
func (a *Autoscaler) removeFailed(s *scan) {
	for _, g := range s.groups {
		failed := g.failedInstances()
		if len(failed) == 0 {
			continue
		}
		var nodes []*corev1.Node
		for _, instance := range failed {
			nodes = append(nodes, fakeNode(instance.ID, "create-error"))
		}
		err := a.connection.deleteNodes(g.group, nodes...)
		a.Observer.RemovedFailures(g.ID(), failed, err)
		if err == nil {
			g.stale, g.target = true, g.TargetSize()
		}
	}
}

// removeUnregistered deletes the servers that have not joined in time, as far as the min allows.
func (a *Autoscaler) removeUnregistered(s *scan) {
	for _, g := range s.groups {
		if len(g.longUnregistered) == 0 {
			continue
		}
		minSize, _ := a.connection.limits(g.group)
		spare := min(len(g.longUnregistered), g.TargetSize()-minSize)
		if spare <= 0 {
			continue
		}
		var nodes []*corev1.Node
		for _, id := range slices.Sorted(slices.Values(g.longUnregistered))[:spare] {
			a.Observer.Deleting(id)
			nodes = append(nodes, fakeNode(id, "unregistered"))
		}
		err := a.connection.deleteNodes(g.group, nodes...)
		g.stale = true
		if err != nil {
			return
		}
	}
}

func (g *scannedGroup) noteMismatch(now time.Time) {
	known := g.registered + len(g.unregistered) + len(g.longUnregistered)
	switch {
	case known == 0 || known >= g.target:
		g.mismatch = mismatch{}
	case g.mismatch.registered != g.registered || g.mismatch.target != g.target:
		g.mismatch = mismatch{g.registered, g.target, now}
	}
}

// fixSizes lowers a target that has been too high for long.
// That ends the loop, so a target that does not fall stalls all autoscaling.
func (a *Autoscaler) fixSizes(s *scan) (fixed bool, err error) {
	for _, g := range s.groups {
		if m := g.mismatch; m.target > 0 && s.now.Sub(m.since) > g.options.MaxNodeProvisionTime {
			if err := a.Decrease(g.NodeGroup, m.target-m.registered); err != nil {
				return false, err
			}
			fixed = true
		}
	}
	return fixed, nil
}
