package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/replace"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

func (p poolFacts) checkDrift() {
	drifted := p.Having(func(m policy.Member) bool { return len(m.Drift) > 0 })
	if len(drifted) == 0 {
		return
	}
	reasons := lo.Map(reasonsOf(drifted), func(r drift.Reason, _ int) string { return string(r) })
	p.findf(Drifted, "Pool %s has %s out of step with its config (%s). %s.",
		p.Name, wording.Count(len(drifted), "server"), strings.Join(reasons, ", "), p.driftWayOut(drifted))
}

func reasonsOf(drifted []policy.Member) []drift.Reason {
	return lo.Filter(drift.Reasons, func(r drift.Reason, _ int) bool {
		return slices.ContainsFunc(drifted, func(m policy.Member) bool { return m.HasDrifted(r) })
	})
}

// driftWayOut never advises giving up a working server while new ones fail.
func (p poolFacts) driftWayOut(drifted []policy.Member) string {
	newOnesFail := slices.ContainsFunc(p.Members, func(m policy.Member) bool {
		return len(m.Drift) == 0 && m.Health.IsBroken() && m.Health != policy.Off
	})
	if p.stopped || newOnesFail || p.Unjoined.Servers > 0 {
		return "Keep them until new servers join again"
	}
	replaced, staying := lo.FilterReject(drifted, func(m policy.Member, _ int) bool {
		return m.IsNew() || len(replace.Reasons(p.Pool, m)) > 0
	})
	switch {
	case len(staying) == 0:
		return p.replacingWords(replaced)
	case len(replaced) == 0:
		return p.adviceFor(reasonsOf(staying))
	}
	return fmt.Sprintf("%d of them will not be replaced. %s", len(staying), p.adviceFor(reasonsOf(staying)))
}

// replacingWords promises nothing that is not under way.
func (p poolFacts) replacingWords(replaced []policy.Member) string {
	waiting, waits := lo.Find(replaced, func(m policy.Member) bool { return m.Replacement.Cause.Exists() })
	switch {
	case p.st.Provider == nil:
		return "The pool is set to replace them; only the running provider knows whether it can"
	case slices.ContainsFunc(replaced, func(m policy.Member) bool { return m.Replacement.Phase.UnderWay() }):
		return "The provider has begun to replace them; the pool's lines say what each waits for"
	case waits:
		return "Replacing them waits: " + wording.OneLine(waiting.Replacement.Cause.Message)
	case lo.EveryBy(replaced, policy.Member.IsNew):
		return "They were bought to replace others; the pool's lines say how that stands"
	}
	return "The provider has yet to decide about replacing them"
}

// adviceFor suggests only settings that the pool lacks, and that would help.
func (p poolFacts) adviceFor(reasons []drift.Reason) string {
	const annotate = "Replace each with kubectl annotate node NAME " + kubeview.ReplaceAnnotation + "=true"
	var when, settings []string
	byHand := false
	for _, reason := range reasons {
		value, replaceable := replacedFor(reason)
		switch {
		case reason == drift.Firewalls && p.FirewallSync == "":
			settings = append(settings, "set firewallSync")
		case reason == drift.Firewalls:
			if p.FirewallSync == config.FirewallSyncAdd && slices.ContainsFunc(p.Members, p.hasExtraFirewall) {
				settings = append(settings, "set firewallSync to exact")
			}
		case !replaceable:
			byHand = true
		case !slices.Contains(p.Replace.When, value):
			when = append(when, string(value))
		}
	}
	if len(when) > 0 {
		settings = append(settings, "add "+strings.Join(slices.Compact(when), ", ")+" to replace.when")
	}
	switch {
	case len(settings) > 0 && byHand:
		return annotate + ". To have a part of this corrected for you, " + strings.Join(settings, " and ")
	case len(settings) > 0:
		return annotate + ", or " + strings.Join(settings, " and ")
	case byHand:
		return annotate
	}
	return "firewallSync is on; if this lasts, the provider's log says why"
}

// replacedFor returns the value of replace.when that corrects a kind of drift, if there is one.
// The two have the same name, except that serverType also covers the location.
func replacedFor(reason drift.Reason) (config.ReplaceReason, bool) {
	if reason == drift.Location {
		reason = drift.ServerType
	}
	when := config.ReplaceReason(reason)
	return when, slices.Contains(config.ReplaceReasons, when)
}

func (p poolFacts) hasExtraFirewall(member policy.Member) bool {
	_, extra := drift.FirewallDrift(member.Server, p.Specs()[0], p.Project.Firewalls)
	return len(extra) > 0
}
