package replace

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/repair"
)

// A method is the policy for one reason to replace a server.
type method struct {
	reason  replacement.Reason
	applies func(*poolReview, member) bool
	// waits says why the reason is not acted on yet. It may be nil.
	waits func(*poolReview, member) cause
	// buy picks the servers to buy, or says why there are none.
	buy func(*poolReview, member) (purchase, cause)
	// urgent ignores the pool's windows.
	urgent bool
}

// methods are tried in this order, and the first that can buy is acted on.
var methods = []method{
	{reason: config.ReplaceUnhealthy, applies: isUnhealthy, waits: whyNoRepair, buy: anyPrice, urgent: true},
	{reason: config.ReplaceFallback, applies: isOnFallback, waits: mayGoByItself, buy: earlierChoice},
	forDrift(config.ReplaceServerType, drift.ServerType, drift.Location),
	forDrift(config.ReplaceImage, drift.Image),
	forDrift(config.ReplaceCloudInit, drift.CloudInit),
	forDrift(config.ReplaceAddresses, drift.Addresses),
	{reason: config.ReplaceOversized, applies: isOversized, buy: smallerChoice},
	{reason: replacement.ForMaxAge, applies: isTooOld, buy: samePrice},
	{reason: replacement.ForAnnotation, applies: isAnnotated, buy: samePrice, urgent: true},
}

// Reasons returns why a pool wants a server replaced, whether or not it can be just now.
func Reasons(p *policy.Pool, m policy.Member) (reasons []replacement.Reason) {
	for _, method := range (&poolReview{review: &review{}, pool: p}).methodsFor(m) {
		reasons = append(reasons, method.reason)
	}
	if m.Replacement.Reason == config.ReplaceOversized { // Only Review has its clock.
		reasons = append(reasons, config.ReplaceOversized)
	}
	return reasons
}

func (p *poolReview) methodsFor(m member) (applicable []*method) {
	if m.Phase != instance.Running || m.IsNew() || len(p.Choices()) == 0 {
		return nil
	}
	for i := range methods {
		if methods[i].applies(p, m) {
			applicable = append(applicable, &methods[i])
		}
	}
	return applicable
}

// methodOf returns the method that a replacement began with or, if that no longer applies, the first that does.
func (p *poolReview) methodOf(old member) (_ method, applies bool) {
	applicable := p.methodsFor(old)
	if len(applicable) == 0 {
		return method{}, false
	}
	i := slices.IndexFunc(applicable, func(m *method) bool { return m.reason == old.Replacement.Reason })
	return *applicable[max(i, 0)], true
}

func (p *poolReview) asksFor(reason replacement.Reason) bool {
	return slices.Contains(p.Replace.When, reason)
}

func forDrift(when replacement.Reason, differences ...drift.Reason) method {
	applies := func(p *poolReview, m member) bool { return p.asksFor(when) && m.HasDrifted(differences...) }
	return method{reason: when, applies: applies, buy: samePrice}
}

func isTooOld(p *poolReview, m member) bool {
	return p.Replace.MaxAge > 0 && p.Now.Sub(m.Server.Created) > p.Replace.MaxAge
}

func isAnnotated(_ *poolReview, m member) bool { return m.Node.ReplaceRequested }

func isOnFallback(p *poolReview, m member) bool {
	return p.asksFor(config.ReplaceFallback) && m.OnFallback()
}

// mayGoByItself spares a node that the autoscaler is likely to remove soon, at no cost.
func mayGoByItself(p *poolReview, m member) cause {
	if m.Seen != nil && m.Seen.Empty() {
		return replacement.Causef(replacement.Unneeded, "an empty node is left on its fallback")
	}
	if ends := m.Server.Created.Add(p.Timings.FirstHour); p.Now.Before(ends) {
		return replacement.Causef(replacement.Window, "a server is left on its fallback for its first hour, until %s",
			policy.FormatTime(ends))
	}
	return cause{}
}

func isUnhealthy(p *poolReview, m member) bool {
	// A repair goes on after a restart, which may have forgotten since when the server is off.
	record := m.Replacement
	lasted := p.Now.Sub(m.HealthSince) >= p.Replace.UnhealthyTime || record.Phase.UnderWay() || p.isPreview
	// It also goes on if the node recovers once its successor is paid for.
	// One that flaps would cost a server each time.
	isPaidFor := record.Reason == config.ReplaceUnhealthy && record.Phase.UnderWay() && record.Phase.HasServers()
	return p.asksFor(config.ReplaceUnhealthy) && (m.Health.IsBroken() && lasted || isPaidFor)
}

func whyNoRepair(p *poolReview, m member) cause {
	pause := repair.Streak(p.Backoffs.Repairs).Pause(m, p.Now)
	if pause.Exists() && p.canSpare(m) { // To wait would save nothing, and the autoscaler would remove it uncounted.
		pause = cause{}
	}
	return p.first(
		because(p.lingering > p.Bounds.Max, replacement.NoRoom,
			"more dead servers than the pool's max are still to be removed"),
		p.dead.Outage("the pool", p.census, p.Now),
		p.census.Outage("all pools", p.census, p.Now),
		pause,
	)
}
