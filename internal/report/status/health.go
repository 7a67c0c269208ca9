package status

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/repair"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// withProblem returns the members that have a problem.
func (p poolFacts) withProblem(problem policy.Problem) []policy.Member {
	return p.Having(func(m policy.Member) bool { return slices.Contains(p.ProblemsOf(m), problem) })
}

func (p poolFacts) checkHealth() {
	for _, health := range []struct {
		policy.Health
		words string
	}{{policy.Off, "powered off"}, {policy.NotReady, "NotReady"}, {policy.Impaired, "taking no new pods"}} {
		for _, broken := range lo.PartitionBy(p.withProblem(policy.Problem(health.Health)), p.healthWayOut) {
			p.findf(Unhealthy, "Pool %s has %s %s%s: %s. %s.",
				p.Name, wording.Count(len(broken), "server"), health.words,
				p.brokenFor(broken), namesOf(broken), p.healthWayOut(broken[0]))
		}
	}
	if lacking := p.withProblem(policy.MissingLabel); len(lacking) > 0 {
		p.findLack(lacking, "label "+lacking[0].Node.MissingLabel, "--node-labels")
	}
	if lacking := p.withProblem(policy.MissingTaint); len(lacking) > 0 {
		p.findLack(lacking, "taint "+lacking[0].Node.MissingTaint, "--register-with-taints")
	}
}

// brokenFor is empty without a running provider, since the API does not say since when a server is off.
func (p poolFacts) brokenFor(broken []policy.Member) string {
	if p.st.Provider == nil {
		return ""
	}
	first := lo.EarliestBy(broken, func(m policy.Member) time.Time { return m.HealthSince })
	return wording.Lasting(p.Now, first.HealthSince)
}

func (p poolFacts) healthWayOut(m policy.Member) string {
	switch {
	case m.Health == policy.Impaired:
		return "Look for a full disk, or a startup taint that is not lifted; neither is repaired"
	case len(m.Claims) > 0 && m.Seen == nil:
		return "Its Node is gone, and it holds the volume of the claim " + wording.Some(m.Claims) +
			". Restart its kubelet, or delete the claim"
	case len(m.Claims) > 0 && !m.Replacement.Cause.Exists():
		return "Mend it, as it holds the volume of the claim " + wording.Some(m.Claims)
	case m.Replacement.Phase.UnderWay() && p.st.Provider != nil:
		return "A replacement is under way: " + wording.OneLine(m.Replacement.Cause.Message)
	case m.Replacement.Cause.Exists() && p.st.Provider != nil:
		return "Its replacement waits: " + wording.OneLine(m.Replacement.Cause.Message)
	case slices.Contains(p.Replace.When, config.ReplaceUnhealthy):
		return "A repair is considered after " + wording.Span(p.Replace.UnhealthyTime)
	}
	return "Mend it, or add unhealthy to replace.when"
}

func (p poolFacts) findLack(lacking []policy.Member, what, flag string) {
	p.findf(UnlikeTemplate,
		"Pool %s has %s without its %s: %s. The autoscaler may buy servers for pods that can never run on them. "+
			"Have the kubelet set it, with %s in the pool's cloudInit.", p.Name,
		wording.Count(len(lacking), "Node"), what, namesOf(lacking), flag)
}

func namesOf(members []policy.Member) string {
	return wording.Some(lo.Map(members, func(m policy.Member, _ int) string { return m.Name }))
}

// checkStreak names what ran on each dead node, as one of those workloads is the likely cause.
func (p poolFacts) checkStreak() {
	length := repair.Streak(p.Backoffs.Repairs).Length(p.Members, p.Now)
	if length < repair.SlowFrom {
		return
	}
	waiting := p.Having(func(m policy.Member) bool { return m.Health.IsBroken() && m.Replacement.Phase.IsIdle() })
	deaths := lo.Map(waiting, func(m policy.Member, _ int) replacement.Death { return repair.DeathOf(m) })
	ran := lo.Map(slices.Concat(p.Backoffs.Repairs.Deaths, deaths), func(d replacement.Death, _ int) string {
		return " " + d.Server + " ran " + wording.ListOrNone(d.Workloads...) + "."
	})
	p.findf(RepeatedRepairs,
		"Pool %s has needed %d repairs in a row, so each waits longer.%s Look for a workload that kills its nodes.",
		p.Name, length, strings.Join(ran, ""))
}
