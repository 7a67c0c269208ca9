// Package vitals is what a running provider knows of itself, for its status and its metrics.
package vitals

import "time"

// Provider is the state of the running provider itself.
type Provider struct {
	Version string `json:"version"`
	// Standby is set while no autoscaler calls it. It then reads nothing, so what it knows grows old.
	Standby  bool      `json:"standby"`
	LastCall time.Time `json:"lastCall,omitzero"`
	// Listed is the last good list of servers. ListError is set if one has failed since.
	Listed    time.Time `json:"listed"`
	ListStale bool      `json:"listStale"`
	ListError string    `json:"listError,omitempty"`
	// IdentityError is set while the UID of kube-system is needed, and has not been read.
	IdentityError string `json:"identityError,omitempty"`
	// PodCostError is set while the deletion cost of a pod cannot be changed.
	PodCostError string `json:"podCostError,omitempty"`
	// RejectedFiles have changed, and are not in effect: token or config.
	RejectedFiles      []string `json:"rejectedFiles,omitempty"`
	UnknownPoolServers int      `json:"unknownPoolServers"`
}
