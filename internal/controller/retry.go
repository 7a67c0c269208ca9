package controller

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// waitPause is how soon a step looks again for the config or the address that it waits for.
const waitPause = 2 * time.Second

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
