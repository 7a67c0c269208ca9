package event

import "github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"

// OfChange returns what there is to tell of one step in an instance's life.
func OfChange(before, in instance.Instance) (events []Event) {
	if before.Phase != instance.Absent && !before.Server.Exists() && in.Server.Exists() {
		events = append(events, ServerChanged{in, Created})
	}
	if in.Phase == instance.Running && in.Failure != nil &&
		(before.Failure == nil || before.Phase == instance.Booting) {
		events = append(events, ServerFailed{in, in.Failure, Kept})
	}
	if in.HasJoined() && !before.HasJoined() && in.Order.FailedImage != "" {
		events = append(events, JoinedOnEarlierImage{in})
	}
	if in.AwaitsDeletion() && !before.AwaitsDeletion() {
		events = append(events, ServerChanged{in, DeletingAgain})
	}
	switch {
	case before.Phase == in.Phase, before.Phase == instance.Absent:
	case in.Phase == instance.Running && before.Phase == instance.Discarding:
		events = append(events, ServerChanged{in, RanAfterAll})
	case in.Phase == instance.Running && before.Phase == instance.Deleting:
		events = append(events, ServerChanged{in, StillThere})
	case in.Phase == instance.Running:
		events = append(events, ServerChanged{in, Delivered})
	case in.Phase != instance.Deleting:
	case !in.Deleted.IsZero():
		events = append(events, ServerChanged{in, Deleted})
	case !in.FailedToBoot(before.Phase): // That is told as a server that was not delivered.
		events = append(events, ServerChanged{in, Gone})
	}
	return events
}
