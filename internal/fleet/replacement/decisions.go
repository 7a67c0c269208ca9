package replacement

import "github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"

// Decisions are what the policies have decided in one of the autoscaler's loops. The fleet carries them out.
type Decisions struct {
	Steps     []Step
	Starts    []Start
	Handovers []Handover
	// Lifted are the servers whose mark of a failed build no longer holds.
	Lifted []instance.Key
}

// Step is how the replacement of an old server stands.
type Step struct {
	Old instance.Key
	Scanned
}

// Start orders Count servers from a group, for an old server. The Rest are to follow a proof.
type Start struct {
	Old            instance.Key
	Group          string
	Count, Rest    int
	Reason, Detail string
	// TriesStock is set if the group is thought to be sold out.
	TriesStock bool
}

// Handover gives the New server that was bought for one old server to another.
type Handover struct{ New, From, To instance.Key }
