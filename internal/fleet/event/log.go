package event

import (
	"strings"

	"github.com/samber/lo"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

// Log implements Event.
func (e Note) Log(log klog.Logger) { log.Info(e.Message, e.KeysAndValues...) }

// Log implements Event.
func (e NotDelivered) Log(log klog.Logger) {
	if e.Refused {
		log.Error(e.Failure, "Refused a scale-up", "group", e.Group, "delta", e.Count)
		return
	}
	log.Error(e.Failure, "Could not deliver servers", "group", e.Group, "count", e.Count, "cause", e.Failure.Cause)
}

func about(log klog.Logger, in instance.Instance) klog.Logger {
	return log.WithValues("group", in.Group, "server", in.Name, "id", in.Server.ID)
}

// Log implements Event.
func (e ServerChanged) Log(log klog.Logger) { about(log, e.Instance).Info(string(e.Change)) }

// Log implements Event.
func (e ServerFailed) Log(log klog.Logger) {
	about(log, e.Instance).Error(e.Why, string(e.Consequence),
		"address", addressOf(e.Server), "image", e.Server.Image, "cause", e.Why.Cause)
}

// addressOf returns where a person can log in to see what went wrong.
func addressOf(s instance.Server) string {
	address := s.Address
	if !address.IsValid() && len(s.Networks) > 0 {
		address = s.Networks[0].IP
	}
	if !address.IsValid() {
		return "none"
	}
	return address.String()
}

// Log implements Event.
func (e ReplacementChanged) Log(log klog.Logger) {
	headline := e.Headline()
	log = log.WithValues("pool", e.Old.Pool, "old", e.Old.Name, "new",
		e.newNames(), "reason", e.To.Reason, "detail", e.To.Cause.Message)
	switch {
	case headline.Warning:
		log.Error(nil, headline.Message)
	case e.To.Phase == replacement.Waiting && e.Outcome == "":
		log.V(2).Info(headline.Message) // A roll-out would write a line for every server. The status has them together.
	default:
		log.Info(headline.Message)
	}
}

// Message is the step in one line, for the Event on the Node.
func (e ReplacementChanged) Message() string {
	message := e.Headline().Message
	if e.To.Reason != "" {
		message += " (" + string(e.To.Reason) + ")"
	}
	if e.To.Cause.Message != "" {
		message += ": " + e.To.Cause.Message
	}
	if len(e.New) > 0 {
		message += ". New: " + e.newNames()
	}
	return message
}

func (e ReplacementChanged) newNames() string {
	return strings.Join(lo.Map(e.New, func(in instance.Instance, _ int) string { return in.Name }), ", ")
}

// Headline is the short form of a replacement's step.
type Headline struct {
	// Reason is that of the Event on the Node.
	Reason, Message string
	Warning         bool
}

// Headline sums the step up.
func (e ReplacementChanged) Headline() Headline {
	switch e.Outcome {
	case replacement.Replaced:
		return Headline{Reason: "Replaced", Message: "A server has been replaced"}
	case replacement.Unavailable:
		return Headline{Reason: "ReplacementUnavailable", Message: "Could not get a replacement; trying again later"}
	case replacement.Filled:
		return Headline{Reason: "ReplacementFilled", Message: "A replacement has become a member"}
	default:
	}
	switch e.To.Phase {
	case replacement.Waiting:
		return Headline{Reason: "ReplacementWaiting", Message: "A replacement waits"}
	case replacement.Joining:
		return Headline{Reason: "ReplacementJoining", Message: "Replacing a server"}
	case replacement.Settling:
		return Headline{Reason: "ReplacementSettling", Message: "A replacement has joined"}
	case replacement.Retiring:
		return Headline{Reason: "Retiring", Message: "Offering the old node for removal"}
	case replacement.Vacating:
		return Headline{Reason: "Retiring", Message: "Offering a dead node for removal"}
	case replacement.Lingering:
		return Headline{Reason: "DeadNodeStays", Message: "A dead node is still there", Warning: true}
	case replacement.GivenUp:
		return Headline{
			Reason:  "ReplacementGivenUp",
			Message: "Giving up a replacement for now; the old node stays, and the new one is offered for removal",
			Warning: e.Outcome != replacement.Cancelled,
		}
	default:
		return Headline{Reason: "ReplacementEnded", Message: "A server is no longer to be replaced"}
	}
}
