package status

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/replace"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

var steps = map[replacement.Phase]Step{
	replacement.Joining:  Joining,
	replacement.Settling: Joining,
	replacement.Retiring: Draining,
	replacement.GivenUp:  GivenUp,
}

func (p poolFacts) reasonsToReplace(m policy.Member) []replacement.Reason {
	return replace.Reasons(p.World, p.Pool, m)
}

// rollOut leaves out repairs and annotations. They concern one server, so the others are not "done".
func (p poolFacts) rollOut() *RollOut {
	var r RollOut
	for _, m := range p.members {
		if m.IsNew() {
			continue
		}
		reasons := slices.DeleteFunc(p.reasonsToReplace(m), func(reason replacement.Reason) bool {
			return reason == config.ReplaceUnhealthy || reason == replacement.ForAnnotation
		})
		r.Reasons = append(r.Reasons, reasons...)
		r.Total++
		if len(reasons) == 0 {
			r.Done++
		}
	}
	if r.Done == r.Total {
		return nil
	}
	slices.Sort(r.Reasons)
	r.Reasons = slices.Compact(r.Reasons)
	return &r
}

// replacementOf returns nil without a running provider, since labels do not tell how far a replacement has come.
func (p poolFacts) replacementOf(old policy.Member) *Replacement {
	record := old.Replacement
	for _, key := range record.New {
		if in := p.Instance(key); in.Phase != instance.Absent && p.Provider != nil {
			return &Replacement{
				Name: in.Name, Step: steps[record.Phase], Detail: record.Cause.Message,
				Deadline: replace.Deadline(p.World, p.Pool, old),
			}
		}
	}
	return nil
}

// waitsFor adds what changes too often to be part of the cause, each change of which is an Event.
func (p poolFacts) waitsFor(old policy.Member) string {
	switch record := old.Replacement; {
	case record.Phase.HasServers():
		return ""
	case record.Cause.Code == replacement.NoSlot:
		return record.Cause.Message + wording.Prefixed("; it follows ", p.aheadOf(old))
	default:
		return record.Cause.Message + untilAtTheLatest(replace.Deadline(p.World, p.Pool, old))
	}
}

// aheadOf names the old servers that hold the slots for which another waits.
func (p poolFacts) aheadOf(waiting policy.Member) string {
	if ahead := p.slotHolders[waiting.Health.IsBroken()]; len(ahead) > 0 {
		return wording.Some(ahead)
	}
	return ""
}

// slotHoldersOf sorts the names by whether the server is broken, as repairs have a slot of their own.
func slotHoldersOf(members []policy.Member) map[bool][]string {
	names := map[bool][]string{}
	for _, m := range members {
		phase, broken := m.Replacement.Phase, m.Health.IsBroken()
		if !phase.IsIdle() && phase != replacement.Lingering {
			names[broken] = append(names[broken], m.Name)
		}
	}
	return names
}

func untilAtTheLatest(deadline time.Time) string {
	if deadline.IsZero() {
		return ""
	}
	return " (until " + policy.FormatTime(deadline) + " at the latest)"
}

func (p poolFacts) replacementFindings() (findings []Finding) {
	if p.stopped {
		findings = append(findings, newFinding(ReplacingStopped, p.Name,
			"Pool %s has stopped replacing servers, because a replacement never joined the cluster as a Ready Node. "+
				"Correct its image or cloudInit. "+
				"A change to either resumes it, and so does another such server that works. "+
				"To try it again as it is, delete the server that failed, "+
				"and remove the label %s from any server that has it.", p.Name, config.ReplacementFailedLabel))
	}
	annotated := p.having(func(m policy.Member) bool { return m.Node.ReplaceRequested })
	if len(annotated) > 0 && p.Cluster == nil {
		findings = append(findings, newFinding(ReplacingStopped, p.Name,
			"Pool %s cannot replace %s, as the provider has no view of the cluster. "+
				"Drop --watch-cluster=false, or give serve a --kubeconfig.", p.Name, namesOf(annotated)))
	}
	givenUp := slices.DeleteFunc(slices.Clone(p.members), func(m policy.Member) bool {
		return p.Backoffs.NotDrained[m.Server.ID].Count == 0 ||
			m.Replacement.Phase.UnderWay() || len(p.reasonsToReplace(m)) == 0
	})
	causeOf := func(m policy.Member) string { return p.Backoffs.NotDrained[m.Server.ID].Cause }
	for _, same := range wording.GroupBy(givenUp, causeOf) {
		findings = append(findings, newFinding(ReplacementGivenUp, p.Name,
			"Pool %s has given up replacing %s for now: %s. To try again at once, remove the server label %s.",
			p.Name, namesOf(same), causeOf(same[0]), config.NotDrainedLabel))
	}
	return findings
}
