// Package replacement is the life of one replacement: an old server, and the new
// ones that are bought for its pods. Values go in and values come out.
//
// The autoscaler never buys a node for a drain, and removes none at a group's min. So
// the new servers come first, and the old one then moves to a group whose min is 0.
package replacement

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Phase is where a replacement stands. Only Next assigns one.
type Phase int

// The phases.
const (
	// Absent is a server that is to stay.
	Absent Phase = iota
	// Waiting has a reason, and something stands in its way.
	Waiting
	// Joining has ordered its new servers, and not all of them are Ready Nodes yet.
	Joining
	// Settling has Ready Nodes. The old one is held, so that no drain begins just as it changes groups.
	Settling
	// Retiring has offered the old node to the autoscaler.
	Retiring
	// GivenUp keeps the old server, and has offered the new ones instead. They count against maxSurge until they are gone.
	GivenUp
)

func (p Phase) String() string {
	return [...]string{"Absent", "Waiting", "Joining", "Settling", "Retiring", "GivenUp"}[p]
}

// UnderWay reports whether new servers are on their way to take the old one's place.
func (p Phase) UnderWay() bool { return p >= Joining && p <= Retiring }

// HasServers reports whether new servers have been ordered, and are not gone.
func (p Phase) HasServers() bool { return p >= Joining }

// Outcome is how a try has ended.
type Outcome string

// The outcomes.
const (
	Replaced    Outcome = "replaced"
	Unavailable Outcome = "unavailable"
	NotBooted   Outcome = "failed"
	NeverJoined Outcome = "never_joined"
	NotDrained  Outcome = "not_drained"
	// Cancelled is a try whose reason has gone.
	Cancelled Outcome = "cancelled"
	// Filled is a try whose new Nodes were needed for other pods. They are members now.
	Filled Outcome = "filled"
)

// Outcomes lists them all. Each is a metric label.
var Outcomes = []Outcome{Replaced, Unavailable, NotBooted, NeverJoined, NotDrained, Cancelled, Filled}

// Replacement is the record of one old server.
type Replacement struct {
	Phase Phase
	// Since is when it entered the phase.
	Since time.Time
	// Reason is why the old server is to go. It is empty until the first loop after a restart.
	Reason string
	// New are the instances that were ordered for it.
	New []instance.Key
	// Rest is how many more are to be ordered once the first has proved a new image or user data.
	Rest int
	// Detail says what it waits for, or why it was given up.
	Detail string
}

// AwaitsRest reports whether the proof is over, and the old Node's pods still need the rest of its new servers.
func (r Replacement) AwaitsRest(s Scanned) bool {
	return r.Phase == Settling && r.Rest > 0 && s.Filled && s.Reason != "" && s.Protection == "" && !s.OldIsDraining
}

// RoleOfOld returns the old server's role.
func (r Replacement) RoleOfOld() instance.Role {
	switch r.Phase {
	case Settling:
		return instance.Predecessor
	case Retiring:
		return instance.Retiring
	default:
		return instance.Member
	}
}

// RoleOfNew returns the role of a server that was ordered for the old one.
func (r Replacement) RoleOfNew(key instance.Key) instance.Role {
	switch nth := slices.Index(r.New, key); {
	case nth < 0:
		return instance.Member
	case r.Phase == GivenUp:
		return instance.Retiring
	case r.Phase == Retiring:
		return instance.Successor
	case nth == 0:
		return instance.Surge
	}
	return instance.Additional
}
