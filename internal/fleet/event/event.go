// Package event is what the fleet reports. The log, the metrics and the Events on Nodes all read it.
package event

import (
	"time"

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
	// Delivered is a server that runs. Took is zero if a list found it.
	Delivered struct {
		instance.Instance
		Took time.Duration
	}
	// Kept is a server that has failed, and stays because it may hold pods.
	Kept struct{ instance.Instance }
	// NeverJoined is a server that the autoscaler is removing because it did not become a Node.
	NeverJoined struct{ instance.Instance }
)

// ServerChange says what has become of a server.
type ServerChange string

// The changes.
const (
	Created       ServerChange = "Created a server"
	Adopted       ServerChange = "Adopted a server, as a Node of this cluster is on it"
	Deleted       ServerChange = "Deleted a server"
	Gone          ServerChange = "A server is gone"
	StillThere    ServerChange = "A deleted server is still there"
	DeletingAgain ServerChange = "A deleted server is still there, and its Node is still drained; deleting it again"
	RanAfterAll   ServerChange = "A server that was given up has run after all; keeping it"
	Relabelled    ServerChange = "A server's labels no longer make it a member; leaving it alone"
)

// What happens to a replacement.
type (
	// ReplacementChanged is a new phase, or a new thing to wait for. Outcome is set if a try has ended.
	ReplacementChanged struct {
		Old     instance.Instance
		New     []instance.Instance
		From    replacement.Phase
		To      replacement.Replacement
		Outcome replacement.Outcome
	}
	// ReplacingStopped names the new server that never worked.
	ReplacingStopped struct{ instance.Instance }
)
