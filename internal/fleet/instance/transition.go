package instance

import (
	"maps"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

const (
	// deletionGrace is how long a server may outlive an accepted deletion before that counts as failed.
	deletionGrace = 2 * time.Minute
	// maxSteps is an attach and a power-on, and repeats for steps whose outcome went unseen.
	maxSteps = 6
)

// Next returns what an event makes of an instance. An event that does not
// fit the phase has been overtaken by another, and changes nothing.
//
// The functions that it calls note the facts, and return the phase that follows.
func Next(in Instance, e Event, now time.Time) Instance {
	var next Phase
	switch _, drop := e.(Dropped); {
	case drop:
		next = Absent
	case in.Phase == Absent:
		next = in.begin(e, now)
	case !in.Server.Exists():
		next = in.asOrder(e, now)
	default:
		in.note(e, now)
		next = in.asServer(now)
	}
	if in.Phase != Absent && !in.Phase.IsOrder() && next != in.Phase {
		// Whatever was under way served the old phase.
		in.Actions, in.Retry, in.Stale, in.Drained = nil, Retry{}, false, false
	}
	in.Phase = next
	return in
}

func (in *Instance) begin(e Event, now time.Time) Phase {
	switch e := e.(type) {
	case Ordered:
		return Queued
	case Refused:
		in.Failure = e.Failure
		return Failed
	case Discovered:
		young := now.Sub(e.Server.Created) < in.Timeout
		in.Server, in.StatusSince, in.Deadline = e.Server, now, now.Add(in.Timeout)
		in.NeedsNetwork = e.NeedsNetwork && young && !e.Server.Attached
		switch {
		case e.Server.Gone():
			return Deleting
		case !e.Server.Booted() && !in.HasJoined() && young:
			return Booting
		}
		return Running // An older server that is off was switched off by someone, and stays so.
	}
	return Absent
}

// asOrder serves an instance that has no server.
func (in *Instance) asOrder(e Event, now time.Time) Phase {
	switch e := e.(type) {
	case Dispatched:
		if in.Phase == Queued {
			in.Order.Probe = e.Probe
			return Sending
		}
	case Booked:
		in.Order.PrimaryIP = e.Address
	case Placed:
		in.Order.PlacementGroup = e.PlacementGroup
	case Requeued:
		if in.Phase == Sending || in.Phase == Queued {
			in.Retry, in.Order.PlacementGroup = e.Retry, 0
			if e.FullGroup != 0 {
				in.Order.FullGroups = append(slices.Clip(in.Order.FullGroups), e.FullGroup)
			}
			return Queued
		}
	case Refused:
		if in.Phase == Sending || in.Phase == Queued {
			in.Failure = e.Failure
			return Failed
		}
	case Unanswered:
		if in.Phase == Sending {
			in.Retry, in.Failure, in.Order.MayExist = e.Retry, e.Failure, in.Order.MayExist || !e.NameTaken
			return Unconfirmed
		}
	case StepFailed: // The look-up. Only creates count as attempts.
		in.Retry.At = e.Retry.At
	case NotCreated:
		return in.notCreated()
	case Created:
		if in.Phase != Failed {
			in.Server, in.StatusSince, in.Actions, in.NeedsNetwork = e.Server, now, e.Actions, e.NeedsNetwork
			in.Deadline, in.Retry, in.Failure = now.Add(in.Timeout), Retry{}, nil
			return in.created()
		}
	}
	return in.Phase
}

func (in *Instance) notCreated() Phase {
	switch {
	case in.Phase != Unconfirmed:
		return in.Phase
	case in.Failure != nil:
		return Failed
	}
	return Queued
}

func (in *Instance) created() Phase {
	if in.Server.Booted() {
		in.Actions = nil
		return Running
	}
	return Booting
}

// note takes in what an event says about a server.
func (in *Instance) note(e Event, now time.Time) {
	switch e := e.(type) {
	case Created: // A list found the server first, and has the newer reading.
		if in.Phase == Booting && in.Server.InMotion() {
			in.Actions = e.Actions
		}
	case Observed:
		in.observe(e.Server, now)
	case Joined:
		in.Joined, in.ForceDeleteUntil = now, time.Time{}
		if in.Server.InMotion() {
			in.assumeStarted(now)
		}
	case Started:
		in.start(e.Action, now)
	case ActionsEnded:
		if len(in.Actions) > 0 && in.Actions[0].ID == e.First {
			in.endActions(e, now)
		}
	case StepFailed:
		in.Retry = e.Retry
		in.suspect(e.Failure)
	case Labelled:
		in.Server.Labels, in.Retry = e.Labels, Retry{}
		in.PendingLabels = maps.Clone(in.PendingLabels)
		maps.DeleteFunc(in.PendingLabels, func(key, value string) bool { return e.Labels[key] == value })
	case Label:
		in.PendingLabels = lo.Assign(in.PendingLabels, map[string]string{e.Key: e.Value})
	case DiscardOrdered:
		if in.Phase == Booting {
			in.Discarded, in.ForceDeleteUntil, in.Failure = true, e.Until, e.Failure
		}
	case Released:
		in.Released = true
	case Deleted:
		in.Deleted, in.Retry = now, Retry{}
	case DrainChecked:
		in.Drained = e.Drained && in.Phase == Deleting
	case DeleteUnanswered:
		in.Stale = true
	}
}

// asServer returns the phase that the facts about a server call for.
func (in *Instance) asServer(now time.Time) Phase {
	s := in.Server
	ran := in.HasJoined() || s.Booted() && !now.Before(in.ForceDeleteUntil)
	switch {
	case !in.Deleted.IsZero(), in.AwaitsDeletion():
		return Deleting
	case in.Phase == Booting && s.Gone() && len(in.Actions) > 0 && !ran:
		return Booting // Its actions may tell why it is gone.
	case s.Gone():
		in.Discarded = in.Discarded || in.Phase == Booting // Should it turn up again after all.
		return Deleting
	case ran, in.Phase != Booting && !in.Discarded:
		in.Discarded = false
		return Running
	case in.Discarded, in.Failure != nil && !in.Stale:
		in.Discarded = true
		return Discarding
	}
	return Booting
}

func (in *Instance) observe(s Server, now time.Time) {
	if s.Status != in.Server.Status {
		in.StatusSince = now
		if in.Phase == Discarding {
			in.Retry = Retry{} // What locked it has ended.
		}
	}
	if in.Stale && in.Phase == Booting {
		in.Retry.At = time.Time{}
	}
	in.Server, in.Stale, in.NeedsNetwork = s, false, in.NeedsNetwork && !s.Attached
	if !s.Gone() && !in.Deleted.IsZero() && now.Sub(in.Deleted) > deletionGrace {
		in.Deleted, in.FailedDeletions = time.Time{}, FailedDeletions{in.FailedDeletions.Count + 1, now}
	}
	switch overdue := !now.Before(in.Deadline); {
	case in.Phase != Booting:
		if overdue {
			in.Actions = nil
		}
	case s.Gone() && (len(in.Actions) == 0 || overdue):
		in.Actions = nil
		in.vanish()
	case overdue && !s.InMotion():
		in.Actions = nil
	case overdue && in.Failure == nil:
		in.Failure = Failf(CauseTimeout, "it is still %s after %s; raise %s if its image is slow to boot",
			s.Status, in.Timeout, config.EnvCreationTimeout)
	}
}

func (in *Instance) vanish() {
	// A step's 404 was about the server, then, and not the configuration.
	if in.Failure == nil || in.Failure.Symptom == NotFound {
		in.Failure = Failf(CauseAPI, "it disappeared before it ran")
	}
}

// suspect records a failure. An error says nothing certain about a server, and
// a healthy one must not be deleted, so it is read again before it is given up.
func (in *Instance) suspect(failure *Failure) {
	if failure == nil {
		return
	}
	in.Failure = failure
	if in.Phase == Booting {
		in.Stale, in.Retry = true, Retry{}
	}
}

func (in *Instance) start(action *Action, now time.Time) {
	in.Steps++
	in.Retry, in.Deadline = Retry{}, now.Add(in.Timeout)
	switch {
	case in.Phase == Booting && in.Steps > maxSteps:
		in.suspect(Failf(CauseAPI, "attaching and starting it had no effect"))
	case action == nil:
		in.Server.Attached = true
	case in.Phase == Booting || in.Phase == Running:
		in.Actions = []Action{*action}
	}
}

// endActions records what the actions have done to the server, which saves reading it back.
func (in *Instance) endActions(e ActionsEnded, now time.Time) {
	last := in.Actions[len(in.Actions)-1]
	in.Actions = nil
	switch {
	case in.Server.Gone():
		in.Failure = e.Failure
		in.vanish()
	case e.Failure != nil:
		in.Retry.At = now.Add(time.Minute) // For the attach of a running server, which is tried again.
		in.suspect(e.Failure)
	case e.Lost:
		in.Stale = !in.Server.InMotion()
	case last.Attaches:
		in.Server.Attached = true
	case last.Starts:
		in.assumeStarted(now)
	default:
		in.Server.Status, in.StatusSince = hcloud.ServerStatusOff, now
	}
}

// assumeStarted takes a create's own attach for done. If it failed, the next list shows that.
func (in *Instance) assumeStarted(now time.Time) {
	in.Server.Status, in.StatusSince = hcloud.ServerStatusRunning, now
	in.Server.Attached = in.Server.Attached || in.NeedsNetwork
}
