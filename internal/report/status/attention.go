package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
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
	Trial              Kind = "trial"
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

// urgency lists the kinds that are about a pool, so that one that cannot grow comes before another's drift.
var urgency = []Kind{
	Stuck, NeverJoined, FailedAddress, FailedImage, FailedDeletion, RepeatedRepairs, Unhealthy, UnlikeTemplate,
	ReplacingStopped, ReplacementGivenUp, BlockedChoice, Drifted, OtherProviderID,
}

// mostUrgentFirst puts the provider's own findings before all of those.
func mostUrgentFirst(a, b Finding) int {
	return slices.Index(urgency, a.Kind) - slices.Index(urgency, b.Kind)
}

func (st *Status) findf(kind Kind, pool, format string, args ...any) {
	st.Attention = append(st.Attention,
		Finding{kind, pool, fmt.Sprintf(format, args...), slices.Contains(failing, kind)})
}

func (p poolFacts) findf(kind Kind, format string, args ...any) {
	p.st.findf(kind, p.Name, format, args...)
}

func (st *Status) checkProvider(view *kubeview.Snapshot) {
	p := st.Provider
	if p.Standby {
		called := "no autoscaler has called it"
		if !p.LastCall.IsZero() {
			called = "the autoscaler last called it " + wording.Age(st.Time, p.LastCall) + " ago"
		}
		st.findf(Standby, "",
			"This provider is on standby, so its list of servers is %s old: %s. Ask the replica that leads; "+
				"if there is no other, see the autoscaler's log.", wording.Age(st.Time, p.Listed), called)
	} else if p.ListStale {
		st.findf(StaleList, "",
			"The list of servers is %s old (%s). Check the token, the request budget and Hetzner's status page.",
			wording.Age(st.Time, p.Listed), cmp.Or(p.ListError, "a newer one is still waiting"))
	}
	if stale, isStale := view.Stale(); isStale {
		st.findf(StaleView, "",
			"The view of the cluster has been stale%s (%s), so no node is removed or replaced. "+
				"Pools still grow. Check the API server, and the provider's rights.",
			wording.Lasting(st.Time, stale.Since), wording.OneLine(stale.Reason))
	}
	for _, file := range p.RejectedFiles {
		st.findf(RejectedFile, "",
			"The changed %s file was rejected, and the last good one stays in effect. "+
				"Look for \"Rejected a changed file\" in the provider's log, and correct it.", file)
	}
	if n := p.UnknownPoolServers; n > 0 {
		st.findf(UnknownPools, "",
			"Pools that are not configured had %s at the last hourly look, billed and never scaled down. "+
				"Configure those pools, or delete the servers.", wording.Count(n, "server"))
	}
	st.checkOwnership()
	if p.PodCostError != "" {
		st.findf(PodCostsRefused, "",
			"The provider cannot set or remove the deletion costs of scaleDown.compact (%s). Scaling goes on. "+
				"It needs the right to patch pods. The chart grants that while a pool has the key, even as false; "+
				"elsewhere, apply examples/compact.yaml.", wording.OneLine(p.PodCostError))
	}
}

func (p poolFacts) check(status PoolStatus) {
	p.checkGrowth(status.Choices[:len(p.Choices())])
	p.checkJoining()
	p.checkImages()
	p.checkAddresses()
	p.checkDeletions()
	p.checkStreak()
	p.checkHealth()
	p.checkReplacements()
	p.checkDrift()
	p.checkProviderIDs()
}

// checkGrowth reports a pool that no choice can grow, or else its misconfigured choices.
// A choice that has only failed is not reported while another one can grow.
func (p poolFacts) checkGrowth(choices []ChoiceStatus) {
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
		p.findf(Stuck, "Pool %s cannot grow. %s", p.Name, p.explain(hindered))
	case len(blocked) > 0:
		p.findf(BlockedChoice, "Pool %s cannot use all its choices. %s", p.Name, p.explain(blocked))
	}
}

// explain names every choice, and says each cause once.
func (p poolFacts) explain(choices []ChoiceStatus) string {
	var sentences []string
	for _, same := range lo.PartitionBy(choices, func(c ChoiceStatus) instance.Cause { return c.CannotGrow.Cause }) {
		o := same[0].CannotGrow
		cause, offers := causes[o.Cause], lo.Map(same, func(c ChoiceStatus, _ int) string { return c.offer() })
		sentence := strings.ToUpper(cause.words[:1]) + cause.words[1:] +
			wording.Lasting(p.Now, o.Since) + ": " + strings.Join(offers, ", ")
		if o.Cause != instance.CauseStock { // Hetzner's message adds nothing to "sold out".
			sentence += " (" + wording.OneLine(o.Message) + ")"
		}
		sentences = append(sentences, sentence+". "+cause.wayOut+".")
	}
	return strings.Join(sentences, " ")
}

func (p poolFacts) checkJoining() {
	if _, explained := p.AddressHistory.Suspects(p.Project.Addresses); explained {
		return
	}
	var facts []string
	if u := p.Unjoined; u.Servers > 0 {
		facts = append(facts, fmt.Sprintf("The autoscaler has removed %s in the last %s.",
			wording.Count(u.Servers, "such server"), wording.Age(p.Now, u.Since)))
	}
	// The autoscaler never removes those that the pool's min needs.
	if overdue := p.withProblem(policy.Problem(policy.NeverJoined)); len(overdue) > 0 {
		facts = append(facts,
			fmt.Sprintf("Still no Node after %s: %s.", wording.Span(p.JoinTime), namesOf(overdue)))
	}
	if len(facts) == 0 {
		return
	}
	if p.Unjoined.Cautious() {
		facts = append(facts, "The pool creates one server at a time until one joins or its config changes.")
	}
	p.findf(NeverJoined, "Pool %s has servers that never joined the cluster. %s %s.",
		p.Name, strings.Join(facts, " "), causes[instance.CauseNeverJoined].wayOut)
}
