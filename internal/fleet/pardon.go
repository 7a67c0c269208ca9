package fleet

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// pardon forgets the failures that may have had another cause, which has passed: an outage, or user data that has been
// changed since. A pool that does not scale up would never try such an image again.
func (f *Fleet) pardon() {
	if stale, isStale := f.view.Stale(); isStale {
		f.blind.from, f.blind.until = stale.Since, time.Now()
		return
	}
	for image, record := range f.images {
		if record.Failures > 0 && f.wasInOutage(record.Failed) {
			f.images.Forgive(image)
		}
	}
	for _, p := range f.inOrder {
		for _, r := range p.servers {
			if build := r.Label(config.ReplacementFailedLabel); build != "" && r.Phase == instance.Running {
				f.pardonStop(p, r, build)
			}
		}
	}
}

// pardonStop is for a server whose label names the build that has stopped its pool's replacements.
func (f *Fleet) pardonStop(p *pool, carrier *row, label string) {
	build := instance.ParseBuild(label)
	// While the server that failed is there, it would be held against the image again.
	remains := func(r *row) bool { return r.Phase == instance.Running && r.Server.Build() == build }
	outdated := build.UserData != p.config.UserDataHash && f.images[build.Image].FailsIn(p.name)
	switch {
	case outdated && !slices.ContainsFunc(p.all(), remains):
		f.images.Forgive(build.Image)
	case !f.wasInOutage(p.backoffs.LastTry(label).Add(f.timings.JoinTime(p.config))):
		return
	}
	f.label(carrier, instance.Label{Key: config.ReplacementFailedLabel})
	f.note("An outage or earlier user data may explain the failed replacement, so replacing goes on", "pool", p.name)
}

// wasInOutage reports whether a time fell in an outage that is over: the view was stale, or most Nodes were not Ready.
// It waits for the proof time, in which a server that was only kept out joins.
func (f *Fleet) wasInOutage(at time.Time) bool {
	isOver := func(end time.Time) bool { return time.Since(end) >= f.timings.ProofTime }
	if at.After(f.blind.from) && at.Before(f.blind.until.Add(f.timings.ReadyTime)) {
		return isOver(f.blind.until)
	}
	witnesses, recovered := 0, 0
	for _, r := range f.byServer {
		node, joinBy := f.view.Node(r.Server.ID), f.joinDeadline(r)
		if node == nil || !node.Ready || !joinBy.Add(f.timings.ReadyTime).Before(at) {
			continue
		}
		witnesses++
		if node.Since.After(at) && isOver(node.Since) {
			recovered++
		}
	}
	return 2*recovered > witnesses
}
