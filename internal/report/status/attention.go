package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// Finding is something that needs attention. Its message ends with the way out.
type Finding struct {
	Kind    Kind   `json:"kind"`
	Pool    string `json:"pool,omitempty"`
	Message string `json:"message"`
	// Fails is set if it makes status --exit-code fail.
	Fails bool `json:"fails"`
}

// Kind sorts findings, for programs.
type Kind string

// The kinds.
const (
	Standby            Kind = "standby"
	StaleList          Kind = "staleList"
	RejectedFile       Kind = "rejectedFile"
	UnknownPools       Kind = "unknownPools"
	NoIdentity         Kind = "noIdentity"
	Strangers          Kind = "strangers"
	OtherProviderID    Kind = "otherProviderID"
	Stuck              Kind = "stuck"
	NeverJoined        Kind = "neverJoined"
	FailedImage        Kind = "failedImage"
	FailedAddress      Kind = "failedAddress"
	FailedDeletion     Kind = "failedDeletion"
	BlockedChoice      Kind = "blockedChoice"
	ReplacingStopped   Kind = "replacingStopped"
	ReplacementGivenUp Kind = "replacementGivenUp"
	StaleView          Kind = "staleView"
	PodCostsRefused    Kind = "podCostsRefused"
	Unhealthy          Kind = "unhealthy"
	RepeatedRepairs    Kind = "repeatedRepairs"
	UnlikeTemplate     Kind = "unlikeTemplate"
	Drifted            Kind = "drift"
)

// causes has, for each cause, a few plain words and the way out.
var causes = map[instance.Cause]struct{ words, wayOut string }{
	instance.CauseStock: {
		"sold out", "Add other types or locations under fallbacks, or turn on autoFallbacks",
	},
	instance.CauseQuota: {
		"over the project's quota", "Raise the limit in the Hetzner Console, or delete servers",
	},
	instance.CausePlacementGroup: {"placement groups are full", "Add one to placementGroups"},
	instance.CauseNetwork:        {"network is full", "Give the pool another network or subnet"},
	instance.CauseAddress: {
		"no Primary IP is free", "Create more in that location, with the labels that primaryIPs selects",
	},
	instance.CauseCost:    {"over the cost ceiling", "Raise the ceiling to allow more servers"},
	instance.CauseMaxSize: {"pool is at its max", "Raise the max"},
	instance.CauseConfig:  {"unusable as configured", "Correct the config; validate checks it"},
	instance.CauseDenied:  {"token is refused", "Replace the token"},
	instance.CauseLabel:   {"labels are overwritten", "Stop whatever changes the servers' labels"},
	instance.CauseTimeout: {
		"servers do not boot in time", "See Hetzner's status page, or raise HCLOUD_SERVER_CREATION_TIMEOUT",
	},
	instance.CauseAPI: {"API errors", "See Hetzner's status page"},
	instance.CauseNeverJoined: {"servers never join", "Check the join token and address in cloudInit, " +
		"that the servers can reach the control plane, and that the cloud controller manager runs"},
}

// failing are the kinds for which --exit-code fails.
var failing = []Kind{
	Standby, StaleList, StaleView, NoIdentity, Stuck, NeverJoined, FailedAddress, FailedImage, FailedDeletion,
	RepeatedRepairs, Unhealthy, UnlikeTemplate, Drifted,
}

func newFinding(kind Kind, pool, format string, args ...any) Finding {
	return Finding{kind, pool, fmt.Sprintf(format, args...), slices.Contains(failing, kind)}
}

// mostUrgentFirst sorts by kind, so that a pool that cannot grow comes before another pool's drift.
func mostUrgentFirst(findings []Finding) []Finding {
	order := []Kind{
		Stuck, NeverJoined, FailedAddress, FailedImage, FailedDeletion, RepeatedRepairs, Unhealthy, UnlikeTemplate,
		ReplacingStopped, ReplacementGivenUp, BlockedChoice, Drifted, OtherProviderID,
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return slices.Index(order, a.Kind) - slices.Index(order, b.Kind)
	})
	return findings
}

func (f facts) providerFindings() []Finding {
	findings, p := []Finding{}, f.Provider
	if p == nil {
		return findings
	}
	if p.Standby {
		called := "no autoscaler has called it"
		if !p.LastCall.IsZero() {
			called = "the autoscaler last called it " + wording.Age(f.Now, p.LastCall) + " ago"
		}
		findings = append(findings, newFinding(Standby, "",
			"This provider is on standby, so its list of servers is %s old: %s. Ask the replica that leads; "+
				"if there is no other, see the autoscaler's log.", wording.Age(f.Now, p.Listed), called))
	} else if p.ListStale {
		findings = append(findings, newFinding(StaleList, "",
			"The list of servers is %s old (%s). Check the token, the request budget and Hetzner's status page.",
			wording.Age(f.Now, p.Listed), cmp.Or(p.ListError, "a newer one is still waiting")))
	}
	if stale, isStale := f.Cluster.Stale(); isStale {
		findings = append(findings, newFinding(StaleView, "",
			"The view of the cluster has been stale%s (%s), so no node is removed or replaced. "+
				"Pools still grow. Check the API server, and the provider's rights.",
			wording.Lasting(f.Now, stale.Since), wording.OneLine(stale.Reason)))
	}
	for _, file := range p.RejectedFiles {
		findings = append(findings, newFinding(RejectedFile, "",
			"The changed %s file was rejected, and the last good one stays in effect. "+
				"Look for \"Rejected a changed file\" in the provider's log, and correct it.", file))
	}
	if n := p.UnknownPoolServers; n > 0 {
		findings = append(findings, newFinding(UnknownPools, "",
			"Pools that are not configured had %s at the last hourly look, billed and never scaled down. "+
				"Configure those pools, or delete the servers.", wording.Count(n, "server")))
	}
	return append(findings, slices.Concat(f.ownershipFindings(), f.podCostFindings())...)
}

func (p poolFacts) findings(status PoolStatus) []Finding {
	return slices.Concat(p.growthFindings(status.Choices[:len(p.Choices())]), p.joinFindings(), p.failureFindings(),
		p.streakFindings(), p.healthFindings(), p.replacementFindings(), p.driftFindings(),
		p.providerIDFindings())
}

// growthFindings reports a pool that no choice can grow, or else its misconfigured choices.
// A choice that has only failed is not reported while another one can grow.
func (p poolFacts) growthFindings(choices []ChoiceStatus) []Finding {
	var hindered, blocked []ChoiceStatus
	canGrow := false
	for i, c := range choices {
		switch o := c.CannotGrow; {
		case o == nil:
			canGrow = canGrow || !c.Closed // An outage or a ceiling opens no fallback.
		case o.Cause == instance.CauseMaxSize, o.Cause == instance.CauseNeverJoined:
			canGrow = true // The first is no fault, and the second has a finding of its own.
		case p.Groups[i].Blocked != nil:
			hindered, blocked = append(hindered, c), append(blocked, c)
		default:
			hindered = append(hindered, c)
		}
	}
	switch {
	case len(hindered) > 0 && !canGrow:
		return []Finding{newFinding(Stuck, p.Name, "Pool %s cannot grow. %s", p.Name, p.explain(hindered))}
	case len(blocked) > 0:
		return []Finding{
			newFinding(BlockedChoice, p.Name, "Pool %s cannot use all its choices. %s", p.Name, p.explain(blocked)),
		}
	}
	return nil
}

// explain names every choice, and says each cause once.
func (p poolFacts) explain(choices []ChoiceStatus) string {
	var sentences []string
	for _, same := range wording.GroupBy(choices, func(c ChoiceStatus) instance.Cause { return c.CannotGrow.Cause }) {
		o := same[0].CannotGrow
		cause, offers := causes[o.Cause], strings.Join(wording.Each(same, ChoiceStatus.offer), ", ")
		sentence := fmt.Sprintf("%s%s%s: %s",
			strings.ToUpper(cause.words[:1]), cause.words[1:], wording.Lasting(p.Now, o.Since), offers)
		if o.Cause != instance.CauseStock { // Hetzner's message adds nothing to "sold out".
			sentence += " (" + wording.OneLine(o.Message) + ")"
		}
		sentences = append(sentences, sentence+". "+cause.wayOut+".")
	}
	return strings.Join(sentences, " ")
}

func (p poolFacts) joinFindings() []Finding {
	if _, explained := p.AddressHistory.Suspects(p.Project(p.Pool.Pool).Addresses); explained {
		return nil
	}
	var facts []string
	if u := p.Unjoined; u.Servers > 0 {
		facts = append(facts, fmt.Sprintf("The autoscaler has removed %s in the last %s.",
			wording.Count(u.Servers, "such server"), wording.Age(p.Now, u.Since)))
	}
	// The autoscaler never removes those that the pool's min needs.
	if overdue := p.withProblem(policy.Problem(policy.NeverJoined)); len(overdue) > 0 {
		facts = append(facts,
			fmt.Sprintf("Still no Node after %s: %s.", wording.Span(p.Timings.JoinTime(p.Pool.Pool)), namesOf(overdue)))
	}
	if len(facts) == 0 {
		return nil
	}
	if p.Unjoined.Cautious() {
		facts = append(facts, "The pool creates one server at a time until one joins or its config changes.")
	}
	return []Finding{newFinding(NeverJoined, p.Name, "Pool %s has servers that never joined the cluster. %s %s.",
		p.Name, strings.Join(facts, " "), causes[instance.CauseNeverJoined].wayOut)}
}
