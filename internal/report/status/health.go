package status

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// withProblem returns the members that have a problem.
func (p poolFacts) withProblem(problem policy.Problem) []policy.Member {
	return slices.DeleteFunc(slices.Clone(p.members), func(m policy.Member) bool { return !slices.Contains(p.ProblemsOf(m), problem) })
}

func (p poolFacts) healthFindings() (findings []Finding) {
	for _, health := range []struct {
		policy.Health
		words string
	}{{policy.Off, "powered off"}, {policy.NotReady, "NotReady"}} {
		if broken := p.withProblem(policy.Problem(health.Health)); len(broken) > 0 {
			findings = append(findings, newFinding(Unhealthy, p.Name, "Pool %s has %s %s%s: %s. %s.",
				p.Name, wording.Count(len(broken), "server"), health.words, p.brokenFor(broken), namesOf(broken), p.healthWayOut(broken[0])))
		}
	}
	if lacking := p.withProblem(policy.MissingLabel); len(lacking) > 0 {
		findings = append(findings, p.lackFinding(lacking, "label "+lacking[0].Node.MissingLabel, "--node-labels"))
	}
	if lacking := p.withProblem(policy.MissingTaint); len(lacking) > 0 {
		findings = append(findings, p.lackFinding(lacking, "taint "+lacking[0].Node.MissingTaint, "--register-with-taints"))
	}
	return findings
}

// brokenFor is empty without a running provider, since the API does not say since when a server is off.
func (p poolFacts) brokenFor(broken []policy.Member) string {
	if p.Provider == nil {
		return ""
	}
	return wording.Lasting(p.Now, slices.MinFunc(wording.Each(broken, func(m policy.Member) time.Time { return m.HealthSince }), time.Time.Compare))
}

func (p poolFacts) healthWayOut(m policy.Member) string {
	switch {
	case m.Replacement.Phase.UnderWay() && p.Provider != nil:
		return "A replacement is under way: " + wording.OneLine(m.Replacement.Detail)
	case m.Replacement.Detail != "" && p.Provider != nil:
		return "Its replacement waits: " + wording.OneLine(m.Replacement.Detail)
	case slices.Contains(p.Replace.When, config.ReplaceUnhealthy):
		return "A repair is considered after " + wording.Span(p.Replace.UnhealthyTime)
	}
	return "Mend it, or add unhealthy to replace.when"
}

func (p poolFacts) lackFinding(lacking []policy.Member, what, flag string) Finding {
	return newFinding(UnlikeTemplate, p.Name, "Pool %s has %s without its %s: %s. The autoscaler may buy servers for pods that can never run on them. "+
		"Have the kubelet set it, with %s in the pool's cloudInit.", p.Name, wording.Count(len(lacking), "Node"), what, namesOf(lacking), flag)
}

func namesOf(members []policy.Member) string {
	return wording.Some(wording.Each(members, func(m policy.Member) string { return m.Name }))
}
