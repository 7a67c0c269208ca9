package repair

import (
	"fmt"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
)

const (
	// SlowFrom is the first repair in a row that has to wait.
	SlowFrom = 3
	// streakGap ends a streak: a node that dies later than this after a repair starts a new one.
	streakGap = 3 * time.Hour
	// The wait doubles from firstPause to longestPause.
	firstPause, longestPause = 30 * time.Minute, 4 * time.Hour
	// deathsKept bounds the list that the status shows.
	deathsKept = 5
)

// Streak adds the rules to a pool's record of repairs in a row.
type Streak replacement.Streak

// DeathOf describes a dead member.
func DeathOf(m policy.Member) replacement.Death {
	if m.Seen == nil {
		return replacement.Death{Server: m.Name}
	}
	return replacement.Death{Server: m.Name, Workloads: m.Seen.Workloads()}
}

// place returns which in the streak the repair of a dead node is. It is 0 for one that died before the last repair.
func (s Streak) place(dead policy.Member) int {
	switch gap := dead.HealthSince.Sub(s.At); {
	case s.Count == 0 || gap > streakGap:
		return 1
	case gap > 0:
		return s.Count + 1
	}
	return 0
}

// Repaired takes in a dead node that is on offer. It may be told of the same one again.
func (s Streak) Repaired(dead policy.Member, now time.Time) Streak {
	if slices.ContainsFunc(s.Deaths, func(d replacement.Death) bool { return d.Server == dead.Name }) {
		return s
	}
	place := s.place(dead)
	if place == 1 {
		s.Deaths = nil
	}
	if place > 0 {
		s.Count, s.At = place, now
	}
	kept := s.Deaths[max(len(s.Deaths)+1-deathsKept, 0):]
	s.Deaths = append(slices.Clip(kept), DeathOf(dead))
	return s
}

// Pause says until when the repair of a dead node waits, if it does.
func (s Streak) Pause(dead policy.Member, now time.Time) replacement.Cause {
	place := s.place(dead)
	if place < SlowFrom {
		return replacement.Cause{}
	}
	due := dead.HealthSince.Add(min(firstPause<<min(place-SlowFrom, 8), longestPause))
	if !now.Before(due) {
		return replacement.Cause{}
	}
	return replacement.Causef(replacement.Backoff, "this would be repair number %d in a row, so it waits until %s",
		place, policy.FormatTime(due))
}

// Length returns how many repairs in a row a pool has had or is about to have. It is 0 once the streak has ended.
func (s Streak) Length(members []policy.Member, now time.Time) (length int) {
	if now.Sub(s.At) <= streakGap {
		length = s.Count
	}
	for _, m := range members {
		if m.Health.IsBroken() && m.Replacement.Reason == config.ReplaceUnhealthy {
			length = max(length, s.place(m))
		}
	}
	return length
}

// Label returns the server label that keeps the streak through a restart.
func (s Streak) Label() instance.Label {
	return instance.Label{Key: config.RepairsLabel, Value: fmt.Sprintf("%d-%d", s.Count, s.At.Unix())}
}

// Recall takes in a server's label, if it is newer. recorded says that the label holds the streak as it is now.
func (s Streak) Recall(m policy.Member) (_ Streak, recorded bool) {
	label := m.Label(config.RepairsLabel)
	if label == "" {
		return s, false
	}
	if tries, _ := replacement.ParseTries(label); tries.At.After(s.At) {
		s.Count, s.At = tries.Count, tries.At
	}
	return s, label == s.Label().Value
}
