package availability

import (
	"time"

	"github.com/samber/lo"
)

// roundsBeforeCaution is how many orders in a row may fail to join before a pool buys one server at a time.
const roundsBeforeCaution = 2

// Unjoined is a pool's run of servers that the autoscaler removed because they never became Nodes.
type Unjoined struct {
	Servers int
	// Since is the first removal.
	Since time.Time

	rounds int
	// lastRound is the first removal of the last round.
	lastRound time.Time
	// joinedOrder is when the newest order was placed of which a server has joined.
	joinedOrder time.Time
}

// Cautious reports whether the pool creates one server at a time.
func (u Unjoined) Cautious() bool { return u.rounds >= roundsBeforeCaution }

// Removed takes in a server that never joined. ordered is zero for one that a list found.
func (u Unjoined) Removed(ordered, created, now time.Time) Unjoined {
	if !ordered.IsZero() && !ordered.After(u.joinedOrder) {
		return u // One that was ordered with it, or later, has joined.
	}
	u.Servers++
	if u.Servers == 1 {
		u.Since = now
	}
	if created.After(u.lastRound) {
		u.rounds++
		u.lastRound = now
	}
	return u
}

// Joined takes in a server that has become a Node. It ends the run, unless it is older than that.
func (u Unjoined) Joined(ordered, created time.Time) Unjoined {
	u.joinedOrder = lo.Latest(u.joinedOrder, ordered)
	if created.After(u.Since) {
		return u.Ended()
	}
	return u
}

// Ended forgets the run, as when the pool's config has changed.
func (u Unjoined) Ended() Unjoined { return Unjoined{joinedOrder: u.joinedOrder} }
