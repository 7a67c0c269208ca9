package controller

import (
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
)

const (
	// longestAction is the last resort: an action whose end nothing has shown counts as ended after it.
	longestAction = 10 * time.Minute
	// firewallWatch keeps the poller's keys for firewall actions apart from those of instances.
	firewallWatch = 1 << 63
)

// attemptPhase says whether a change may be under way at Hetzner.
type attemptPhase int

const (
	// idle: it is not. It was put off or refused, or its action has ended.
	idle attemptPhase = iota
	// followed: its action runs, and the poller will report the end.
	followed
	// unconfirmed: a removal got an unclear answer, or its action cannot be polled. A firewall
	// looks the same until it is gone. An addition needs no such phase, as lists show it pending.
	unconfirmed
)

// attempt is a change that has been tried, and that no reading has shown done yet.
type attempt struct {
	backoff
	phase attemptPhase
	since time.Time
	// watch is the poller's key while the attempt is followed, and outcome is what the poller says.
	watch   uint64
	outcome atomic.Pointer[error]
}

func (a *attempt) enter(phase attemptPhase) { a.phase, a.since = phase, time.Now() }

func (a *attempt) loseSightOf(c drift.FirewallChange) {
	if c.Remove {
		a.enter(unconfirmed)
	} else {
		a.enter(idle)
	}
}

type attempts map[drift.FirewallChange]*attempt

func (as attempts) at(c drift.FirewallChange) *attempt {
	if as[c] == nil {
		as[c] = &attempt{}
	}
	return as[c]
}

// settle confirms the removals that a reading shows done, and forgets what is neither wanted nor under way.
func (as attempts) settle(byServer map[int64][]int64, changes []drift.FirewallChange) {
	for c, a := range as {
		if a.phase == unconfirmed && !slices.Contains(byServer[c.Server], c.Firewall) {
			a.enter(idle)
		}
	}
	wanted := setOf(changes)
	maps.DeleteFunc(as, func(c drift.FirewallChange, a *attempt) bool { return !wanted[c] && a.phase == idle })
}

// due returns the changes that need not wait.
func (as attempts) due(changes []drift.FirewallChange) []drift.FirewallChange {
	wanted, busy, losing := setOf(changes), map[int64]bool{}, map[int64]bool{}
	for c, a := range as {
		switch {
		case a.phase == followed:
			busy[c.Server] = true
		case a.phase == unconfirmed && !wanted[c]: // The firewall that may be going is one that is now counted on.
			losing[c.Server] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c drift.FirewallChange) bool {
		return busy[c.Server] || c.Remove && losing[c.Server] || as[c] != nil && !as[c].isOver()
	})
}

func setOf(changes []drift.FirewallChange) map[drift.FirewallChange]bool {
	set := make(map[drift.FirewallChange]bool, len(changes))
	for _, c := range changes {
		set[c] = true
	}
	return set
}

// followAction has the poller follow the action of a change that was accepted.
func (s *firewallSync) followAction(c drift.FirewallChange, actions []*hcloud.Action) {
	a := s.attempts.at(c)
	a.extend(time.Now(), maxPause)
	i := slices.IndexFunc(actions, func(action *hcloud.Action) bool { return slices.Contains(hetznerapi.ServersOf(action), c.Server) })
	if i < 0 {
		a.loseSightOf(c)
		return
	}
	a.enter(followed)
	a.watch = firewallWatch | uint64(actions[i].ID)
	a.outcome.Store(nil)
	s.poller.Follow(a.watch, []int64{actions[i].ID}, hetznerapi.Eager, func(err error) { a.outcome.Store(&err) })
}

func (s *firewallSync) collectOutcomes() {
	failed, errs := map[drift.FirewallStep][]drift.FirewallChange{}, map[drift.FirewallStep]error{}
	for c, a := range s.attempts {
		outcome := a.outcome.Swap(nil)
		if a.phase == idle || outcome == nil && time.Since(a.since) < longestAction {
			continue
		}
		s.poller.Forget(a.watch)
		s.outdated = true
		a.enter(idle)
		switch {
		case outcome == nil:
		case errors.Is(*outcome, hetznerapi.ErrLost):
			a.loseSightOf(c)
		case *outcome != nil:
			failed[c.FirewallStep], errs[c.FirewallStep] = append(failed[c.FirewallStep], c), *outcome
		case !c.Remove:
			s.Fleet.FirewallApplied(c.Server, c.Firewall)
		}
	}
	for step, changes := range failed {
		s.logFailure(step, changes, hetznerapi.Redact(errs[step], s.api.Token()))
	}
}
