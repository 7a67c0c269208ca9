package fleet

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
)

// Standing returns how this replica stands now. It does not count as a call from the autoscaler.
func (f *Fleet) Standing() leader.Standing {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.gate.Standing(f.timings, time.Now())
}

// MayWrite reports whether this replica may buy, change or clean up servers now.
func (f *Fleet) MayWrite() bool { return f.Standing().Phase.MayWrite() }

// Term returns the present term.
func (f *Fleet) Term() leader.Term { return f.Standing().Term }

func (f *Fleet) phase() leader.Phase { return f.gate.Phase(f.timings, time.Now()) }

// stepGate has all waiting work looked at again when the gate opens.
func (f *Fleet) stepGate(e leader.Event, now time.Time) {
	before := f.gate
	f.gate = leader.Next(before, e, f.timings, now)
	if !before.Phase(f.timings, now).MayWrite() && f.gate.Phase(f.timings, now).MayWrite() {
		for _, key := range f.unfinished() {
			f.opts.Wake(key)
		}
	}
}

func (f *Fleet) unfinished() (keys []instance.Key) {
	now := time.Now()
	for key, r := range f.rows {
		if r.Phase == instance.Queued || !r.Settled(now) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Called notes a call from the autoscaler, and reports whether it ends a pause.
// Nothing is written then until the servers and the files have been read again.
func (f *Fleet) Called() (resumed bool) {
	f.mu.Lock()
	defer f.unlock()
	term, now := f.gate.Term, time.Now()
	f.stepGate(leader.Called{Idle: f.gate.Phase(f.timings, now) == leader.Paused && len(f.unfinished()) == 0}, now)
	if f.gate.Term != term {
		for _, p := range f.inOrder {
			p.census = censusAwaitsList
		}
	}
	f.expireOrders()
	return f.gate.Term != term
}

// ReadingFiles is called before the files are read, and done afterwards. If that
// has staged a config, the reading counts once the config is in effect. It also
// reports whether the servers have been listed since the last pause.
func (f *Fleet) ReadingFiles() (listed bool, done func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	term := f.gate.Term
	return f.gate.HasListed(), func() {
		defer f.change()()
		if f.staged != nil {
			f.stagedIn = term
			return
		}
		f.stepGate(leader.FilesRead{Term: term}, time.Now())
	}
}

// AutoscalerStarted notes that the autoscaler is new, so that no drain from before this provider can be under way.
func (f *Fleet) AutoscalerStarted() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.moves.AutoscalerStarted()
}

// SawFlags takes in what the autoscaler shows of itself when it asks for a group's options.
func (f *Fleet) SawFlags(defaults contract.Options, zeroesStartupTime bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.timings.Defaults, f.timings.ZeroesStartupTime = defaults, zeroesStartupTime
}

// Timings returns the times that the provider goes by.
func (f *Fleet) Timings() contract.Timings {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.timings
}
