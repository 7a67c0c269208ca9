// Package status is the result of the status command, and what a provider serves at /status.
package status

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/hold"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/vitals"
)

// Status is the pools as a running provider sees them, or else as the API shows
// them. The API knows nothing of orders, failures, Nodes or replacements.
type Status struct {
	Time time.Time `json:"time"`
	// Provider is missing if the status was read from the API.
	Provider  *vitals.Provider `json:"provider,omitempty"`
	Attention []Finding        `json:"attention"`
	Pools     []PoolStatus     `json:"pools"`
	// Cluster is the identity that its servers carry. It is missing if there is none.
	Cluster config.Identity `json:"cluster,omitempty"`
	// UnknownPools are servers of pools that were not given.
	UnknownPools []Server `json:"unknownPools"`
	// Unclaimed are strangers: servers with the label of a configured pool that are not known to be this cluster's.
	Unclaimed []Server `json:"unclaimed"`
	// Currency is empty, and the costs are zero, if prices cannot be read.
	Currency string `json:"currency,omitempty"`
	Cost
	// Budget is missing if the endpoint does not report one.
	Budget   *Budget         `json:"requestBudget,omitempty"`
	Problems config.Problems `json:"problems"`
}

// Fails reports whether a server has drifted or is unhealthy, a pool is stuck, or the provider
// knows too little to tell.
func (st *Status) Fails() bool {
	return slices.ContainsFunc(st.Attention, func(f Finding) bool { return f.Fails })
}

// Cost is net, and for a month.
type Cost struct {
	MonthlyCost float64 `json:"monthlyCost"`
	// FallbackCost is the part of it that the first choices would have saved.
	FallbackCost   float64 `json:"fallbackExtraMonthlyCost"`
	MaxMonthlyCost float64 `json:"maxMonthlyCost,omitempty"`
}

// PoolStatus is one pool and its members.
type PoolStatus struct {
	Name string `json:"name"`
	Min  int    `json:"min"`
	Max  int    `json:"max"`
	Cost
	Use
	// Choices holds the first choice, the sizes, the fallbacks, then any other offer of which the pool has servers.
	Choices []ChoiceStatus `json:"choices"`
	Servers []Server       `json:"servers"`
	// UserDataLabel is the server label by which their user data is compared.
	UserDataLabel string `json:"userDataLabel"`
	// PrimaryIPs is missing unless the pool has that key.
	PrimaryIPs *AddressStatus `json:"primaryIPs,omitempty"`
	// RollOut is missing unless servers are to be replaced for a reason that concerns the whole pool.
	RollOut *RollOut `json:"rollOut,omitempty"`
}

// AddressStatus counts a pool's Primary IPs.
type AddressStatus struct {
	Selector string `json:"selector"`
	// Locations are those of the pool's choices.
	Locations []policy.AddressCount `json:"locations"`
}

// RollOut counts the members of a pool that need no replacement, or have had it.
type RollOut struct {
	Done  int `json:"done"`
	Total int `json:"total"`
	// Reasons are why the rest are to be replaced.
	Reasons []replacement.Reason `json:"reasons"`
}

// Role is what a type in a location is to its pool.
type Role string

// The roles.
const (
	FirstChoice  Role = "first"
	Size         Role = "size"
	Fallback     Role = "fallback"
	AutoFallback Role = "autoFallback"
	NoChoice     Role = "none"
)

// ChoiceStatus is a pool's servers of one type in one location.
type ChoiceStatus struct {
	ServerType string                 `json:"serverType"`
	Location   string                 `json:"location"`
	Role       Role                   `json:"role"`
	States     map[instance.State]int `json:"states"`
	// MonthlyCost is that of the servers that exist.
	MonthlyCost float64 `json:"monthlyCost"`
	// CannotGrow is missing if nothing is known to keep the choice from growing.
	CannotGrow *Obstacle `json:"cannotGrow,omitempty"`
	// Closed is set while the autoscaler is shown no room in it, as in a fallback that is not needed.
	Closed      bool     `json:"closed,omitempty"`
	LastFailure *Failure `json:"lastFailure,omitempty"`
}

// Obstacle is why a choice cannot grow. Since is missing if that is not known.
type Obstacle struct {
	Cause   instance.Cause `json:"cause"`
	Message string         `json:"message"`
	Since   time.Time      `json:"since,omitzero"`
}

// Failure is an order that brought no working server.
type Failure struct {
	Cause   instance.Cause `json:"cause"`
	Message string         `json:"message"`
	At      time.Time      `json:"at"`
}

// Server is one server of the project.
type Server struct {
	ID          int64           `json:"id"`
	Name        string          `json:"name"`
	Pool        string          `json:"pool"`
	Cluster     config.Identity `json:"cluster,omitempty"`
	Status      string          `json:"status"`
	ServerType  string          `json:"serverType"`
	Location    string          `json:"location"`
	Created     time.Time       `json:"created"`
	MonthlyCost float64         `json:"monthlyCost"`
	// Drift says how a running server differs from one that would be created today.
	Drift []string `json:"drift,omitempty"`
	// UserDataUnknown is set if the server has no label by which to compare its user data.
	UserDataUnknown bool `json:"userDataUnknown,omitempty"`
	// Problems says that it is off or has no Ready Node, or that its Node lacks a label or a taint.
	Problems []policy.Problem `json:"problems,omitempty"`
	// WaitsFor says why its replacement has not begun.
	WaitsFor string `json:"waitsFor,omitempty"`
	// Held says why its Node is kept from scale-down.
	Held hold.Reason `json:"held,omitempty"`
	// Claims are those whose volumes would be lost with its Node.
	Claims      []string     `json:"claims,omitempty"`
	Replacement *Replacement `json:"replacement,omitempty"`
}

// Replacement is the server that is to take another's place.
type Replacement struct {
	// Name is the first, if there are several.
	Name string `json:"name"`
	Step Step   `json:"step"`
	// Detail says what it waits for, or why it was given up.
	Detail string `json:"detail,omitempty"`
	// Deadline is when the step ends at the latest. It is missing if Detail says so, or if nothing is waited for.
	Deadline time.Time `json:"deadline,omitzero"`
}

// Step is how far a replacement has come.
type Step string

// The steps.
const (
	Joining  Step = "joining"
	Draining Step = "draining"
	GivenUp  Step = "givenUp"
)

// Budget is the project's hourly request budget.
type Budget struct {
	Remaining int `json:"remaining"`
	Limit     int `json:"limit"`
}
