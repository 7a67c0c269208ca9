// Package leader decides whether this replica may write. Only the replica that
// the autoscaler is calling does. During a pause another one may have filled the
// pools, or a file may have changed, so both are read again first.
package leader

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
)

// startUpGrace lets what start-up has read serve a first call that follows at once.
const startUpGrace = time.Second

// Phase is how a replica stands to the autoscaler.
type Phase string

// The phases.
const (
	// Standby has never been called, or not for so long that it stops reading too.
	Standby Phase = "Standby"
	// Paused has missed a scan, so another replica may lead.
	Paused Phase = "Paused"
	// CatchingUp is being called again, and is reading the servers and the files.
	CatchingUp Phase = "CatchingUp"
	// AwaitingNodes may write. It leaves alone a server that is off, which may have run meanwhile.
	AwaitingNodes Phase = "AwaitingNodes"
	// Leading may do everything.
	Leading Phase = "Leading"
)

func (p Phase) String() string { return string(p) }

// MayWrite reports whether servers may be bought, changed or cleaned up.
func (p Phase) MayWrite() bool { return p == AwaitingNodes || p == Leading }

// Term numbers the unbroken spells of calls from the autoscaler.
type Term int

// Gate is what a replica knows of the autoscaler's calls. Only Next changes it.
type Gate struct {
	Term     Term
	LastCall time.Time

	// startedUp is when start-up read the servers.
	startedUp time.Time
	// firstScan is the first of this term that was not abandoned.
	firstScan         time.Time
	pace              pace
	listed, filesRead Term
	// awoke is the last term that began on a standby.
	awoke Term
}

// Event is something that the gate goes by.
type Event interface{ event() }

// The events.
type (
	// Called is any call from the autoscaler. Idle says that no work was held up by the silence before it.
	Called struct{ Idle bool }
	// Scanned is the start of one of its loops. One that is abandoned shows no Node.
	Scanned struct{ Abandoned bool }
	// Listed is a complete list of the servers, begun in a term.
	Listed struct{ Term Term }
	// FilesRead is a reading of the files, begun in a term, whose result is in effect.
	FilesRead struct{ Term Term }
)

func (Called) event()    {}
func (Scanned) event()   {}
func (Listed) event()    {}
func (FilesRead) event() {}

// Next returns what an event makes of a gate.
func Next(g Gate, e Event, t contract.Timings, now time.Time) Gate {
	switch e := e.(type) {
	case Called:
		if g.endsPause(e, t, now) {
			g.Term++
			g.firstScan = time.Time{}
			if g.Phase(t, now) == Standby {
				g.awoke = g.Term
			}
		}
		g.LastCall = now
	case Scanned:
		g.pace = g.pace.scanned(t, now)
		if !e.Abandoned && g.firstScan.IsZero() {
			g.firstScan = now
		}
	case Listed:
		g.listed = max(g.listed, e.Term)
		if g.LastCall.IsZero() {
			g.startedUp = now
		}
	case FilesRead:
		g.filesRead = max(g.filesRead, e.Term)
	}
	return g
}

func (g Gate) endsPause(call Called, t contract.Timings, now time.Time) bool {
	silence := now.Sub(g.LastCall)
	switch {
	case g.LastCall.IsZero():
		return now.Sub(g.startedUp) > startUpGrace
	case call.Idle && silence < 2*t.Lease:
		return false // The lead needs two leases to go and come back, so a slow loop costs no list.
	}
	return silence > g.lease(t)
}

// Phase returns where the replica stands at a time.
func (g Gate) Phase(t contract.Timings, now time.Time) Phase {
	silence := now.Sub(g.LastCall)
	switch {
	case silence > t.MaxInactivity:
		return Standby
	case silence > g.lease(t):
		return Paused
	case !g.HasListed() || g.filesRead != g.Term:
		return CatchingUp
	case g.Term > 0 && !g.NodesShown(t, now): // Start-up's list is too fresh to have missed a boot.
		return AwaitingNodes
	}
	return Leading
}

// StoodBySince reports whether the replica has been a standby at any time since a term.
func (g Gate) StoodBySince(term Term, t contract.Timings, now time.Time) bool {
	return term < g.awoke || g.Phase(t, now) == Standby
}

// HasListed reports whether the servers have been listed since the last pause.
func (g Gate) HasListed() bool { return g.listed == g.Term }

// NodesShown reports whether the autoscaler has had time to show its Nodes since the last pause.
func (g Gate) NodesShown(t contract.Timings, now time.Time) bool {
	return !g.firstScan.IsZero() && now.Sub(g.firstScan) >= t.ShowTime
}

// Standing is what others may know of the gate.
type Standing struct {
	Phase    Phase
	Term     Term
	LastCall time.Time
	// Silent is set if the last call is longer ago than one slow loop explains.
	Silent bool
}

// Standing sums the gate up at a time.
func (g Gate) Standing(t contract.Timings, now time.Time) Standing {
	return Standing{g.Phase(t, now), g.Term, g.LastCall, now.Sub(g.LastCall) > max(g.lease(t), t.SlowestLoop)}
}

// lease is how long after a call the replica still takes itself for the leader.
func (g Gate) lease(t contract.Timings) time.Duration { return max(t.Lease, g.pace.interval*3/2) }
