// Package event is what the fleet reports. The log, the metrics and the Events on Nodes all read it.
package event

import (
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

// Event is something that has happened.
type Event interface {
	// Log writes its line.
	Log(klog.Logger)
}

// Note is a line for the log, which nothing else reads.
type Note struct {
	Message       string
	KeysAndValues []any
}

// NotDelivered are servers that were asked for and will not come. Refused is set if the order was not even taken.
type NotDelivered struct {
	Pool, Group string
	Count       int
	Failure     *instance.Failure
	Refused     bool
}

// What happens to a server.
type (
	// ServerChanged is a step of its life.
	ServerChanged struct {
		instance.Instance
		Change ServerChange
	}
	// ServerFailed is one that exists, and has not become what was ordered.
	ServerFailed struct {
		instance.Instance
		Why         *instance.Failure
		Consequence Consequence
	}
)

// ServerChange says what has become of a server.
type ServerChange string

// The changes.
const (
	Created       ServerChange = "Created a server"
	Delivered     ServerChange = "Server is running"
	Adopted       ServerChange = "Adopted a server, as a Node of this cluster is on it"
	Deleted       ServerChange = "Deleted a server"
	Gone          ServerChange = "A server is gone"
	StillThere    ServerChange = "A deleted server is still there"
	DeletingAgain ServerChange = "A deleted server is still there, and its Node is still drained; deleting it again"
	RanAfterAll   ServerChange = "A server that was given up has run after all; keeping it"
	Relabelled    ServerChange = "A server's labels no longer make it a member; leaving it alone"
)

// Consequence says what follows from a server's failure.
type Consequence string

// The consequences.
const (
	Kept             Consequence = "Keeping a server that may have joined the cluster"
	Removed          Consequence = "The autoscaler is removing a server that never joined"
	ReplacingStopped Consequence = "A replacement never joined the cluster, so no more servers are replaced " +
		"with its image and user data until one of them changes, or another such server works"
)

// NeverJoined returns the event of a server that ran, and did not become a Node.
func NeverJoined(in instance.Instance, consequence Consequence) ServerFailed {
	return ServerFailed{in, instance.NeverJoinedFailure(in.Name), consequence}
}

// ReplacementChanged is a new phase, or a new thing to wait for. Outcome is set if a try has ended.
type ReplacementChanged struct {
	Old     instance.Instance
	New     []instance.Instance
	From    replacement.Phase
	To      replacement.Replacement
	Outcome replacement.Outcome
}
