package controller

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

const (
	// waitPause is how soon a step looks again for the plan or the address that it waits for.
	waitPause = 2 * time.Second
	// A backoff begins with firstPause, which doubles up to one of the other two.
	firstPause, maxPauseInOutage, maxPause = 15 * time.Second, 5 * time.Minute, time.Hour
)

// again counts a failed attempt, and sets the time of the next. Waiting for the budget is no failure.
func again(retry instance.Retry, err error) instance.Retry {
	backoff, now := hetznerapi.Backoff(), time.Now()
	for i := 0; i < retry.Attempts && backoff.Steps > 0; i++ {
		backoff.Step()
	}
	retry.At = now.Add(backoff.Step())
	if hetznerapi.ClassOf(err) != hetznerapi.RateLimited {
		retry.Attempts++
		if retry.Attempts == 1 {
			retry.Since = now
		}
	}
	return retry
}

// postponed puts a step off without counting an attempt.
func postponed(retry instance.Retry) instance.Retry {
	retry.At = time.Now().Add(waitPause)
	return retry
}

// backoff spaces the tries of work that belongs to no one instance, and lets its failure be logged once.
type backoff struct {
	pause  time.Duration
	until  time.Time
	logged bool
}

func (b *backoff) isOver() bool { return !time.Now().Before(b.until) }

func (b *backoff) extend(now time.Time, limit time.Duration) {
	b.pause = min(max(2*b.pause, firstPause), limit)
	b.until = now.Add(b.pause)
}

func (b *backoff) shouldLog() bool {
	first := !b.logged
	b.logged = true
	return first
}

// pauseLimit is lower after a fault that may pass by itself.
func pauseLimit(err error) time.Duration {
	if hetznerapi.ClassOf(err).Transient() {
		return maxPauseInOutage
	}
	return maxPause
}
