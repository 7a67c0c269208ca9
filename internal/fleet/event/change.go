package event

import (
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// OfChange returns what there is to tell of one step in an instance's life.
func OfChange(before, in instance.Instance, now time.Time) (events []Event) {
	if before.Phase != instance.Absent && !before.Server.Exists() && in.Server.Exists() {
		events = append(events, ServerChanged{in, Created})
	}
	if in.Phase == instance.Running && in.Failure != nil &&
		(before.Failure == nil || before.Phase == instance.Booting) {
		events = append(events, Kept{in})
	}
	if in.HasJoined() && !before.HasJoined() && in.Order.FailedImage != "" {
		events = append(events, JoinedOnEarlierImage{in})
	}
	if in.AwaitsDeletion() && !before.AwaitsDeletion() {
		events = append(events, ServerChanged{in, DeletingAgain})
	}
	switch {
	case before.Phase == in.Phase, before.Phase == instance.Absent:
	case in.Phase == instance.Running:
		events = append(events, ofRunning(before.Phase, in, now))
	case in.Phase != instance.Deleting:
	case !in.Deleted.IsZero():
		events = append(events, ServerChanged{in, Deleted})
	case !in.FailedToBoot(before.Phase): // That is told as a server that was not delivered.
		events = append(events, ServerChanged{in, Gone})
	}
	return events
}

func ofRunning(from instance.Phase, in instance.Instance, now time.Time) Event {
	switch {
	case from == instance.Discarding:
		return ServerChanged{in, RanAfterAll}
	case from == instance.Deleting:
		return ServerChanged{in, StillThere}
	case in.Order.Placed.IsZero():
		return Delivered{Instance: in}
	}
	return Delivered{in, now.Sub(in.Order.Placed)}
}
