package replacement

import "fmt"

// Cause is what a replacement waits for, or why it was given up. The zero value is none.
// Logic goes by the Code. The Message is for people.
type Cause struct {
	Code    Code
	Message string
}

// Code is a kind of Cause.
type Code string

// The causes that last until a person, or the load, changes something.
const (
	// Protected is an old server that must not go at all.
	Protected Code = "Protected"
	// Undrainable is a pod or a budget that forbids the drain.
	Undrainable Code = "Undrainable"
	Paused      Code = "Paused"
	// Unneeded is a node that the autoscaler is likely to remove by itself.
	Unneeded Code = "Unneeded"
	// Outage is a dead node among too many.
	Outage Code = "Outage"
	// BadBuild is an image or user data of which a replacement never worked.
	BadBuild Code = "BadBuild"
	// Unsuitable is a choice that cannot be ordered, costs too much, or would not hold the pods.
	Unsuitable Code = "Unsuitable"
	// NoRoom is the pool's max or a cost ceiling.
	NoRoom Code = "NoRoom"
	// Exhausted is an address, a quota or a placement slot that is lacking, and of which the old server holds one.
	Exhausted Code = "Exhausted"
)

// The causes that pass with time.
const (
	// Turn is other work that comes first.
	Turn Code = "Turn"
	// NoSlot is other replacements that take all of maxSurge, or the one slot for repairs.
	NoSlot Code = "NoSlot"
	// Backoff is the pause after a failure.
	Backoff Code = "Backoff"
	NoStock Code = "SoldOut"
	Window  Code = "Window"
	// Proof is the time for which the first Node of a new image or user data must stay Ready.
	Proof Code = "Proof"
	// Progress is a step that is under way.
	Progress  Code = "Progress"
	StaleView Code = "StaleView"
	// TryFailed is why a try was given up.
	TryFailed Code = "TryFailed"
)

// Causef returns a cause with a formatted message.
func Causef(code Code, format string, args ...any) Cause {
	return Cause{code, fmt.Sprintf(format, args...)}
}

// Exists is false for the zero value.
func (c Cause) Exists() bool { return c.Code != "" }

// Passes reports whether time alone ends the cause.
func (c Cause) Passes() bool {
	switch c.Code {
	case Turn, NoSlot, Backoff, NoStock, Window, Proof, Progress, StaleView, TryFailed:
		return true
	default:
		return false
	}
}
