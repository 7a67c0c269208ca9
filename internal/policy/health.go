package policy

import (
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Health is how a server and its Node stand. The values that are faults are metric labels.
type Health string

// The states.
const (
	// Starting has not had its time to become a Ready Node.
	Starting Health = "starting"
	// Working is a Ready Node.
	Working Health = "working"
	// Unknown is a Node whose readiness cannot be seen.
	Unknown Health = "unknown"
	// Impaired is alive, and takes no new pods, as with a full disk.
	Impaired    Health = "impaired"
	Off         Health = "off"
	NotReady    Health = "not_ready"
	NeverJoined Health = "never_joined"
)

// IsBroken reports whether the server is billed, and runs no pods.
func (h Health) IsBroken() bool { return h == Off || h == NotReady || h == NeverJoined }

func (w World) healthOf(m Member) (_ Health, since time.Time) {
	young := w.Now.Before(m.JoinBy)
	switch node := m.Node; {
	case m.Phase == instance.Running && m.Server.Status == hcloud.ServerStatusOff:
		if node.Readiness == instance.NotReady && node.Since.Before(m.StatusSince) {
			return Off, node.Since // A restart forgets when the server went off, and its Node does not.
		}
		return Off, m.StatusSince
	case !m.HasJoined() && len(m.Claims) > 0: // Its volume shows that it had a Node before this process began.
		return NotReady, m.StatusSince
	case !m.HasJoined() && (young || !w.NodesShown || w.Now.Sub(m.StatusSince) < w.Timings.ReadyTime):
		return Starting, m.Server.Created
	case !m.HasJoined():
		return NeverJoined, m.JoinBy
	case node.Readiness == instance.Ready:
		return Working, node.Since
	case node.Readiness == instance.ReadinessUnknown:
		return Unknown, node.Since
	case young:
		return Starting, m.Server.Created
	case m.Seen == nil:
		return NotReady, node.Since
	case m.Seen.Unhealthy:
		return NotReady, m.Seen.UnhealthySince
	}
	return Impaired, m.Node.Since
}

// HasFailedYoung reports whether a server was no Ready Node by its deadline, and has been none since.
func (m Member) HasFailedYoung() bool {
	notReady := m.Health == NotReady || m.Health == Impaired
	return m.Health == NeverJoined || notReady && m.HealthSince.Before(m.JoinBy)
}

// Problem is what a person should know about a member, and a metric label.
type Problem string

// The problems that are no Health.
const (
	MissingLabel Problem = "missing_label"
	MissingTaint Problem = "missing_taint"
)

// Problems lists them all.
var Problems = []Problem{
	Problem(Off), Problem(NotReady), Problem(NeverJoined), Problem(Impaired), MissingLabel, MissingTaint,
}

// ProblemsOf returns what is wrong with a member. A new server's faults are its replacement's to tell.
func (w World) ProblemsOf(m Member) (problems []Problem) {
	if m.IsNew() {
		return nil
	}
	if m.Health.IsBroken() || m.Health == Impaired {
		return []Problem{Problem(m.Health)}
	}
	// A controller may set a label a moment after the Node has joined.
	if m.Health == Starting || w.Now.Sub(m.HealthSince) < w.Timings.ReadyTime {
		return nil
	}
	if m.Node.MissingLabel != "" {
		problems = append(problems, MissingLabel)
	}
	if m.Node.MissingTaint != "" {
		problems = append(problems, MissingTaint)
	}
	return problems
}
