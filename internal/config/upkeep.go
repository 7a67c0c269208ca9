package config

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/samber/lo"
)

const (
	// shortestMaxAge bounds the waste: old and new server overlap, so each
	// replacement can cost one more paid hour.
	shortestMaxAge = 6 * time.Hour
	// defaultUnhealthyTime outlasts a reboot or a restart of the kubelet.
	defaultUnhealthyTime = 10 * time.Minute
	// shortestUnhealthyTime keeps one missed heartbeat from costing a server.
	shortestUnhealthyTime = time.Minute
	// paidHourUnneededTime is short, so that a node can wait until late in its hour.
	paidHourUnneededTime = 2 * time.Minute
)

// ReplaceReason is why a server may be replaced.
type ReplaceReason string

// The values of replace.when.
const (
	ReplaceFallback   ReplaceReason = "fallback"
	ReplaceImage      ReplaceReason = "image"
	ReplaceCloudInit  ReplaceReason = "cloudInit"
	ReplaceServerType ReplaceReason = "serverType"
	ReplaceAddresses  ReplaceReason = "addresses"
	ReplaceUnhealthy  ReplaceReason = "unhealthy"
	ReplaceOversized  ReplaceReason = "oversized"
)

// ReplaceReasons are all the values of replace.when.
var ReplaceReasons = []ReplaceReason{
	ReplaceFallback, ReplaceImage, ReplaceCloudInit, ReplaceServerType,
	ReplaceAddresses, ReplaceUnhealthy, ReplaceOversized,
}

// Replace says which running servers are replaced.
type Replace struct {
	When []ReplaceReason
	// MaxAge is zero if age is no reason.
	MaxAge time.Duration
	// MaxSurge is how many go at once, and the most by which the pool may pass its max.
	MaxSurge int
	// UnhealthyTime is how long a server is NotReady or off before it counts as unhealthy. It is always set.
	UnhealthyTime time.Duration
	// Interval is the pause between one replacement and the next.
	Interval time.Duration
	// Windows says when replacements may start.
	Windows Windows
	// Paused starts no replacement, and lets those under way finish.
	Paused bool
}

// Enabled reports whether the pool gives a reason to replace servers. An annotated Node needs none.
func (r Replace) Enabled() bool { return len(r.When) > 0 || r.MaxAge > 0 }

// FirewallSync says how running servers follow the pool's firewalls. It is empty when they do not.
type FirewallSync string

// The values of firewallSync.
const (
	FirewallSyncAdd   FirewallSync = "add"
	FirewallSyncExact FirewallSync = "exact"
)

// ScaleDown holds a pool's own scale-down settings. Where one is nil, the autoscaler's applies.
type ScaleDown struct {
	UnneededTime, UnreadyTime *time.Duration
	UtilizationThreshold      *float64
	KeepPaidHour              bool
	// Compact marks the pods of the nodes that should go next, so that ReplicaSets remove those first.
	Compact bool
}

func (l *loader) replace(path string, given *ReplaceConfig) Replace {
	written := lo.FromPtr(given)
	age, surge := l.duration(path+".maxAge", written.MaxAge), lo.FromPtrOr(written.MaxSurge, 1)
	replace := Replace{
		When:          l.replaceReasons(path+".when", written.When),
		MaxAge:        lo.FromPtr(age),
		MaxSurge:      int(surge),
		UnhealthyTime: lo.FromPtrOr(l.duration(path+".unhealthyTime", written.UnhealthyTime), defaultUnhealthyTime),
		Interval:      lo.FromPtr(l.duration(path+".interval", written.Interval)),
		Windows:       l.windows(path, written),
		Paused:        lo.FromPtr(written.Paused),
	}
	if replace.UnhealthyTime < shortestUnhealthyTime {
		l.fatalf(path+".unhealthyTime", "%s would replace a node for one missed heartbeat; give %s or more",
			written.UnhealthyTime, model.Duration(shortestUnhealthyTime))
	}
	if age != nil && *age < shortestMaxAge {
		l.fatalf(path+".maxAge",
			"%s would waste paid hours, as each replacement can cost one; give %s or more, or remove the key",
			written.MaxAge, model.Duration(shortestMaxAge))
	}
	if surge < 1 || surge > math.MaxInt32 {
		l.fatalf(path+".maxSurge",
			"%d is not a number of servers to replace at once; write a whole number from 1", surge)
	}
	switch {
	case given == nil || l.explained(path):
	case !replace.Enabled():
		l.noticef(path, "gives no reason, so no server is replaced by itself; "+
			"list reasons under when, such as %s, or set maxAge", examples["when"])
	case written.UnhealthyTime != "" && !slices.Contains(replace.When, ReplaceUnhealthy):
		l.noticef(path+".unhealthyTime", "repairs no node by itself; add %s to when", ReplaceUnhealthy)
	}
	return replace
}

func (l *loader) replaceReasons(path string, written []string) []ReplaceReason {
	names := lo.Map(ReplaceReasons, func(r ReplaceReason, _ int) string { return string(r) })
	var reasons []ReplaceReason
	for i, text := range written {
		switch name, known := lo.Find(names, func(name string) bool { return strings.EqualFold(name, text) }); {
		case text == "":
		case !known:
			l.fatalf(fmt.Sprintf("%s[%d]", path, i), "%s is not a reason; the reasons are %s",
				quoteShort(text, "the value"), Listed(names))
		case !slices.Contains(reasons, ReplaceReason(name)):
			reasons = append(reasons, ReplaceReason(name))
		}
	}
	return reasons
}

func (l *loader) firewallSync(where, written string, firewalls []Ref) FirewallSync {
	sync := FirewallSync(strings.ToLower(written))
	switch {
	case sync == "" || sync == "off" || sync == "false":
		return ""
	case sync != FirewallSyncAdd && sync != FirewallSyncExact:
		l.fatalf(where, "%s is not a way to sync; write add or exact, or remove the key",
			quoteShort(written, "the value"))
		return ""
	case len(firewalls) == 0 && !l.explained(strings.TrimSuffix(where, "firewallSync")+"firewalls"):
		l.noticef(where, "the pool has no firewalls to apply; list them under firewalls, or set %s", EnvFirewall)
	}
	return sync
}

func (l *loader) scaleDown(path string, written ScaleDownConfig) ScaleDown {
	s := ScaleDown{
		UnneededTime:         l.duration(path+".unneededTime", written.UnneededTime),
		UnreadyTime:          l.duration(path+".unreadyTime", written.UnreadyTime),
		UtilizationThreshold: (*float64)(written.UtilizationThreshold),
		KeepPaidHour:         lo.FromPtr(written.KeepPaidHour),
		Compact:              lo.FromPtr(written.Compact),
	}
	if share := s.UtilizationThreshold; share != nil && (*share < 0 || *share > 1) {
		l.fatalf(path+".utilizationThreshold", "%v is not from 0 to 1; write half as 0.5, or as \"50%%\"", *share)
	}
	if s.KeepPaidHour {
		s.UnneededTime = cmp.Or(s.UnneededTime, new(paidHourUnneededTime))
		if *s.UnneededTime >= time.Hour {
			l.noticef(path+".unneededTime",
				"%s leaves keepPaidHour no part of an hour to use; shorten it, or remove the key", written.UnneededTime)
		}
	}
	return s
}

func (l *loader) checkWithoutView(path string, pool *Pool) {
	const wayOut = "let serve watch the cluster (drop --watch-cluster=false, or give --kubeconfig)"
	if pool.Replace.Enabled() {
		l.fatalf(path+".replace", "needs a view of the cluster, and the provider has none; %s, or remove replace",
			wayOut)
	}
	if pool.ScaleDown.Compact {
		l.fatalf(path+".scaleDown.compact", "needs a view of the cluster, and the provider has none; %s, "+
			"or remove compact", wayOut)
	}
	if pool.ScaleDown.KeepPaidHour {
		l.noticef(path+".scaleDown.keepPaidHour", "the provider has no view of the cluster, so keepPaidHour also "+
			"keeps nodes that have pods, and those that were bought together must be drained together; "+
			"give cluster-autoscaler --max-drain-parallelism=10, as the chart does, or %s", wayOut)
	}
}

func (l *loader) maxNodeProvisionTime(where string, written Duration) *time.Duration {
	limit := l.duration(where, written)
	if limit != nil && *limit == 0 {
		l.fatalf(where, "%s gives a server no time to join; give a time such as 15m, or remove the key", written)
	}
	return limit
}

// duration is nil if the text is empty or wrong. It is never negative.
func (l *loader) duration(where string, text Duration) *time.Duration {
	if text == "" {
		return nil
	}
	parsed, err := model.ParseDuration(string(text))
	if err != nil {
		l.fatalf(where, "%s is not a duration; write whole numbers with units, such as %s",
			quoteShort(string(text), "the value"), exampleAt(where))
		return nil
	}
	return new(time.Duration(parsed))
}
