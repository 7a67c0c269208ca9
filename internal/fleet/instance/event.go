package instance

import "time"

// Event is something that has happened to an instance.
type Event interface{ event() }

// What workers report.
type (
	// Booked is the Primary IP that an order is to ask for. Zero gives it up.
	Booked struct{ Address int64 }
	// Placed is the placement group that an order is to ask for.
	Placed struct{ PlacementGroup int64 }
	// Created gives an order its server.
	Created struct {
		Server       Server
		Actions      []Action
		NeedsNetwork bool
	}
	// Requeued is a create that made no server, and is to be tried again.
	Requeued struct {
		Retry Retry
		// FullGroup is the placement group that refused it, if one did.
		FullGroup int64
	}
	// Unanswered is a create that may have made a server. If it has not, the
	// order fails with Failure, or is tried again if that is nil.
	Unanswered struct {
		Retry   Retry
		Failure *Failure
		// NameTaken is set if the API said that the name is in use, rather than nothing clear.
		NameTaken bool
	}
	// NotCreated is proof that an unanswered create made no server.
	NotCreated struct{}
	// Refused is an order that will get no server.
	Refused struct{ Failure *Failure }
	// Started is an attach or a power-on that the API has accepted.
	// The action is nil if the server was attached already.
	Started struct{ Action *Action }
	// ActionsEnded is the outcome of the actions that began with First.
	ActionsEnded struct {
		First   int64
		Failure *Failure
		// Lost is set if they could not be followed, which says nothing about the server.
		Lost bool
	}
	// StepFailed is a request that is to be tried again. With a Failure, that is worth it only for a server that runs.
	StepFailed struct {
		Retry   Retry
		Failure *Failure
	}
	// Labelled is a server that has been given these labels.
	Labelled struct{ Labels map[string]string }
	// DiscardOrdered is a server that is to be deleted although it has not failed to boot.
	DiscardOrdered struct {
		// Before this time, the server is deleted even if it boots.
		Until   time.Time
		Failure *Failure
	}
	// Deleted is a deletion that the API has accepted.
	Deleted struct{}
	// DeleteUnanswered is a deletion that the API may have accepted.
	DeleteUnanswered struct{}
)

// What the fleet finds out or decides itself.
type (
	// Ordered is a new order.
	Ordered struct{}
	// Dispatched is an order whose turn has come.
	Dispatched struct{ Probe bool }
	// Discovered is a member that no order of ours accounts for.
	Discovered struct {
		Server       Server
		NeedsNetwork bool
	}
	// Observed is a newer reading of the server, which may be gone.
	Observed struct{ Server Server }
	// Joined is a server that has become a Node.
	Joined struct{}
	// Label is one to write to the server. An empty value removes it.
	Label struct{ Key, Value string }
	// Released is a server that the autoscaler has asked to delete.
	Released struct{}
	// DrainChecked says whether the Node of a deleted server is still tainted and empty.
	DrainChecked struct{ Drained bool }
	// Dropped is a cancelled order, a failure that has been dealt with, or a server that is no longer ours or listed.
	Dropped struct{}
)

func (Booked) event()           {}
func (Placed) event()           {}
func (Requeued) event()         {}
func (Unanswered) event()       {}
func (NotCreated) event()       {}
func (Refused) event()          {}
func (Started) event()          {}
func (ActionsEnded) event()     {}
func (StepFailed) event()       {}
func (Labelled) event()         {}
func (DiscardOrdered) event()   {}
func (Deleted) event()          {}
func (DeleteUnanswered) event() {}
func (Ordered) event()          {}
func (Dispatched) event()       {}
func (Created) event()          {}
func (Discovered) event()       {}
func (Observed) event()         {}
func (Joined) event()           {}
func (Released) event()         {}
func (DrainChecked) event()     {}
func (Dropped) event()          {}
func (Label) event()            {}
