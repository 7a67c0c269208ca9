// Package osimage remembers which images have become working Nodes, and decides what
// a pool buys while its newest image does not. Values go in and values come out.
package osimage

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
)

const (
	// The pause before a failed image is tried again doubles from firstPause, which outlasts one try.
	firstPause, maxDoublings = 30 * time.Minute, 6
	// memory is how long a failure counts if the image is not tried again.
	memory = 7 * 24 * time.Hour
	// ownFailure ends the label of a pool whose own servers have failed.
	ownFailure = "here"
)

// History is by the image's id. Pools that share an image share what is known of it.
type History map[int64]Record

// Record is how the servers of one image have fared.
type Record struct {
	// Failures counts the orders whose servers never worked, and Failed is when the last was noticed.
	Failures int
	Failed   time.Time
	// Tried is when one server was last given the image in spite of that.
	Tried time.Time
	// StandIn is the image that was last bought in its place.
	StandIn int64

	workedIn, failedIn []string
}

// Worked takes in a server that has stayed a Ready Node. From then on, its pool's failures have other causes.
func (h History) Worked(image int64, pool string) {
	if r := h[image]; !slices.Contains(r.workedIn, pool) {
		r.workedIn = append(slices.Clip(r.workedIn), pool)
		h[image] = r
	}
}

// Failed takes in a server that never worked. Those that were there at the last failure count with it.
func (h History) Failed(image int64, pool string, created, now time.Time) {
	r := h[image]
	if slices.Contains(r.workedIn, pool) {
		return
	}
	if created.After(r.Failed) {
		r.Failures, r.Failed = r.Failures+1, now
	}
	r.failedIn = lo.Union(r.failedIn, []string{pool})
	h[image] = r
}

// Forgive forgets an image's failures.
func (h History) Forgive(image int64) { h[image] = Record{workedIn: h[image].workedIn} }

// Expire forgives the images that have not failed for a long time.
func (h History) Expire(now time.Time) {
	for image, r := range h {
		if r.Failures > 0 && now.Sub(r.Failed) > memory {
			h.Forgive(image)
		}
	}
}

// FailsIn reports whether a pool should avoid the image. A failure in another pool counts until it works in any.
func (r Record) FailsIn(pool string) bool {
	return r.Failures > 0 && !slices.Contains(r.workedIn, pool) &&
		(len(r.workedIn) == 0 || slices.Contains(r.failedIn, pool))
}

// OnTrial reports whether the image's latest try has not failed so far.
func (r Record) OnTrial() bool { return r.Tried.After(r.Failed) }

// NextTry returns when one more server may get the image.
func (r Record) NextTry() time.Time {
	last := r.Failed
	if r.OnTrial() {
		last = r.Tried
	}
	return last.Add(firstPause << min(max(r.Failures-1, 0), maxDoublings))
}

// Choose returns the index of the image that a pool should buy, among those that its selector matches, newest first.
// That is the newest, unless it fails and an earlier one has worked: in this pool, or else in another.
func (h History) Choose(pool string, images []int64) int {
	if len(images) == 0 || !h[images[0]].FailsIn(pool) {
		return 0
	}
	if own := slices.IndexFunc(images, func(id int64) bool { return slices.Contains(h[id].workedIn, pool) }); own > 0 {
		return own
	}
	workedElsewhere := func(id int64) bool { return len(h[id].workedIn) > 0 && !h[id].FailsIn(pool) }
	return max(slices.IndexFunc(images, workedElsewhere), 0)
}

// Book is Choose for a server that is about to be created. If mayTry is set, it gets the failed image when that is due.
func (h History) Book(pool string, images []int64, mayTry bool, now time.Time) int {
	chosen := h.Choose(pool, images)
	if chosen == 0 {
		return 0
	}
	r := h[images[0]]
	r.StandIn = images[chosen]
	if mayTry && !now.Before(r.NextTry()) {
		r.Tried, chosen = now, 0
	}
	h[images[0]] = r
	return chosen
}

// Label returns the value of the server label that keeps a pool's latest failed image through a restart, or "".
func (h History) Label(pool string) (value string) {
	var latest time.Time
	for _, image := range slices.Sorted(maps.Keys(h)) {
		r := h[image]
		if !r.FailsIn(pool) || r.Failed.Before(latest) {
			continue
		}
		latest, value = r.Failed, fmt.Sprintf("%d-%d-%d-%d", image, r.Failures, r.Failed.Unix(), r.StandIn)
		if slices.Contains(r.failedIn, pool) {
			value += "-" + ownFailure
		}
	}
	return value
}

// Recall takes in the label of one of a pool's servers. It ignores one that someone has garbled.
func (h History) Recall(pool, label string, now time.Time) {
	var (
		image, seconds, standIn int64
		failures                int
		where                   string
	)
	n, _ := fmt.Sscanf(label, "%d-%d-%d-%d-%s", &image, &failures, &seconds, &standIn, &where)
	if n < 4 || seconds > now.Unix() {
		return
	}
	r := h[image]
	if failed := time.Unix(seconds, 0); failed.After(r.Failed) {
		r.Failures, r.Failed, r.StandIn = failures, failed, standIn
	}
	if where == ownFailure {
		r.failedIn = lo.Union(r.failedIn, []string{pool})
	}
	h[image] = r
	if standIn != 0 {
		h.Worked(standIn, pool)
	}
}
