package replacement

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

const (
	// longestTryPause ends the doubling of the pause after a server that was bought in vain.
	longestTryPause = 6 * time.Hour
	// firstDrainPause follows the first old node that was not drained. It doubles from there.
	firstDrainPause = 2 * time.Hour
	maxDoublings    = 7

	// NotDrainedBefore stands in for the cause, which no label keeps.
	NotDrainedBefore = "an earlier try did not drain it"
)

// Tries is a run of tries that came to nothing.
type Tries struct {
	Count int
	// At is the last of them.
	At time.Time
}

func (t Tries) String() string { return fmt.Sprintf("%d-%d", t.Count, t.At.Unix()) }

// ParseTries returns the zero value for a label that someone has garbled.
func ParseTries(label string) (tries Tries, rest string) {
	var seconds int64
	if n, _ := fmt.Sscanf(label, "%d-%d-%s", &tries.Count, &seconds, &rest); n < 2 {
		return Tries{}, ""
	}
	tries.At = time.Unix(seconds, 0)
	return tries, rest
}

func doubled(pause time.Duration, times int) time.Duration {
	return pause << min(max(times, 0), maxDoublings)
}

// Trial is how a pool's replacements from one choice have fared.
type Trial struct {
	// Failed is the last time that the choice did not deliver a server, for any order.
	// A replacement that works clears it.
	Failed time.Time
	// Cause is why it did not.
	Cause instance.Cause
	// Wasted are the servers of Build that were bought and did not work. One counts from
	// its purchase until it works, so that no restart can come before its failure is known.
	Wasted Tries
	Build  string
}

// Drains are the tries of one old server that were given up.
type Drains struct {
	Tries
	Cause string
}

// Due returns when the next try may start.
func (d Drains) Due() time.Time { return d.At.Add(doubled(firstDrainPause, d.Count-1)) }

// Backoffs keep a pool from buying again what has just failed. Each that has cost
// a server is also a label on an old server, and is recalled from there.
type Backoffs struct {
	Trials     map[config.Offer]Trial
	NotDrained map[int64]Drains
	Repairs    Streak
}

// NewBackoffs returns backoffs that hold nothing back.
func NewBackoffs() Backoffs {
	return Backoffs{Trials: map[config.Offer]Trial{}, NotDrained: map[int64]Drains{}}
}

// Clone returns a copy that shares nothing.
func (b Backoffs) Clone() Backoffs {
	return Backoffs{maps.Clone(b.Trials), maps.Clone(b.NotDrained), b.Repairs}
}

// Due returns when a choice may next be tried with a build. underTest is set while a server of the choice may yet
// work. That excuses nothing after a failure, or replacements that overlap would never be paused.
func (b Backoffs) Due(offer config.Offer, build instance.Build, underTest bool, t contract.Timings) time.Time {
	trial := b.Trials[offer]
	due := trial.Failed.Add(t.TryPeriod)
	if trial.Wasted.Count == 0 || trial.Build != build.String() || underTest && trial.Failed.IsZero() {
		return due
	}
	return lo.Latest(due, trial.Wasted.At.Add(min(doubled(t.TryPeriod, trial.Wasted.Count), longestTryPause)))
}

// Failed takes in that a choice did not deliver.
func (b Backoffs) Failed(offer config.Offer, cause instance.Cause, now time.Time) {
	trial := b.Trials[offer]
	trial.Failed, trial.Cause = now, cause
	b.Trials[offer] = trial
}

// Bought takes in a new server. Those that were ordered together count as one try.
func (b Backoffs) Bought(s instance.Server, ordered time.Time) instance.Label {
	trial := b.Trials[s.Offer]
	if build := s.Build().String(); trial.Build != build {
		trial.Build, trial.Wasted = build, Tries{}
	}
	if trial.Wasted.Count == 0 || ordered.Sub(trial.Wasted.At) > time.Second { // The API's times are whole seconds.
		trial.Wasted.Count++
	}
	trial.Wasted.At = s.Created
	b.Trials[s.Offer] = trial
	key := config.TriedLabelPrefix + s.Offer.ServerType + "_" + s.Offer.Location
	return instance.Label{Key: key, Value: fmt.Sprint(trial.Wasted, "-", trial.Build)}
}

// LastTry returns when a server of a build was last bought, or zero if that is not known.
func (b Backoffs) LastTry(build string) (last time.Time) {
	for _, trial := range b.Trials {
		if trial.Build == build && trial.Wasted.At.After(last) {
			last = trial.Wasted.At
		}
	}
	return last
}

// Worked takes in a server that has become a Node, or one that vanished unbilled.
// That ends the run, unless a later try has failed.
func (b Backoffs) Worked(s instance.Server) {
	if trial, found := b.Trials[s.Offer]; found && !s.Created.Before(trial.Wasted.At) {
		trial.Wasted = Tries{At: s.Created}
		if s.Created.After(trial.Failed) {
			trial.Failed = time.Time{}
		}
		b.Trials[s.Offer] = trial
	}
}

// GaveUp takes in an old server that was not drained.
func (b Backoffs) GaveUp(old int64, cause string, now time.Time) instance.Label {
	tries := Tries{Count: b.NotDrained[old].Count + 1, At: now}
	b.NotDrained[old] = Drains{tries, cause}
	return instance.Label{Key: config.NotDrainedLabel, Value: tries.String()}
}

// WasGivenUp reports whether the try in which a server was bought for an old one has failed already.
func (b Backoffs) WasGivenUp(old instance.Instance, added instance.Server) bool {
	notDrained := b.NotDrained[old.Server.ID].At.After(added.Created)
	neverJoined := old.Label(config.ReplacementFailedLabel) == added.Build().String()
	return notDrained || neverJoined
}

// Relabelled takes in a change of a server's labels. A person who removes that of its drains asks for another try.
func (b Backoffs) Relabelled(before, after instance.Server) {
	if before.Labels[config.NotDrainedLabel] != "" && after.Labels[config.NotDrainedLabel] == "" {
		delete(b.NotDrained, after.ID)
	}
	b.Recall(after)
}

// Recall takes in the backoffs that a server's labels keep, where they are newer than those known.
func (b Backoffs) Recall(s instance.Server) {
	if tries, _ := ParseTries(s.Labels[config.NotDrainedLabel]); tries.At.After(b.NotDrained[s.ID].At) {
		b.NotDrained[s.ID] = Drains{tries, NotDrainedBefore}
	}
	for key, value := range s.Labels {
		name, found := strings.CutPrefix(key, config.TriedLabelPrefix)
		if !found {
			continue
		}
		var offer config.Offer
		offer.ServerType, offer.Location, _ = strings.Cut(name, "_")
		trial := b.Trials[offer]
		if tries, build := ParseTries(value); tries.At.After(trial.Wasted.At) {
			trial.Wasted, trial.Build = tries, build
			b.Trials[offer] = trial
		}
	}
}

// Streak is a pool's repairs in a row, each for a node that died after the one before was repaired.
// That is what a pod looks like that kills every node that it runs on.
type Streak struct {
	Count int
	// At is the last repair.
	At time.Time
	// Deaths are the last few, oldest first. A restart loses them. The slice is never modified.
	Deaths []Death
}

// Death is a node that was repaired, and what ran on it.
type Death struct {
	Server    string
	Workloads []string
}
