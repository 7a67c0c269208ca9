package hcloudapi

import (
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
	// pollTurn gives polls every fifth paced request. Were they starved, a long
	// order would leave its servers unattached and the list out of date.
	pollTurn = 5
	// pacedAfter429 is how long a 429 counts as a sign of scarcity.
	pacedAfter429 = time.Minute
	// maxPauseAfter429 caps the pause, which doubles with each 429 in a row.
	maxPauseAfter429 = 30 * time.Second
)

// priority orders the requests that wait for a scarce budget.
type priority int

const (
	urgent priority = iota // deletes, and whatever an operator is waiting for
	finish                 // steps that turn a paid server into a node
	create                 // new servers
	poll                   // lists and action polls
	priorities
)

// budget lets requests through freely while the project has plenty, and one at
// a time, by priority, while it is scarce.
type budget struct {
	mu         sync.Mutex
	limit      int // zero until a response has told
	remaining  int
	lastSent   time.Time
	last429    time.Time
	pause      time.Duration // after last429
	waiting    [priorities][]chan struct{}
	sincePoll  int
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
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.budget.hourlyLimit()
}

func (b *budget) hourlyLimit() int {
	if b.limit > 0 {
		return b.limit
	}
	return defaultHourlyLimit
}

// take waits until a request may be sent.
func (b *budget) take(ctx context.Context, p priority) error {
	if err := ctx.Err(); err != nil {
		return err
	}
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
		b.limit, b.remaining = reported.Limit, reported.Remaining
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
		klog.FromContext(ctx).Info("The project's request budget is low; slowing down to leave half the refill to other clients",
			"remaining", b.remaining, "limit", b.limit)
	}
	b.release()
}

func (b *budget) refill() time.Duration {
	return time.Hour / time.Duration(b.hourlyLimit())
}

func (b *budget) scarce() bool {
	return b.remaining*scarceShare < b.limit || time.Since(b.last429) < pacedAfter429
}

// delay returns how long the next request must wait.
func (b *budget) delay() time.Duration {
	if !b.scarce() {
		return 0
	}
	refills := refillsPerRequest
	if b.limit > 0 {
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
		if delay := b.delay(); delay > 0 {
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
		b.sincePoll++
		if p == poll || len(b.waiting[poll]) == 0 {
			b.sincePoll = 0
		}
	}
}

func (b *budget) next() (priority, bool) {
	if len(b.waiting[urgent]) == 0 && len(b.waiting[poll]) > 0 && b.sincePoll >= pollTurn-1 {
		return poll, true
	}
	for p := range priorities {
		if len(b.waiting[p]) > 0 {
			return p, true
		}
	}
	return 0, false
}
