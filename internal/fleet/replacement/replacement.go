// Package replacement is the record of one replacement: an old server, and the new ones that are bought for its pods.
// It decides nothing. The policies replace and repair do.
//
// The autoscaler never buys a node for a drain, and removes none at a group's min. So the new servers come first, and
// the old one then moves to a group whose min is 0.
package replacement

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Phase is where a replacement stands. Only Next assigns one.
type Phase string

// The phases.
const (
	// Absent is a server that is to stay.
	Absent Phase = ""
	// Waiting has a reason, and something stands in its way.
	Waiting Phase = "Waiting"
	// Joining has ordered its new servers, and not all of them are Ready Nodes yet.
	Joining Phase = "Joining"
	// Settling has Ready Nodes. The old one is held, so that no drain begins just as it changes groups.
	Settling Phase = "Settling"
	// Retiring has offered the old node to the autoscaler.
	Retiring Phase = "Retiring"
	// GivenUp keeps the old server, and offers the new ones instead. They count against maxSurge until they are gone.
	GivenUp Phase = "GivenUp"
	// Vacating has offered a dead node before any new one is bought.
	Vacating Phase = "Vacating"
	// Lingering is a dead node that the autoscaler has not removed. It stays on offer, and holds nothing up.
	Lingering Phase = "Lingering"
)

// Phases lists them all.
var Phases = []Phase{Absent, Waiting, Joining, Settling, Retiring, GivenUp, Vacating, Lingering}

func (p Phase) String() string {
	if p == Absent {
		return "Absent"
	}
	return string(p)
}

// IsIdle reports whether nothing has been bought or offered.
func (p Phase) IsIdle() bool { return p == Absent || p == Waiting }

// UnderWay reports whether the old server is on its way out.
func (p Phase) UnderWay() bool { return !p.IsIdle() && p != GivenUp }

// HasServers reports whether new servers have been ordered, and still belong to the replacement.
func (p Phase) HasServers() bool { return !p.IsIdle() && p != Vacating && p != Lingering }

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

// Reason is why a server is to go: a value of replace.when, or one of the two below.
type Reason = config.ReplaceReason

// The reasons that are no values of replace.when.
const (
	ForMaxAge     Reason = "maxAge"
	ForAnnotation Reason = "annotation"
)

// Replacement is the record of one old server.
type Replacement struct {
	Phase Phase
	// Since is when it entered the phase, and Began when the try got its servers.
	Since, Began time.Time
	// Reason is empty until the first loop after a restart.
	Reason Reason
	// New are the instances that were ordered for it.
	New []instance.Key
	// Rest is how many more are to be ordered once the first has proved a new image or user data.
	Rest int
	// Cause is what it waits for, or why it was given up.
	Cause Cause
}

// RoleOfOld returns the old server's role.
func (r Replacement) RoleOfOld() instance.Role {
	switch r.Phase {
	case Settling:
		return instance.Predecessor
	case Retiring:
		return instance.Retiring
	case Vacating:
		return instance.Vacating
	case Lingering:
		return instance.Lingering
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
