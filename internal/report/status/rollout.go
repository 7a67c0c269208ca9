package status

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

var steps = map[replacement.Phase]Step{
	replacement.Joining:  Joining,
	replacement.Settling: Joining,
	replacement.Retiring: Draining,
	replacement.GivenUp:  GivenUp,
}

func (p poolFacts) rollOut() *RollOut {
	var r RollOut
	for _, m := range p.members {
		if m.IsNew() {
			continue
		}
		reasons := p.ReasonsToReplace(p.Pool, m)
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
	i := slices.IndexFunc(p.Instances, func(in instance.Instance) bool { return slices.Contains(record.New, in.Key) })
	if i < 0 || p.Provider == nil {
		return nil
	}
	return &Replacement{Name: p.Instances[i].Name, Step: steps[record.Phase], Detail: record.Detail}
}

func waitsFor(old policy.Member) string {
	if old.Replacement.Phase != replacement.Waiting {
		return ""
	}
	return old.Replacement.Detail
}

func (p poolFacts) replacementFindings() (findings []Finding) {
	if p.stopped {
		findings = append(findings, newFinding(ReplacingStopped, p.Name,
			"Pool %s has stopped replacing servers, because a replacement never joined the cluster as a Ready Node. "+
				"Correct its image or cloudInit. A change to either resumes it, and so does another such server that works. "+
				"To try it again as it is, delete the server that failed, and remove the label %s from any server that has it.", p.Name, config.ReplacementFailedLabel))
	}
	givenUp := slices.DeleteFunc(slices.Clone(p.members), func(m policy.Member) bool {
		return p.Backoffs.NotDrained[m.Server.ID].Count == 0 || m.Replacement.Phase.UnderWay() || len(p.ReasonsToReplace(p.Pool, m)) == 0
	})
	causeOf := func(m policy.Member) string { return p.Backoffs.NotDrained[m.Server.ID].Cause }
	for _, same := range wording.GroupBy(givenUp, causeOf) {
		findings = append(findings, newFinding(ReplacementGivenUp, p.Name, "Pool %s has given up replacing %s for now: %s. To try again at once, remove the server label %s.",
			p.Name, namesOf(same), causeOf(same[0]), config.NotDrainedLabel))
	}
	return findings
}
