package contract

import (
	"maps"
	"time"
)

// Moves remembers which servers have changed groups, by their ids.
//
// The autoscaler counts a deletion under the group that the Node had when it
// began, and ends it under the group that it has then. If they differ, it counts
// that drain for ever, and begins no other. A deletion that fails ends under
// the first group, so one that may have begun before a move must be refused.
type Moves map[int64]move

type move struct {
	at time.Time
	// presumed is set if the server was only found, and an earlier provider may have had it in another group.
	presumed bool
}

// Moved records that a server has changed groups.
func (m Moves) Moved(server int64, now time.Time) { m[server] = move{at: now} }

// Found records a server that an earlier provider may have shown to the same autoscaler in another group.
func (m Moves) Found(server int64, now time.Time) { m[server] = move{at: now, presumed: true} }

// AutoscalerStarted forgets the presumed moves: a new autoscaler has known no earlier provider.
func (m Moves) AutoscalerStarted() {
	maps.DeleteFunc(m, func(_ int64, moved move) bool { return moved.presumed })
}

// Keep forgets all other servers.
func (m Moves) Keep(exists func(server int64) bool) {
	maps.DeleteFunc(m, func(server int64, _ move) bool { return !exists(server) })
}

// Refuse reports whether a deletion must be refused. drainStart is zero if it is not known.
// The next deletion begins after this one has ended, so each move costs at most one refusal.
func (m Moves) Refuse(server int64, drainStart time.Time) bool {
	moved, found := m[server]
	delete(m, server)
	return found && !drainStart.After(moved.at)
}
