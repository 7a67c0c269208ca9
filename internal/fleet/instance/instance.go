// Package instance is the life of one order, from the queue to the end of its
// server. Values go in and values come out; the fleet keeps them.
package instance

import (
	"strconv"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
)

// Phase is where an instance stands. Only Next assigns one.
type Phase uint8

// The phases.
const (
	// Absent is an instance that is not in the fleet, yet or any more.
	Absent Phase = iota
	// Queued is an order that waits for its turn.
	Queued
	// Sending is an order whose create is under way.
	Sending
	// Unconfirmed is an order whose create may or may not have made a server.
	Unconfirmed
	// Booting is a server on its way to running.
	Booting
	// Running is a server that has run, or may have, whatever its power state is now.
	Running
	// Failed holds an order's place until the autoscaler has seen and deleted it. It never has a server.
	Failed
	// Discarding is a server that never ran, and that the provider is to delete.
	Discarding
	// Deleting is a server that is gone, or going. The next list forgets it.
	Deleting
)

// Phases lists them all.
var Phases = []Phase{Absent, Queued, Sending, Unconfirmed, Booting, Running, Failed, Discarding, Deleting}

func (p Phase) String() string {
	return [...]string{
		Absent: "Absent", Queued: "Queued", Sending: "Sending", Unconfirmed: "Unconfirmed", Booting: "Booting",
		Running: "Running", Failed: "Failed", Discarding: "Discarding", Deleting: "Deleting",
	}[p]
}

// IsOrder reports whether the instance has no server yet, and may still get one.
func (p Phase) IsOrder() bool { return p == Queued || p == Sending || p == Unconfirmed }

// IsPending reports whether the instance is on its way to running.
func (p Phase) IsPending() bool { return p.IsOrder() || p == Booting }

// IsActive reports whether the instance runs, or is on its way to that.
func (p Phase) IsActive() bool { return p.IsPending() || p == Running }

// IsBilled reports whether the instance has a server that costs money, or may have one.
func (p Phase) IsBilled() bool { return p != Queued && p.IsActive() || p == Discarding }

// State is a phase as people are shown it, and a metric label.
type State string

// The states.
const (
	StateQueued   State = "queued"
	StateCreating State = "creating"
	StateRunning  State = "running"
	StateFailed   State = "failed"
	StateDeleting State = "deleting"
)

// States lists them all.
var States = []State{StateRunning, StateCreating, StateQueued, StateFailed, StateDeleting}

// State returns how the phase is shown.
func (p Phase) State() State {
	return [...]State{
		Queued: StateQueued, Sending: StateCreating, Unconfirmed: StateCreating, Booting: StateCreating,
		Running: StateRunning, Failed: StateFailed, Discarding: StateDeleting, Deleting: StateDeleting,
	}[p]
}

// Key identifies an instance for as long as the provider runs.
type Key uint64

// Instance is one row of the fleet: an order, the server that it became, or its failure.
type Instance struct {
	Key Key
	// Name is chosen before the first create and kept, so that a create happens once.
	Name        string
	Pool, Group string
	// Timeout is how long Hetzner gets for each step.
	Timeout time.Duration

	// Order is zero for a server that a list found.
	Order  Order
	Server Server
	// StatusSince is when the server was first seen in its present status.
	StatusSince time.Time

	// Actions are under way on the server, in the order in which they run, and get until Deadline.
	Actions  []Action
	Deadline time.Time
	// Steps counts the attaches and power-ons that the API has accepted.
	Steps int
	Retry Retry
	// Failure is what went wrong, if anything has.
	Failure *Failure

	// Joined is when a real Node was first seen to refer to the server. From then on it may hold pods.
	Joined time.Time
	Node   Node
	// PendingLabels are yet to be written to the server. An empty value removes the label.
	PendingLabels map[string]string
	// Before ForceDeleteUntil, the server is deleted even if it boots.
	ForceDeleteUntil time.Time
	// Deleted is when the API accepted its deletion.
	Deleted time.Time
	// FailedDeletions were accepted, and left the server there.
	FailedDeletions FailedDeletions

	// The small fields share one word, as there may be thousands of instances.

	Phase Phase
	Role  Role
	// Stale is set while the server must be read before anything is decided about it.
	Stale bool
	// NeedsNetwork is set until a server that was made for a network is seen in it.
	// A reload gives none to a server that runs.
	NeedsNetwork bool
	// Released is set once the autoscaler has asked to delete it. It is no failure if it goes then.
	Released bool
	// Discarded is set once the server has been given up.
	Discarded bool
	// Drained is set while a deleted server's Node is known to be as the autoscaler's drain left it.
	Drained bool
}

// FailedDeletions counts them. Last is when the last one was noticed.
type FailedDeletions struct {
	Count int
	Last  time.Time
}

// Order is what an instance remembers of the scale-up that made it.
type Order struct {
	Placed time.Time
	// Size is how many servers were ordered together.
	Size int
	// Replaces is the old server's id, if the provider placed the order. The autoscaler learns nothing of its failure.
	Replaces int64
	// TriesStock is set if the choice is thought to be sold out, so that the try should cost one request.
	TriesStock bool
	// Probe is set if the rest of the queue waits for this server to run.
	Probe bool
	// MayExist is set after an unclear create. Even a clear refusal may then follow one that landed late.
	MayExist bool
	// PlacementGroup is the one that the create asks for, and FullGroups have refused it.
	PlacementGroup int64
	FullGroups     []int64
	// PrimaryIP is the address that the create asks for. It is kept from one attempt to the next.
	PrimaryIP int64
	// FailedImage names the pool's newest image, if the create asks for an earlier one.
	FailedImage string

	// Failures is how often the choice had failed when the order was placed. A delivery ends
	// the choice's backoff only if it has not failed since. It is -1, which ends none, for a
	// replacement, and for an order placed while the autoscaler had yet to see a failure.
	Failures int
	Term     leader.Term
	// Offer is what the autoscaler took the group's servers for when it counted how many it needs.
	Offer config.Offer
}

// Action is something that Hetzner is doing to a server.
type Action struct {
	ID int64
	// At most one of these is set. A creation has neither.
	Attaches, Starts bool
}

// Retry is how an instance's present step has fared.
type Retry struct {
	Attempts int
	// Since is the first failure, and At the earliest time for the next attempt.
	Since, At time.Time
}

// HasJoined reports whether a real Node has referred to the server.
func (in Instance) HasJoined() bool { return !in.Joined.IsZero() }

// Works reports whether the server is a Node that takes pods, as far as is known.
func (in Instance) Works() bool {
	return in.Phase == Running && in.HasJoined() && in.Node.Readiness != NotReady && in.Server.Booted()
}

// NeverWorked reports whether a server that runs was no Ready Node when its time to join ran out, nor has been since.
func (in Instance) NeverWorked(joinTime time.Duration, now time.Time) bool {
	joinBy := in.Server.Created.Add(joinTime)
	// The autoscaler's clock starts at its order. Were it to run out first, it would back off for up to half an hour.
	if queued := in.Server.Created.Sub(in.Order.Placed); in.Order.Replaces == 0 && queued < time.Minute {
		joinBy = joinBy.Add(-queued)
	}
	if in.Phase != Running || !in.Server.Booted() || now.Before(joinBy) {
		return false
	}
	return !in.HasJoined() || in.Node.Readiness == NotReady && in.Node.Since.Before(joinBy)
}

// AwaitsDeletion reports whether a deletion has failed, and is to be sent again.
func (in Instance) AwaitsDeletion() bool {
	return in.Phase == Deleting && in.Drained &&
		in.FailedDeletions.Count > 0 && in.Deleted.IsZero() && !in.Server.Gone()
}

// IsDouble reports whether a replacement has put the instance beside a member.
// It then takes no share of the pool's min.
func (in Instance) IsDouble() bool {
	if !in.Phase.IsActive() {
		return false
	}
	return in.Role.IsAwaited() || in.Role == Retiring || in.Role == Lingering ||
		in.Order.Replaces != 0 && !in.Server.Exists()
}

// IsUpcoming reports whether the autoscaler is waiting for a server that it has ordered.
func (in Instance) IsUpcoming(pool *config.Pool, t contract.Timings, now time.Time) bool {
	switch {
	case in.Role != Member:
		return false
	case in.Phase == Booting:
		return in.Failure == nil
	}
	joining := !in.HasJoined() || now.Sub(in.Joined) < t.ReadyTime
	return in.Phase == Running && joining && now.Sub(in.Order.Placed) < t.JoinTime(pool)
}

// MayYetJoin reports whether it is worth waiting for the server to become a Node. The autoscaler
// leaves an unregistered server that the pool's min needs, so the wait must end by itself.
func (in Instance) MayYetJoin(pool *config.Pool, t contract.Timings, now time.Time) bool {
	waiting := in.Phase == Running && !in.HasJoined() && now.Sub(in.Server.Created) < 2*t.JoinTime(pool)
	return waiting || in.Phase.State() == StateCreating
}

// FailedToBoot reports whether a server that has just left a phase is going for a failure, and not at
// the autoscaler's wish.
func (in Instance) FailedToBoot(from Phase) bool {
	return from == Booting && in.Phase.State() == StateDeleting && in.Failure != nil && !in.Released
}

// AwaitsList reports whether the instance is unfinished, and has no action whose end would bring news.
func (in Instance) AwaitsList() bool {
	return in.Phase == Unconfirmed || in.Phase == Booting && len(in.Actions) == 0 && in.Server.InMotion()
}

// ProviderID is the id by which the autoscaler knows the instance.
func (in Instance) ProviderID() string {
	switch {
	case in.Phase == Failed:
		return providerid.ForFailure(in.Name)
	case in.Role == WrittenOff && in.HasJoined():
		// It then counts as unregistered, which is all that the autoscaler removes while many Nodes are NotReady.
		return providerid.ForFailure(in.Name)
	case in.Node.MatchedByName: // The autoscaler matches ids as plain strings.
		return in.Node.ProviderID
	}
	return providerid.ForServer(in.Server.ID)
}

// LacksNetwork reports whether a running server's attach failed, and is still worth a try.
func (in Instance) LacksNetwork(now time.Time) bool {
	return in.NeedsNetwork && !in.Server.Attached && in.Server.Booted() && now.Before(in.StatusSince.Add(in.Timeout))
}

// LacksLabels reports whether the provider has something to add to the server's labels.
func (in Instance) LacksLabels() bool { return len(in.PendingLabels) > 0 }

// Replaces returns the id of the server that the instance was bought to replace, or 0.
func (in Instance) Replaces() int64 {
	if !in.Server.Exists() {
		return in.Order.Replaces
	}
	old, _ := strconv.ParseInt(in.Label(config.ReplacesLabel), 10, 64)
	return old
}

// Label returns what a server label is, or is about to be.
func (in Instance) Label(key string) string {
	if value, pending := in.PendingLabels[key]; pending {
		return value
	}
	return in.Server.Labels[key]
}

// Settled reports whether there is no work to do for the instance.
func (in Instance) Settled(now time.Time) bool {
	switch in.Phase {
	case Absent, Failed:
		return true
	case Deleting:
		return !in.AwaitsDeletion()
	case Queued:
		return in.Retry.At.IsZero()
	case Running:
		return !in.Stale && len(in.Actions) == 0 && !in.LacksLabels() && !in.LacksNetwork(now)
	default:
		return false
	}
}
