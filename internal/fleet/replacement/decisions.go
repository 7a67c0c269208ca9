package replacement

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Decisions are what the policies have decided in one of the autoscaler's loops. The fleet records them.
type Decisions struct {
	Steps     []Step
	Starts    []Start
	Handovers []Handover
	Labels    []Relabel
	// Streaks are the repairs in a row, by pool.
	Streaks map[string]Streak
	// Lifted are the servers whose mark of a failed build no longer holds.
	Lifted []instance.Key
}

// Subject is an old server, and its record as the policy saw it. The policies work on a copy, so
// the fleet drops a decision whose subject has changed meanwhile.
type Subject struct {
	Old instance.Key
	Was Replacement
}

// IsStill reports whether the record is as the policy saw it.
func (s Subject) IsStill(r Replacement) bool {
	return r.Phase == s.Was.Phase && slices.Equal(r.New, s.Was.New)
}

// Step is the next phase of a replacement.
type Step struct {
	Subject
	Verdict
}

// Start orders Count servers from a group. The Rest are to follow a proof.
type Start struct {
	Subject
	Group       string
	Count, Rest int
	Reason      Reason
	Cause       Cause
	// TriesStock is set if the group is thought to be sold out.
	TriesStock bool
}

// Handover gives the one New server that was bought for one old server to another.
type Handover struct {
	New      instance.Key
	From, To Subject
}

// Relabel writes a label that a policy needs after a restart. An empty value removes it.
type Relabel struct {
	Server instance.Key
	instance.Label
}
