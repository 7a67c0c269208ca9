package policy

import (
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Health is how a server and its Node stand. The values that are faults are metric labels.
type Health string

// The states.
const (
	// Starting has not had its time to become a Ready Node.
	Starting Health = "starting"
	// Working is a Node that takes pods, as far as is known.
	Working     Health = "working"
	Off         Health = "off"
	NotReady    Health = "not_ready"
	NeverJoined Health = "never_joined"
)

// IsBroken reports whether the server is billed, and takes no pods.
func (h Health) IsBroken() bool { return h != Starting && h != Working }

func (w World) healthOf(in instance.Instance, pool *config.Pool) (_ Health, since time.Time) {
	joinBy := in.Server.Created.Add(w.Timings.JoinTime(pool))
	young := w.Now.Before(joinBy)
	switch node := in.Node; {
	case in.Phase == instance.Running && in.Server.Status == hcloud.ServerStatusOff:
		if node.Readiness == instance.NotReady && node.Since.Before(in.StatusSince) {
			return Off, node.Since // A restart forgets when the server went off, and its Node does not.
		}
		return Off, in.StatusSince
	case !in.HasJoined() && (young || !w.NodesShown || w.Now.Sub(in.StatusSince) < w.Timings.ReadyTime):
		return Starting, in.Server.Created
	case !in.HasJoined():
		return NeverJoined, joinBy
	case young && w.Cluster.Current() && w.Cluster.Node(in.Server.ID) == nil: // The autoscaler has seen its Node first.
		return Starting, in.Server.Created
	case node.Readiness != instance.NotReady:
		return Working, node.Since
	case young:
		return Starting, in.Server.Created
	}
	return NotReady, in.Node.Since
}

// hasFailedYoung reports whether a server was no Ready Node when its time to join ran out, and has been none since.
func (w World) hasFailedYoung(m Member, pool *config.Pool) bool {
	return m.Health == NeverJoined || m.Health == NotReady && m.HealthSince.Before(m.Server.Created.Add(w.Timings.JoinTime(pool)))
}

// Problem is what a person should know about a member, and a metric label.
type Problem string

// The problems that are no Health.
const (
	MissingLabel Problem = "missing_label"
	MissingTaint Problem = "missing_taint"
)

// Problems lists them all.
var Problems = []Problem{Problem(Off), Problem(NotReady), Problem(NeverJoined), MissingLabel, MissingTaint}

// ProblemsOf returns what is wrong with a member. A new server's faults are its replacement's to tell.
func (w World) ProblemsOf(m Member) (problems []Problem) {
	if m.IsNew() {
		return nil
	}
	if m.Health.IsBroken() {
		return []Problem{Problem(m.Health)}
	}
	// A controller may set a label a moment after the Node has joined.
	if m.Health != Working || w.Now.Sub(m.HealthSince) < w.Timings.ReadyTime {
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
