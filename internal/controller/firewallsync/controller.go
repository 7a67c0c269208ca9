// Package firewallsync keeps the firewalls of running servers as their pools ask.
// That is no step in the life of one instance, since one request serves many servers.
package firewallsync

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/firewall"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

const (
	// syncPeriod is how often the fleet is looked at, which costs no request.
	syncPeriod = 5 * time.Second
	// maxUnseen is how long a removed firewall may go unnoticed. Lists are
	// usually quicker; where they are not, the firewalls are read instead.
	maxUnseen = 80 * time.Second
	// rereadPeriod is how soon a change of selectors is seen that no server shows.
	rereadPeriod = 15 * time.Minute
	// The pause after a failure doubles from firstPause, up to one of the other two.
	firstPause, maxPauseInOutage, maxPause = 15 * time.Second, 5 * time.Minute, time.Hour
)

// reading is the project's firewalls as last read. It is never modified.
type reading struct {
	all    firewall.Project
	config *resolve.Config
	at     time.Time
}

// Options are what a Controller works with.
type Options struct {
	Fleet *fleet.Fleet
	API   *hetznerapi.Client
	Log   klog.Logger
	// Propose returns the next changes for a pool's servers, and why others cannot be made.
	Propose func(*resolve.Group, []instance.Instance, firewall.Project) ([]firewall.Change, []firewall.Problem)
	// ResolveAgain asks for a config whose names have been looked up anew.
	ResolveAgain func()
	// Listed returns when the last good list of servers ended.
	Listed func() time.Time
}

// Controller makes the proposed changes. Only its field reading is shared between goroutines.
type Controller struct {
	Options
	poller  *hetznerapi.Poller
	reading atomic.Pointer[reading]
	// backoff spaces the tries of each change, and under the zero Change those of a reading.
	backoff  workqueue.TypedRateLimiter[firewall.Change]
	nextRead time.Time
	// outdated is set once an action has ended since the reading.
	outdated bool
	attempts attempts
	told     sets.Set[firewall.Problem]

	term            leader.Term
	termSince       time.Time
	actionsUnlisted sync.Once
}

// New returns a Controller, which works while Run runs.
func New(opts Options) *Controller {
	return &Controller{
		Options: opts, poller: hetznerapi.NewPoller(opts.API), attempts: attempts{},
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[firewall.Change](firstPause, maxPause),
	}
}

// Of returns the project's firewalls if they are kept current for a pool, and otherwise none.
func (c *Controller) Of(pool *config.Pool) firewall.Project {
	if reading := c.reading.Load(); reading != nil && pool.FirewallSync != "" {
		return reading.all
	}
	return firewall.Project{}
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var polling sync.WaitGroup
	defer polling.Wait()
	polling.Go(func() { c.poller.Run(ctx) })
	for hetznerapi.Sleep(ctx, syncPeriod) == nil {
		c.collectOutcomes()
		if c.Fleet.MayWrite() && len(c.syncingPools()) > 0 {
			c.round(hetznerapi.InBackground(ctx))
		}
	}
}

// round writes only on the strength of a reading that it has just made.
func (c *Controller) round(ctx context.Context) {
	if term := c.Fleet.Term(); term != c.term || c.termSince.IsZero() {
		c.term, c.termSince = term, time.Now()
	}
	if time.Now().Before(c.nextRead) || !c.needsReading() {
		return
	}
	// In this order, a removal that is no longer listed as running shows in the reading.
	cleared := c.clearForRemoval(ctx)
	if !c.read(ctx) {
		return
	}
	changes, problems := c.propose()
	c.logProblems(problems)
	c.settle(c.reading.Load().all.ByServer, changes)
	mustWait := func(change firewall.Change) bool { return change.Remove && !cleared[change.Server] }
	c.send(ctx, slices.DeleteFunc(c.attempts.due(changes), mustWait))
}

// clearForRemoval returns the servers that are due a removal and have no firewall action running, and
// puts off the other removals. An earlier leader, or a person, may be removing the firewall that is to stay.
func (c *Controller) clearForRemoval(ctx context.Context) (cleared map[int64]bool) {
	if c.reading.Load() == nil {
		return nil
	}
	changes, _ := c.propose()
	removals := slices.DeleteFunc(c.attempts.due(changes), func(change firewall.Change) bool { return !change.Remove })
	if len(removals) == 0 {
		return nil
	}
	busy, complete, err := c.API.ServersInFirewallActions(hetznerapi.OnlyIf(ctx, c.Fleet.MayWrite))
	if hetznerapi.WasWithdrawn(ctx, err) {
		return nil
	}
	if err != nil {
		complete = time.Since(c.termSince) >= longestAction
		c.actionsUnlisted.Do(func() {
			c.Log.Error(err, "Could not list the running firewall actions; "+
				"until that works, removals wait after each restart", "wait", longestAction)
		})
	}
	cleared = map[int64]bool{}
	for _, change := range removals {
		if complete && !busy[change.Server] {
			cleared[change.Server] = true
		} else {
			c.postpone(change, maxPauseInOutage)
		}
	}
	return cleared
}

// syncingPools returns the first choice of each pool that asks. A pool's choices share their firewalls.
func (c *Controller) syncingPools() (groups []*resolve.Group) {
	current := c.Fleet.Config()
	for _, pool := range current.Pools {
		if pool.FirewallSync != "" {
			groups = append(groups, current.Groups[pool.Name][0])
		}
	}
	return groups
}

func (c *Controller) propose() (changes []firewall.Change, problems []firewall.Problem) {
	for _, g := range c.syncingPools() {
		more, inTheWay := c.Propose(g, c.Fleet.Instances(g.Pool.Name), c.reading.Load().all)
		changes, problems = append(changes, more...), append(problems, inTheWay...)
	}
	return changes, problems
}

func (c *Controller) needsReading() bool {
	last := c.reading.Load()
	if last == nil || c.outdated || last.config != c.Fleet.Config() {
		return true
	}
	if age := time.Since(last.at); age >= rereadPeriod || min(age, time.Since(c.Listed())) >= maxUnseen {
		return true
	}
	changes, problems := c.propose()
	return len(c.attempts.due(changes)) > 0 ||
		!c.told.HasAll(problems...) ||
		slices.ContainsFunc(c.syncingPools(), c.hasUnexplainedFirewall)
}

// hasUnexplainedFirewall reports whether a list shows a firewall on a member that
// neither the pool nor the reading accounts for. A selector may have applied it.
func (c *Controller) hasUnexplainedFirewall(g *resolve.Group) bool {
	byServer := c.reading.Load().all.ByServer
	return slices.ContainsFunc(c.Fleet.Instances(g.Pool.Name), func(in instance.Instance) bool {
		return in.Phase == instance.Running && slices.ContainsFunc(in.Server.Firewalls, func(id int64) bool {
			return !g.HasFirewall(id) && !slices.Contains(byServer[in.Server.ID], id)
		})
	})
}

func (c *Controller) read(ctx context.Context) (ok bool) {
	current, sent := c.Fleet.Config(), c.Fleet.Tick()
	all, err := c.API.Firewalls(hetznerapi.OnlyIf(ctx, c.Fleet.MayWrite))
	switch {
	case err == nil:
		reading := &reading{firewall.Index(all), current, time.Now()}
		c.Fleet.SawFirewalls(reading.all.ByServer, sent)
		c.reading.Store(reading)
		c.backoff.Forget(firewall.Change{})
		c.outdated = false
	case !hetznerapi.WasWithdrawn(ctx, err):
		c.nextRead = time.Now().Add(min(c.backoff.When(firewall.Change{}), pauseLimit(err)))
		if c.backoff.NumRequeues(firewall.Change{}) == 1 {
			c.Log.Error(err, "Could not read the firewalls, so none is synced; still trying")
		}
	}
	return err == nil
}

// logProblems logs each problem once for as long as it lasts.
func (c *Controller) logProblems(problems []firewall.Problem) {
	before := c.told
	c.told = sets.New(problems...)
	for _, p := range problems {
		if before.Has(p) {
			continue
		}
		if p.Server == "" {
			c.Log.Error(nil, "Cannot sync a pool's firewalls", "pool", p.Pool, "reason", p.Reason)
		} else {
			c.Log.Error(nil, "Cannot sync a server's firewalls", "pool", p.Pool, "server", p.Server, "reason", p.Reason)
		}
		if p.Lost {
			c.ResolveAgain() // It may have been made again, with another id.
		}
	}
}

// pauseLimit is lower after a fault that may pass by itself.
func pauseLimit(err error) time.Duration {
	if hetznerapi.ClassOf(err).Transient() {
		return maxPauseInOutage
	}
	return maxPause
}
