package firewallsync

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/firewall"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// longestAction is the last resort: an action whose end nothing has shown counts as ended after it.
const longestAction = 10 * time.Minute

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
	phase attemptPhase
	// since is when it entered the phase, and due when it may be tried again.
	since, due time.Time
	logged     bool
	// watch is the poller's key while the attempt is followed, and outcome is what the poller says.
	watch   uint64
	outcome atomic.Pointer[error]
}

func (a *attempt) enter(phase attemptPhase) { a.phase, a.since = phase, time.Now() }

func (a *attempt) loseSightOf(change firewall.Change) {
	if change.Remove {
		a.enter(unconfirmed)
	} else {
		a.enter(idle)
	}
}

type attempts map[firewall.Change]*attempt

func (as attempts) at(change firewall.Change) *attempt {
	if as[change] == nil {
		as[change] = &attempt{}
	}
	return as[change]
}

func (c *Controller) postpone(change firewall.Change, limit time.Duration) {
	c.attempts.at(change).due = time.Now().Add(min(c.backoff.When(change), limit))
}

// settle confirms the removals that a reading shows done, and forgets what is neither wanted nor under way.
func (c *Controller) settle(byServer map[int64][]int64, changes []firewall.Change) {
	wanted := sets.New(changes...)
	for change, a := range c.attempts {
		if a.phase == unconfirmed && !slices.Contains(byServer[change.Server], change.Firewall) {
			a.enter(idle)
		}
		if a.phase == idle && !wanted.Has(change) {
			delete(c.attempts, change)
			c.backoff.Forget(change)
		}
	}
}

// due returns the changes that need not wait.
func (as attempts) due(changes []firewall.Change) []firewall.Change {
	wanted, busy, losing := sets.New(changes...), map[int64]bool{}, map[int64]bool{}
	for change, a := range as {
		switch {
		case a.phase == followed:
			busy[change.Server] = true
			// The firewall that may be going is one that is now counted on.
		case a.phase == unconfirmed && !wanted.Has(change):
			losing[change.Server] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(change firewall.Change) bool {
		return busy[change.Server] || change.Remove && losing[change.Server] ||
			as[change] != nil && time.Now().Before(as[change].due)
	})
}

// followAction has the poller follow the action of a change that was accepted.
func (c *Controller) followAction(change firewall.Change, actions []*hcloud.Action) {
	c.postpone(change, maxPause)
	a := c.attempts[change]
	i := slices.IndexFunc(actions, func(action *hcloud.Action) bool {
		return slices.Contains(hetznerapi.ServersOf(action), change.Server)
	})
	if i < 0 {
		a.loseSightOf(change)
		return
	}
	a.enter(followed)
	a.watch = uint64(actions[i].ID)
	a.outcome.Store(nil)
	c.poller.Follow(a.watch, []int64{actions[i].ID}, hetznerapi.Eager, func(err error) { a.outcome.Store(&err) })
}

func (c *Controller) collectOutcomes() {
	failed, errs := map[firewall.Step][]firewall.Change{}, map[firewall.Step]error{}
	for change, a := range c.attempts {
		outcome := a.outcome.Swap(nil)
		if a.phase == idle || outcome == nil && time.Since(a.since) < longestAction {
			continue
		}
		c.poller.Forget(a.watch)
		c.outdated = true
		a.enter(idle)
		switch {
		case outcome == nil:
		case errors.Is(*outcome, hetznerapi.ErrLost):
			a.loseSightOf(change)
		case *outcome != nil:
			failed[change.Step], errs[change.Step] = append(failed[change.Step], change), *outcome
		case !change.Remove:
			c.Fleet.FirewallApplied(change.Server, change.Firewall)
		}
	}
	for step, changes := range failed {
		c.logFailure(step, changes, hetznerapi.Redact(errs[step], c.API.Token()))
	}
}
