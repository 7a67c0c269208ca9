package capacity

import "time"

const (
	// SmallOrder is the most that is sent without a pause. A larger order waits firstActionTime
	// after its first create, which is one poll of that action: a stock-out may show only there.
	SmallOrder      = 10
	firstActionTime = 5 * time.Second
)

// SlowStart paces a group's creates. One goes first, and each that is accepted
// lets one more go in parallel, so an order for a sold-out type costs one request.
type SlowStart struct {
	accepted int
	// probeUntil is set when a server failed after its create was accepted.
	// Acceptance then proves nothing, so one server must run before more are ordered.
	probeUntil time.Time
}

// Probing reports whether the next create is a probe, which the others wait for.
func (s SlowStart) Probing(now time.Time) bool { return now.Before(s.probeUntil) }

// Allows reports whether a create may join those that are unanswered, and the probes that do not run yet.
func (s SlowStart) Allows(unanswered, probes int, now time.Time) bool {
	return unanswered <= s.accepted && (probes == 0 || !s.Probing(now))
}

// Accepted widens the window, and returns how long the queued orders must wait all the same.
func (s SlowStart) Accepted(queued int) (_ SlowStart, pause time.Duration) {
	s.accepted++
	if queued == 0 {
		s.accepted = 0
	}
	if s.accepted == 1 && queued >= SmallOrder {
		pause = firstActionTime
	}
	return s, pause
}

// Refused narrows the window to one create.
func (s SlowStart) Refused() SlowStart { return SlowStart{probeUntil: s.probeUntil} }

// ProbeUntil is the slow start of a group whose server failed to boot.
func ProbeUntil(t time.Time) SlowStart { return SlowStart{probeUntil: t} }
