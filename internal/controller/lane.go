package controller

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

const (
	// busyPause is how soon an instance asks again for a place in a full lane.
	busyPause = time.Second
	// retrySpacing lets a retry's outcome be known before many more follow.
	retrySpacing = 200 * time.Millisecond
	// maxTurnDelay is how long after a turn is due the last in line asks for it.
	maxTurnDelay = 5 * time.Second
)

// lane is one kind of work. It has workers of its own, so that it starves no
// other kind, and its retries share one backoff, so that a hundred stuck servers
// cost no more requests than one.
type lane struct {
	mu      sync.Mutex
	free    int
	backoff wait.Backoff
	next    time.Time
	// outage is set while the last failure was the API's, and not one server's. First attempts then wait too.
	outage bool
	// failures counts each pool's since its last success.
	failures map[string]int
	// complaint is logged for a step that is tried until it succeeds. complaints keep it from filling the log.
	complaint  string
	complaints rate.Sometimes
}

func newLane(workers int, complaint string) *lane {
	return &lane{
		free: workers, backoff: hetznerapi.Backoff(), failures: map[string]int{},
		complaint: complaint, complaints: rate.Sometimes{Interval: 2 * time.Hour},
	}
}

// enter takes a place, or returns how long to wait before asking again.
func (l *lane) enter(in instance.Instance, isRetry bool) (pause time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shared := isRetry || l.outage
	switch until := time.Until(l.next); {
	case shared && until > 0:
		return until + l.turnDelay(in)
	case l.free == 0:
		return wait.Jitter(busyPause, 1)
	case shared:
		l.next = time.Now().Add(retrySpacing)
	}
	l.free--
	return 0
}

// turnDelay decides who gets the next turn: whoever has failed least, with its
// pool, and among equals the newcomer. So a hundred stuck servers delay a
// healthy one by a turn, and not by a hundred.
func (l *lane) turnDelay(in instance.Instance) time.Duration {
	age := time.Since(in.StatusSince).Minutes()
	rank := float64(l.failures[in.Pool]+in.Retry.Attempts) + age/(age+1)
	return time.Duration(float64(maxTurnDelay) * rank / (rank + 10))
}

// leave gives the place back, with the step's outcome.
func (l *lane) leave(in instance.Instance, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free++
	switch class := hetznerapi.ClassOf(err); {
	case errors.Is(err, hetznerapi.ErrWithdrawn):
	case err == nil:
		l.backoff, l.next, l.outage = hetznerapi.Backoff(), time.Time{}, false
		delete(l.failures, in.Pool)
	case time.Until(l.next) <= retrySpacing: // Steps that fail together count as one.
		l.next = time.Now().Add(l.backoff.Step())
		l.failures[in.Pool]++
		l.outage = class == hetznerapi.Unclear || class == hetznerapi.Denied
	}
}
