package controller

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
)

const (
	// syncPeriod is how often the fleet is looked at, which costs no request.
	syncPeriod = 5 * time.Second
	// maxUnseen is how long a removed firewall may go unnoticed. Lists are
	// usually quicker; where they are not, the firewalls are read instead.
	maxUnseen = 80 * time.Second
	// rereadPeriod is how soon a change of selectors is seen that no server shows.
	rereadPeriod = 15 * time.Minute
)

// firewallReading is the project's firewalls as last read. It is never modified.
type firewallReading struct {
	all      drift.ProjectFirewalls
	byServer map[int64][]int64
	plan     *resolve.Config
	at       time.Time
}

// firewallSync keeps the firewalls of running servers as their pools ask. It is not a step of
// one instance, since a request serves many. Only the field reading is shared with other goroutines.
type firewallSync struct {
	*Controller
	reading atomic.Pointer[firewallReading]
	reads   backoff
	// outdated is set once an action has ended since the reading.
	outdated bool
	attempts attempts
	told     map[drift.Obstacle]bool

	term            leader.Term
	termSince       time.Time
	actionsUnlisted sync.Once
}

// Firewalls returns the project's firewalls if they are kept current for a pool, and otherwise none.
func (c *Controller) Firewalls(pool *config.Pool) drift.ProjectFirewalls {
	if reading := c.firewalls.reading.Load(); reading != nil && pool.FirewallSync != "" {
		return reading.all
	}
	return drift.ProjectFirewalls{}
}

func (s *firewallSync) run(ctx context.Context) {
	for hetznerapi.Sleep(ctx, syncPeriod) == nil {
		s.collectOutcomes()
		if s.Fleet.MayWrite() && len(s.syncingPools()) > 0 {
			s.round(hetznerapi.InBackground(ctx))
		}
	}
}

// round writes only on the strength of a reading that it has just made.
func (s *firewallSync) round(ctx context.Context) {
	if term := s.Fleet.Term(); term != s.term || s.termSince.IsZero() {
		s.term, s.termSince = term, time.Now()
	}
	if !s.reads.isOver() || !s.needsReading() {
		return
	}
	// In this order, a removal that is no longer listed as running shows in the reading.
	cleared := s.clearForRemoval(ctx)
	if !s.read(ctx) {
		return
	}
	changes, obstacles := s.propose()
	s.logObstacles(obstacles)
	s.attempts.settle(s.reading.Load().byServer, changes)
	s.send(ctx, slices.DeleteFunc(s.attempts.due(changes), func(c drift.FirewallChange) bool { return c.Remove && !cleared[c.Server] }))
}

// clearForRemoval returns the servers that are due a removal and have no firewall action running, and
// puts off the other removals. An earlier leader, or a person, may be removing the firewall that is to stay.
func (s *firewallSync) clearForRemoval(ctx context.Context) (cleared map[int64]bool) {
	if s.reading.Load() == nil {
		return nil
	}
	changes, _ := s.propose()
	removals := slices.DeleteFunc(s.attempts.due(changes), func(c drift.FirewallChange) bool { return !c.Remove })
	if len(removals) == 0 {
		return nil
	}
	busy, complete, err := s.api.ServersInFirewallActions(hetznerapi.OnlyIf(ctx, s.Fleet.MayWrite))
	if wasWithdrawn(ctx, err) {
		return nil
	}
	if err != nil {
		complete = time.Since(s.termSince) >= longestAction
		s.actionsUnlisted.Do(func() {
			s.Log.Error(err, "Could not list the running firewall actions; until that works, removals wait after each restart", "wait", longestAction)
		})
	}
	cleared, now := map[int64]bool{}, time.Now()
	for _, c := range removals {
		if complete && !busy[c.Server] {
			cleared[c.Server] = true
		} else {
			s.attempts.at(c).extend(now, maxPauseInOutage)
		}
	}
	return cleared
}

// syncingPools returns the first choice of each pool that asks. A pool's choices share their firewalls.
func (s *firewallSync) syncingPools() (groups []*resolve.Group) {
	current := s.Fleet.Config()
	for _, pool := range current.Pools {
		if pool.FirewallSync != "" {
			groups = append(groups, current.Groups[pool.Name][0])
		}
	}
	return groups
}

func (s *firewallSync) propose() (changes []drift.FirewallChange, obstacles []drift.Obstacle) {
	for _, g := range s.syncingPools() {
		c, o := drift.SyncFirewalls(g, s.Fleet.Instances(g.Pool.Name), s.reading.Load().all)
		changes, obstacles = append(changes, c...), append(obstacles, o...)
	}
	return changes, obstacles
}

func (s *firewallSync) needsReading() bool {
	last := s.reading.Load()
	if last == nil || s.outdated || last.plan != s.Fleet.Config() {
		return true
	}
	if age := time.Since(last.at); age >= rereadPeriod || min(age, time.Since(s.Listed())) >= maxUnseen {
		return true
	}
	changes, obstacles := s.propose()
	return len(s.attempts.due(changes)) > 0 ||
		slices.ContainsFunc(obstacles, func(o drift.Obstacle) bool { return !s.told[o] }) ||
		slices.ContainsFunc(s.syncingPools(), s.hasUnexplainedFirewall)
}

// hasUnexplainedFirewall reports whether a list shows a firewall on a member that
// neither the pool nor the reading accounts for. A selector may have applied it.
func (s *firewallSync) hasUnexplainedFirewall(g *resolve.Group) bool {
	byServer := s.reading.Load().byServer
	return slices.ContainsFunc(s.Fleet.Instances(g.Pool.Name), func(in instance.Instance) bool {
		return in.Phase == instance.Running && slices.ContainsFunc(in.Server.Firewalls, func(id int64) bool {
			return !g.HasFirewall(id) && !slices.Contains(byServer[in.Server.ID], id)
		})
	})
}

func (s *firewallSync) read(ctx context.Context) (ok bool) {
	current, sent := s.Fleet.Config(), s.Fleet.Tick()
	all, err := s.api.Firewalls(hetznerapi.OnlyIf(ctx, s.Fleet.MayWrite))
	switch {
	case err == nil:
		reading := &firewallReading{drift.IndexFirewalls(all), hetznerapi.FirewallsByServer(all), current, time.Now()}
		s.Fleet.SawFirewalls(reading.byServer, sent)
		s.reading.Store(reading)
		s.reads, s.outdated = backoff{}, false
	case !wasWithdrawn(ctx, err):
		s.reads.extend(time.Now(), pauseLimit(err))
		if s.reads.shouldLog() {
			s.Log.Error(err, "Could not read the firewalls, so none is synced; still trying")
		}
	}
	return err == nil
}

// logObstacles logs each obstacle once for as long as it lasts.
func (s *firewallSync) logObstacles(obstacles []drift.Obstacle) {
	before := s.told
	s.told = map[drift.Obstacle]bool{}
	for _, o := range obstacles {
		s.told[o] = true
		if before[o] {
			continue
		}
		if o.Server == "" {
			s.Log.Error(nil, "Cannot sync a pool's firewalls", "pool", o.Pool, "reason", o.Reason)
		} else {
			s.Log.Error(nil, "Cannot sync a server's firewalls", "pool", o.Pool, "server", o.Server, "reason", o.Reason)
		}
		if o.Lost {
			s.ResolveAgain() // It may have been made again, with another id.
		}
	}
}
