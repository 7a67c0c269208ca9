package hetznerapi

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/klog/v2"
)

const (
	// defaultHourlyLimit is Hetzner's, assumed where a proxy hides the headers.
	defaultHourlyLimit = 3600
	// Below one part in scarceShare of the limit, requests are paced.
	scarceShare = 5
	// refillsPerRequest leaves half the refill to the project's other clients.
	refillsPerRequest = 2
	// neighbourReserve is how many requests an all but empty bucket may regain before we draw again.
	neighbourReserve = 5
	// pacedAfter429 is how long a 429 counts as a sign of scarcity.
	pacedAfter429 = time.Minute
	// maxPauseAfter429 caps the pause, which doubles with each 429 in a row.
	maxPauseAfter429 = 30 * time.Second
)

// priority orders the requests that wait for a scarce budget.
type priority int

const (
	urgent     priority = iota // deletes, which are not paced while any budget is left
	finish                     // steps that turn a paid server into a node, and look-ups
	create                     // new servers
	poll                       // lists and action polls
	background                 // clean-ups, labels and firewalls
)

// priorities has the highest first.
var priorities = [...]priority{urgent, finish, create, poll, background}

// maxOvertaken is how many paced requests may overtake one that waits, so that no kind starves.
var maxOvertaken = [len(priorities)]int{finish: 2, create: 3, poll: 4, background: 9}

// budget lets requests through freely while the project has plenty, and one at
// a time, by priority, while it is scarce.
type budget struct {
	mu         sync.Mutex
	limit      int // zero until a response has told
	remaining  int
	unreported int // requests sent since remaining was reported
	lastSent   time.Time
	last429    time.Time
	pause      time.Duration // after last429
	waiting    [len(priorities)][]chan struct{}
	overtaken  [len(priorities)]int
	timer      *time.Timer
	toldScarce time.Time
}

// Budget returns the project's request budget as last reported. The limit is
// zero if the endpoint sends no rate-limit headers.
func (c *Client) Budget() (remaining, limit int) {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.budget.remaining, c.budget.limit
}

// HourlyLimit returns the reported limit, or else Hetzner's usual one.
func (c *Client) HourlyLimit() int {
	_, limit := c.Budget()
	return cmp.Or(limit, defaultHourlyLimit)
}

// take waits until a request may be sent.
func (b *budget) take(ctx context.Context, p priority) error {
	turn := make(chan struct{})
	b.mu.Lock()
	b.waiting[p] = append(b.waiting[p], turn)
	b.release()
	b.mu.Unlock()

	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		b.mu.Lock()
		defer b.mu.Unlock()
		b.waiting[p] = slices.DeleteFunc(b.waiting[p], func(c chan struct{}) bool { return c == turn })
		b.release()
		return ctx.Err()
	}
}

// observe takes in what a response said about the budget.
func (b *budget) observe(ctx context.Context, reported hcloud.Ratelimit, limited bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if reported.Limit > 0 {
		b.limit, b.remaining, b.unreported = reported.Limit, reported.Remaining, 0
	}
	switch {
	case !limited:
		b.pause = 0
	case time.Since(b.last429) >= b.pause: // Requests refused together count as one.
		b.last429, b.pause = time.Now(), min(max(2*b.pause, b.refill()), maxPauseAfter429)
	}
	// The budget hovers at the threshold, so a line for each crossing would flood the log.
	const retell = 15 * time.Minute
	if b.scarce() && time.Since(b.toldScarce) >= retell {
		b.toldScarce = time.Now()
		klog.FromContext(ctx).Info(
			"The project's request budget is low; slowing down to leave half the refill to other clients",
			"remaining", b.remaining, "limit", b.limit)
	}
	b.release()
}

func (b *budget) refill() time.Duration {
	return time.Hour / time.Duration(cmp.Or(b.limit, defaultHourlyLimit))
}

func (b *budget) scarce() bool {
	return b.remaining*scarceShare < b.limit || time.Since(b.last429) < pacedAfter429
}

// delay returns how long the next request of a priority must wait.
func (b *budget) delay(p priority) time.Duration {
	refills := refillsPerRequest
	switch {
	case !b.scarce():
		return 0
	case p == urgent && b.limit == 0:
		refills = 0 // Only a 429 can tell that nothing is left.
	case p == urgent && b.remaining > b.unreported:
		return 0
	case p == urgent:
		return time.Until(b.lastSent.Add(b.refill()))
	case b.limit > 0:
		refills += max(0, neighbourReserve-b.remaining)
	}
	return max(
		time.Until(b.lastSent.Add(time.Duration(refills)*b.refill())),
		time.Until(b.last429.Add(b.pause)),
	)
}

// release lets go every request whose turn has come, and sets the timer for the next.
func (b *budget) release() {
	if b.timer != nil {
		b.timer.Stop()
	}
	for p, ok := b.next(); ok; p, ok = b.next() {
		if delay := b.delay(p); delay > 0 {
			b.timer = time.AfterFunc(delay, func() {
				b.mu.Lock()
				defer b.mu.Unlock()
				b.release()
			})
			return
		}
		close(b.waiting[p][0])
		b.waiting[p] = b.waiting[p][1:]
		b.lastSent = time.Now()
		b.unreported++
		for _, other := range priorities {
			b.overtaken[other]++
			if other == p || len(b.waiting[other]) == 0 {
				b.overtaken[other] = 0
			}
		}
	}
}

// next returns the highest priority that waits, unless a lower one has been overtaken too often.
func (b *budget) next() (next priority, ok bool) {
	for _, p := range priorities {
		switch {
		case len(b.waiting[p]) == 0:
		case p == urgent:
			return p, true
		case !ok || b.overtaken[p] >= maxOvertaken[p]:
			next, ok = p, true
		}
	}
	return next, ok
}
