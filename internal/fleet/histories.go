package fleet

import (
	"maps"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// learn notes what each server shows of its image and its address.
func (f *Fleet) learn() {
	now, nodesShown := time.Now(), f.nodesShown()
	_, stale := f.view.Stale()
	f.images.Expire(now)
	for _, p := range f.inOrder {
		joinTime := f.timings.JoinTime(p.config)
		for _, r := range p.servers {
			switch {
			case r.Works():
				f.learnFromWorking(p, r.Instance, now)
			case f.diedInService(r):
				f.images.Worked(r.Server.Image, p.name)
			case nodesShown && !stale && r.NeverWorked(joinTime, now):
				f.learnFromFailed(p, r.Server, now)
			}
		}
	}
	f.pardon()
	for _, p := range f.inOrder {
		f.keepFailedImage(p)
	}
}

// diedInService reports whether a Node that is not Ready ran pods beyond its time to join.
// After a restart, that may be all that shows which image works.
func (f *Fleet) diedInService(r *row) bool {
	node, joinBy := f.view.Node(r.Server.ID), f.joinDeadline(r)
	return node != nil && !node.Ready && node.Since.After(joinBy) && len(node.Workloads()) > 0
}

// joinDeadline is when a server must be a Ready Node.
func (f *Fleet) joinDeadline(r *row) time.Time {
	return r.Server.Created.Add(f.timings.JoinTime(f.pools[r.Pool].config))
}

func (f *Fleet) learnFromWorking(p *pool, in instance.Instance, now time.Time) {
	if p.config.PrimaryIPs.Value != "" {
		f.addresses.Worked(in.Server)
	}
	if now.Sub(in.Node.Since) >= f.timings.ProofTime {
		f.images.Worked(in.Server.Image, p.name)
	}
}

func (f *Fleet) learnFromFailed(p *pool, s instance.Server, now time.Time) {
	// A further try of a failed image says nothing about the address, and the address does not excuse it.
	known := f.images[s.Image].FailsIn(p.name)
	if p.config.PrimaryIPs.Value != "" && !known {
		f.addresses.Failed(s, now)
	}
	if s.Image != 0 && (known || !f.addresses.MayExplain(p.config, s)) {
		f.images.Failed(s.Image, p.name, s.Created, now)
	}
}

// keepFailedImage has a server that has worked carry its pool's label, which outlasts a restart.
func (f *Fleet) keepFailedImage(p *pool) {
	want := instance.Label{Key: config.FailedImageLabel, Value: f.images.Label(p.name)}
	var carrier *row
	carried := want.Value == ""
	for _, r := range p.servers {
		has := r.Label(want.Key)
		switch {
		case r.Phase != instance.Running:
		case has != "":
			carried = true
			f.label(r, want)
		case !carried && (r.Works() || f.diedInService(r)) && (carrier == nil || r.Key < carrier.Key):
			carrier = r
		}
	}
	if !carried {
		f.label(carrier, want)
	}
}

// recallImages takes in a change of a server's labels. A person who removes one that names an image forgives it.
func (f *Fleet) recallImages(before, in instance.Instance) {
	if label := in.Server.Labels[config.FailedImageLabel]; label != before.Label(config.FailedImageLabel) {
		f.images.Recall(in.Pool, label, time.Now())
	}
	for _, key := range []string{config.FailedImageLabel, config.ReplacementFailedLabel} {
		// Both begin with the image. There is none if it is the provider that has removed the label.
		image := instance.ParseBuild(before.Label(key)).Image
		if image != 0 && before.Server.Labels[key] != "" && in.Label(key) == "" {
			f.images.Forgive(image)
		}
	}
}

// BookImage returns the image for an order's create. Only the autoscaler's orders try a failed image again.
func (f *Fleet) BookImage(key instance.Key, known resolve.KnownImage) *hcloud.Image {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.rows[key]
	if r == nil || len(known.Matches) == 0 {
		return known.Image
	}
	chosen := known.Matches[f.images.Book(r.Pool, known.MatchIDs(), r.Order.Replaces == 0, time.Now())]
	r.Order.FailedImage = ""
	if chosen != known.Image {
		r.Order.FailedImage = resolve.NameOf(known.Image)
	}
	return chosen
}

// AddressHistory returns how the servers on each Primary IP have fared.
func (f *Fleet) AddressHistory() address.History {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.addresses)
}
