package contract

import "time"

// Backoff follows the time for which the autoscaler orders nothing from a group that has failed.
type Backoff struct {
	Until  time.Time
	length time.Duration
}

// Failed starts the backoff anew. It is twice as long if the last one had run out.
func (b Backoff) Failed(t Timings, now time.Time) Backoff {
	lastFailure := b.Until.Add(-b.length)
	switch {
	case now.Sub(lastFailure) > t.BackoffMemory:
		b.length = t.FirstBackoff
	case now.After(b.Until):
		b.length = min(2*b.length, t.LongestBackoff)
	}
	b.Until = now.Add(b.length)
	return b
}
