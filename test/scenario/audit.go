package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// leakTime is how long a server may be billed without being a Ready Node. The longest pause of a repair fits in it.
const leakTime = 6 * time.Hour

// audit checks the promises of bad days at every step.
type audit struct {
	*troubles
	lives map[int64]*life
	// choices are what each pool can buy.
	choices map[string][]config.Offer
	// soldOutAt is when each pool last had nothing to buy.
	soldOutAt   map[string]time.Time
	longestWait time.Duration
}

// life is what has become of one server.
type life struct {
	simulator.Server
	seen, worked      time.Time
	ranPod, hasVolume bool
}

func newAudit(w *World, t *troubles) *audit {
	a := &audit{
		troubles: t, lives: map[int64]*life{}, choices: map[string][]config.Offer{}, soldOutAt: map[string]time.Time{},
	}
	for _, pool := range w.Status().Pools {
		for _, c := range pool.Choices {
			offer := config.Offer{ServerType: c.ServerType, Location: c.Location}
			a.choices[pool.Name] = append(a.choices[pool.Name], offer)
		}
	}
	w.EachStep(func() {
		a.checkServers()
		a.checkPendingPods()
	})
	return a
}

func (a *audit) fail(format string, args ...any) {
	recent := strings.Join(a.diary[max(len(a.diary)-8, 0):], "\n")
	a.Fatalf("%s\n%s\n%s", fmt.Sprintf(format, args...), recent, a.describe())
}

func (a *audit) checkServers() {
	now := time.Now()
	for _, s := range a.Cloud.Servers() {
		if a.lives[s.ID] == nil {
			a.lives[s.ID] = &life{worked: now}
		}
		l := a.lives[s.ID]
		if l.Server, l.seen = s, now; s.UserData != theirUserData && now.Sub(l.worked) > leakTime {
			a.fail("%s has been billed for %s without being a Ready Node", s.Name, leakTime)
		}
	}
	for _, n := range a.workers() {
		l := a.lives[n.Server]
		hasPods := slices.ContainsFunc(n.Pods, func(p *kube.Pod) bool { return !p.IsStopping() })
		l.ranPod = l.ranPod || hasPods
		l.hasVolume = l.hasVolume ||
			slices.ContainsFunc(n.Pods, func(p *kube.Pod) bool { return p.Workload.LocalVolume })
		if n.IsReady() {
			l.worked = now
		}
		deleted := l.Status == simulator.Deleting || l.seen.Before(now)
		if works := n.IsReady() && a.healthOf(l.Server) == kube.Healthy; deleted && (works && hasPods || l.hasVolume) {
			a.fail("%s was deleted with its pods or its volume", n.Name)
		}
	}
}

func (a *audit) checkPendingPods() {
	now := time.Now()
	for name, offers := range a.choices {
		if !slices.ContainsFunc(offers, func(o config.Offer) bool { return a.soldOut[o] == 0 }) {
			a.soldOutAt[name] = now
		}
	}
	for _, p := range a.Snapshot().Pending {
		if p.Workload.LocalVolume { // It fits no server that could be bought.
			continue
		}
		soldOutAt := a.soldOutAt[cmp.Or(p.Spec.NodeSelector["pool"], "web")]
		wait := min(now.Sub(p.CreationTimestamp.Time), now.Sub(soldOutAt))
		if a.longestWait = max(a.longestWait, wait); wait >= time.Hour {
			a.fail("pod %s has been Pending for an hour, although a server could be bought", p.Name)
		}
	}
}

// conclude is for when the troubles have long been over.
func (a *audit) conclude() {
	require.Empty(a, a.Snapshot().Pending)
	require.Equal(a, 2, a.count(ofUserData(theirUserData)))
	require.False(a, slices.ContainsFunc(a.Cloud.Deleted(), ofUserData(theirUserData)))
	for _, s := range a.Cloud.Servers() {
		if s.UserData != theirUserData && time.Since(a.lives[s.ID].worked) > 15*time.Minute {
			a.fail("%s is left over", s.Name)
		}
	}

	var bill, wasted float64
	for _, l := range a.lives {
		if l.UserData == theirUserData {
			continue
		}
		cost := billOf(1, l.Type, l.seen.Sub(l.Created)+step)
		if bill += cost; !l.ranPod {
			wasted += cost
		}
	}
	a.Logf("%d troubles, %d servers, billed %.2f, of which %.1f%% for servers that never ran a pod; longest wait %s",
		len(a.diary), len(a.lives), bill, 100*wasted/bill, a.longestWait.Round(time.Minute))
	require.Less(a, wasted/bill, 0.05)
}
