package try

import (
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Outcome is what a trial has shown.
type Outcome string

// The outcomes.
const (
	// Passed is a Ready Node that keeps the template's promises.
	Passed Outcome = "passed"
	// OnlyRunning is a server that runs. Without a cluster to look at, no more can be shown.
	OnlyRunning Outcome = "running"
	// Differs is a Ready Node that breaks a promise of the template.
	Differs Outcome = "differs"
	// NotJoined is a server that was no Ready Node in time.
	NotJoined Outcome = "not-joined"
	// NotDelivered is an order that failed, or a server that has gone.
	NotDelivered Outcome = "not-delivered"
	// Aborted is a trial that the cluster refused a right to.
	Aborted     Outcome = "aborted"
	Interrupted Outcome = "interrupted"
)

// StepName names a step.
type StepName string

// The steps.
const (
	Created       StepName = "created"
	Attached      StepName = "attached"
	Running       StepName = "running"
	Registered    StepName = "Node registered"
	ProviderIDSet StepName = "provider id set"
	Ready         StepName = "Ready"
	Drained       StepName = "drained"
	Deleted       StepName = "deleted"
)

// Step is one that the server has reached.
type Step struct {
	Name StepName `json:"name"`
	// Seconds count from the order.
	Seconds int    `json:"seconds"`
	Detail  string `json:"detail,omitempty"`
}

// Result is all that a trial has found.
type Result struct {
	Outcome Outcome `json:"outcome"`
	Error   string  `json:"error,omitempty"`

	Pool       string `json:"pool"`
	ServerType string `json:"serverType"`
	Location   string `json:"location"`
	Image      string `json:"image"`
	// Currency is empty, and HourlyCost zero, if prices cannot be read.
	HourlyCost float64 `json:"hourlyCost"`
	Currency   string  `json:"currency,omitempty"`

	// Server is nil if none is known to have been created, and Node empty if it had none.
	Server *Server `json:"server,omitempty"`
	Node   string  `json:"node,omitempty"`
	Steps  []Step  `json:"steps"`
	// Comparison is nil unless the Node was Ready.
	Comparison   *Comparison `json:"comparison,omitempty"`
	LikelyCauses []string    `json:"likelyCauses,omitempty"`

	// Kept is set if the server stays as asked, and LeftBehind says why it could not be removed.
	Kept       bool   `json:"kept"`
	LeftBehind string `json:"leftBehind,omitempty"`

	// cleanup is the command that deletes the server.
	cleanup string
	hasKeys bool
}

// Server is how to find and reach the server.
type Server struct {
	ID             int64  `json:"id"`
	Name           string `json:"name"`
	Address        string `json:"address,omitempty"`
	PrivateAddress string `json:"privateAddress,omitempty"`
}

func describe(s instance.Server) *Server {
	server := &Server{ID: s.ID, Name: s.Name}
	if s.Address.IsValid() {
		server.Address = s.Address.String()
	}
	if len(s.Networks) > 0 {
		server.PrivateAddress = s.Networks[0].IP.String()
	}
	return server
}

func (r *Result) reached(name StepName) (after time.Duration, ok bool) {
	step, ok := lo.Find(r.Steps, func(s Step) bool { return s.Name == name })
	return time.Duration(step.Seconds) * time.Second, ok
}
