package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
)

// pool is a set of groups that share a min and a max.
type pool struct {
	name, namePrefix string
	config           *config.Pool
	// groups are the first choice, the sizes, the fallbacks, then those that are no choice, and last the retiring one.
	groups []*group
	// usesOurExpander is set if our expander is in the autoscaler's chain.
	usesOurExpander bool
	// listed is set once a list has looked for the pool's servers.
	listed bool
	census census
	// expectsMembers is set while a stranger has a Node here, and lacks only the proof that this is Ready.
	expectsMembers bool
	// retyped is set for the loop in which the first choice becomes another offer. Its
	// group is left out of that loop, which makes the autoscaler forget its model Node.
	retyped bool
	// halted is set when the endpoint changed a label that marks a server as ours.
	halted *instance.Failure
	// networkSince is when a reload last gave the pool a network where it had none.
	networkSince time.Time
	unjoined     availability.Unjoined

	// servers are the rows that have one, by its id.
	servers      map[int64]*row
	replacements replacement.Records
	backoffs     replacement.Backoffs
}

// group is one pool's servers of one type in one location.
type group struct {
	id     string
	pool   *pool
	spec   *resolve.Group
	choice availability.Choice

	rows map[instance.Key]*row
	// tally counts the rows as the pool's min and max do.
	tally capacity.GroupState
	// queue holds the queued orders, oldest first.
	queue []instance.Key
	// Slow start goes by the creates without a clear answer, and by the probes that do not run yet.
	unanswered, probes int
	slowStart          capacity.SlowStart
	// youngUntil is when its newest Node has had time to start.
	youngUntil time.Time

	// shown is what the autoscaler was told at the start of this loop.
	shown capacity.Limits
	// chosen is set if the expander has picked the group in this loop.
	chosen bool
}

// count enters a row in its group, or takes it out.
func (f *Fleet) count(r *row, delta int) {
	g := f.groups[r.Group]
	g.tally.Count(r.Instance, delta)
	if r.Phase == instance.Sending {
		f.sending += delta
	}
	if r.Phase == instance.Sending || r.Phase == instance.Unconfirmed {
		g.unanswered += delta
	}
	if r.Order.Probe && r.Phase.State() == instance.StateCreating {
		g.probes += delta
	}
	place, queued := slices.BinarySearch(g.queue, r.Key)
	if delta < 0 {
		delete(g.rows, r.Key)
		delete(g.pool.servers, r.Server.ID)
		if queued {
			g.queue = slices.Delete(g.queue, place, place+1)
		}
		return
	}
	g.rows[r.Key] = r
	if r.Server.Exists() {
		g.pool.servers[r.Server.ID] = r
	}
	if r.Phase == instance.Queued {
		g.queue = slices.Insert(g.queue, place, r.Key)
		if len(g.queue) == 1 && !slices.Contains(f.waiting, g) {
			f.waiting = append(f.waiting, g)
		}
	}
}

// all returns the rows in a slice of their own, so that they can be changed meanwhile.
func (g *group) all() []*row { return slices.Collect(maps.Values(g.rows)) }

// queued returns the autoscaler's queued orders. Those for replacements are left out.
func (g *group) queued() []*row {
	return g.inQueue(func(r *row) bool { return r.Order.Replaces == 0 })
}

func (g *group) inQueue(matches func(*row) bool) (rows []*row) {
	for _, key := range g.queue {
		if r := g.rows[key]; matches(r) {
			rows = append(rows, r)
		}
	}
	return rows
}

// isOutdated reports whether an order is from before a change of the group's type or location.
func (g *group) isOutdated(r *row) bool { return r.Order.Offer != g.spec.Offer }

// all returns the rows, oldest first.
func (p *pool) all() (rows []*row) {
	for _, g := range p.groups {
		rows = slices.AppendSeq(rows, maps.Values(g.rows))
	}
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Compare(a.Key, b.Key) })
	return rows
}

func (g *group) isRetiring() bool { return resolve.IsRetiringID(g.id) }

func (g *group) isChoice() bool { return g.choice.Phase != availability.Removed }

func (g *group) isClosed() bool { return g.pool.retyped || g.choice.Phase == availability.Closed }

func (g *group) state() capacity.GroupState {
	state := g.tally
	state.Weight = g.spec.Weight
	state.Retiring = g.isRetiring()
	state.Blocked = g.choice.Phase == availability.Blocked
	state.Removed = !g.isChoice()
	state.Closed = g.isClosed()
	state.PassedOver = g.choice.PassedOver(time.Now())
	state.WasNeeded = g.shown.Needed
	return state
}

func (g *group) rank() int { return slices.Index(g.pool.groups, g) }

func (g *group) limits() capacity.Limits { return g.pool.limits()[g.rank()] }

// isRemoved reports whether the config no longer has the pool, which stays while it has servers.
func (p *pool) isRemoved() bool { return !p.groups[0].isChoice() }

func (p *pool) bounds() capacity.Bounds {
	if p.isRemoved() {
		return capacity.Bounds{}
	}
	return capacity.Bounds{
		Min: p.config.Min, Max: p.config.Max, Surge: p.config.Replace.MaxSurge, UsesOurExpander: p.usesOurExpander,
		Unlisted: p.census != censusComplete || p.expectsMembers,
	}
}

func (p *pool) states() []capacity.GroupState {
	return lo.Map(p.groups, func(g *group, _ int) capacity.GroupState { return g.state() })
}

func (p *pool) limits() []capacity.Limits { return capacity.Share(p.bounds(), p.states()) }

func (p *pool) room() capacity.Room { return capacity.RoomOf(p.bounds(), p.states()) }

func (p *pool) surgeRoom() int { return capacity.SurgeRoom(p.bounds(), p.states()) }
