package status

import (
	"slices"
	"time"

	"github.com/samber/lo"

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

// rollOut leaves out repairs and annotations. They concern one server, so the others are not "done".
func (p poolFacts) rollOut() *RollOut {
	var r RollOut
	for _, m := range p.Members {
		if m.IsNew() {
			continue
		}
		reasons := slices.DeleteFunc(replace.Reasons(p.Pool, m), func(reason replacement.Reason) bool {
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
		if in := p.Instance(key); in.Phase != instance.Absent && p.st.Provider != nil {
			return &Replacement{
				Name: in.Name, Step: steps[record.Phase], Detail: record.Cause.Message,
				Deadline: replace.Deadline(p.Pool, old),
			}
		}
	}
	return nil
}

// waitsFor adds what changes too often to be part of the cause, each change of which is an Event.
func (p poolFacts) waitsFor(old policy.Member, slotHolders map[bool][]string) string {
	switch record, ahead := old.Replacement, slotHolders[old.Health.IsBroken()]; {
	case record.Phase.HasServers():
		return ""
	case record.Cause.Code == replacement.NoSlot && len(ahead) > 0:
		return record.Cause.Message + "; it follows " + wording.Some(ahead)
	default:
		return record.Cause.Message + untilAtTheLatest(replace.Deadline(p.Pool, old))
	}
}

// slotHolders names the old servers for which others wait, by whether they are broken: repairs have their own slot.
func (p poolFacts) slotHolders() map[bool][]string {
	names := map[bool][]string{}
	for _, m := range p.Members {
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

func (p poolFacts) checkReplacements() {
	if p.stopped {
		p.findf(ReplacingStopped,
			"Pool %s has stopped replacing servers, because a replacement never joined the cluster as a Ready Node. "+
				"Correct its image or cloudInit. "+
				"A change to either resumes it, and so does another such server that works. "+
				"To try it again as it is, delete the server that failed, "+
				"and remove the label %s from any server that has it.", p.Name, config.ReplacementFailedLabel)
	}
	annotated := p.Having(func(m policy.Member) bool { return m.Node.ReplaceRequested })
	if len(annotated) > 0 && p.Cluster == nil {
		p.findf(ReplacingStopped,
			"Pool %s cannot replace %s, as the provider has no view of the cluster. "+
				"Drop --watch-cluster=false, or give serve a --kubeconfig.", p.Name, namesOf(annotated))
	}
	givenUp := p.Having(func(m policy.Member) bool {
		return p.Backoffs.NotDrained[m.Server.ID].Count > 0 &&
			!m.Replacement.Phase.UnderWay() && len(replace.Reasons(p.Pool, m)) > 0
	})
	causeOf := func(m policy.Member) string { return p.Backoffs.NotDrained[m.Server.ID].Cause }
	for _, same := range lo.PartitionBy(givenUp, causeOf) {
		p.findf(ReplacementGivenUp,
			"Pool %s has given up replacing %s for now: %s. To try again at once, remove the server label %s.",
			p.Name, namesOf(same), causeOf(same[0]), config.NotDrainedLabel)
	}
}
