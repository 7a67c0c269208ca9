package policy

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
)

// The reasons to replace a server that are no values of replace.when.
const (
	ForMaxAge     = "maxAge"
	ForAnnotation = "annotation"
)

// A method is the policy for one reason to replace a server.
type method struct {
	reason  string
	applies func(poolReview, Member) bool
	// waits says why the reason is not acted on yet. It may be nil.
	waits func(poolReview, Member) string
	// target picks the servers to buy, or says why there are none.
	target func(poolReview, Member) (target, string)
	// urgent ignores the pool's windows.
	urgent bool
}

// methods are tried in this order, and the first that has a target is acted on.
var methods = []method{
	{reason: string(config.ReplaceUnhealthy), applies: isUnhealthy, waits: tooManyAreUnhealthy, target: anyPrice, urgent: true},
	{reason: string(config.ReplaceFallback), applies: isOnFallback, waits: mayGoByItself, target: earlierChoice},
	forDrift(config.ReplaceServerType, drift.ServerType, drift.Location),
	forDrift(config.ReplaceImage, drift.Image),
	forDrift(config.ReplaceCloudInit, drift.CloudInit),
	forDrift(config.ReplaceAddresses, drift.Addresses),
	{reason: string(config.ReplaceOversized), applies: isOversized, target: smallerChoice},
	{reason: ForMaxAge, applies: isTooOld, target: samePrice},
	{reason: ForAnnotation, applies: isAnnotated, target: samePrice, urgent: true},
}

// ReasonsToReplace returns why a pool wants a server replaced, whether or not it can be just now.
func (w World) ReasonsToReplace(pool fleet.Pool, m Member) (reasons []string) {
	for _, method := range w.lookAt(pool).methodsFor(m) {
		reasons = append(reasons, method.reason)
	}
	return reasons
}

func (p poolReview) methodsFor(m Member) (applicable []method) {
	if m.Phase != instance.Running || m.IsNew() || len(p.Choices()) == 0 {
		return nil
	}
	for _, method := range methods {
		if method.applies(p, m) {
			applicable = append(applicable, method)
		}
	}
	return applicable
}

func (p poolReview) asksFor(reason config.ReplaceReason) bool {
	return slices.Contains(p.Replace.When, reason)
}

func forDrift(when config.ReplaceReason, differences ...drift.Reason) method {
	applies := func(p poolReview, m Member) bool { return p.asksFor(when) && m.HasDrifted(differences...) }
	return method{reason: string(when), applies: applies, target: samePrice}
}

func isTooOld(p poolReview, m Member) bool {
	return p.Replace.MaxAge > 0 && p.Now.Sub(m.Server.Created) > p.Replace.MaxAge
}

func isAnnotated(_ poolReview, m Member) bool { return m.Node.ReplaceRequested }

func isOnFallback(p poolReview, m Member) bool {
	return p.asksFor(config.ReplaceFallback) && m.OnFallback()
}

// mayGoByItself spares a node that the autoscaler is likely to remove soon, at no cost.
func mayGoByItself(p poolReview, m Member) string {
	switch {
	case p.Now.Sub(m.Server.Created) < p.Timings.FirstHour:
		return "a server is left on its fallback for its first hour"
	case m.Seen != nil && m.Seen.Empty():
		return "an empty node is left on its fallback"
	}
	return ""
}

func isUnhealthy(p poolReview, m Member) bool {
	// A repair goes on after a restart, which may have forgotten since when the server is off.
	lasted := p.Now.Sub(m.HealthSince) >= p.Replace.UnhealthyTime || m.Replacement.Phase.UnderWay()
	return p.asksFor(config.ReplaceUnhealthy) && m.Health.IsBroken() && lasted
}

// tooManyAreUnhealthy suspects the network or the control plane, which new servers do not mend.
func tooManyAreUnhealthy(p poolReview, _ Member) string {
	size, broken := 0, 0
	for _, m := range p.members {
		if m.IsNew() {
			continue
		}
		size++
		if m.Health.IsBroken() {
			broken++
		}
	}
	if fifth := (size + 4) / 5; broken > fifth {
		return "more than a fifth of the pool is unhealthy, which looks like a fault of the cluster and not of its servers"
	}
	return ""
}
