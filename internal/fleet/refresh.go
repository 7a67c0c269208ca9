package fleet

import (
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// Config returns the config in effect.
func (f *Fleet) Config() *resolve.Config {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.config
}

// Stage hands a config to the next Refresh.
func (f *Fleet) Stage(next *resolve.Config) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.staged = next
}

// Refresh begins one of the autoscaler's loops. Only here do groups go and close, and servers change groups.
// A loop that is abandoned shows the autoscaler nothing.
func (f *Fleet) Refresh(abandoned bool, view *kubeview.Snapshot, policy Policy) {
	var decisions replacement.Decisions
	if state, needed := f.beginLoop(abandoned, view); needed {
		decisions = policy(state)
	}
	f.endLoop(decisions)
}

// beginLoop takes in the config and the view. It returns the state if there is anything to decide.
func (f *Fleet) beginLoop(abandoned bool, view *kubeview.Snapshot) (_ State, needed bool) {
	f.mu.Lock()
	defer f.unlock()
	f.stepGate(leader.Scanned{Abandoned: abandoned}, time.Now())
	for _, p := range f.inOrder {
		p.retyped = p.retyped && f.abandoned
	}
	f.abandoned = abandoned
	if f.staged != nil {
		f.adopt(f.staged)
		f.staged = nil
		f.stepGate(leader.FilesRead{Term: f.stagedIn}, time.Now())
	}
	f.takeView(view)
	f.censusScanned()
	f.labelMembers()
	f.checkDrains()
	f.learn()
	f.writeOff()
	f.settle()
	if abandoned || !f.nodesShown() || !f.tidyReplacements() {
		return State{}, false
	}
	f.settle()
	return f.state(), true
}

// endLoop records the decisions, and fixes what the autoscaler is shown until the next loop.
func (f *Fleet) endLoop(decisions replacement.Decisions) {
	defer f.change()()
	f.record(decisions)
	f.settle()
	for _, r := range f.byServer {
		f.regroup(r)
	}
	f.moves.Keep(func(server int64) bool { return f.byServer[server] != nil || f.strangers[server] != nil })
	f.inOrder = slices.DeleteFunc(f.inOrder, f.prune)
	for _, p := range f.inOrder {
		f.latchChoices(p)
	}
}

// nodesShown reports whether a server without a Node really has none.
func (f *Fleet) nodesShown() bool {
	return f.phase().MayWrite() && (f.view.Current() || f.gate.NodesShown(f.timings, time.Now()))
}

// prune forgets the empty groups that are no choices, and reports whether that was the whole pool.
func (f *Fleet) prune(p *pool) (gone bool) {
	first := p.groups[0]
	p.groups = slices.DeleteFunc(p.groups, func(g *group) bool {
		if g != first && !g.isChoice() && len(g.rows) == 0 {
			delete(f.groups, g.id)
		}
		return f.groups[g.id] == nil
	})
	// After a pause, an empty pool may only seem so.
	gone = p.isRemoved() && len(p.groups) == 1 && len(first.rows) == 0 && f.gate.HasListed()
	if gone {
		delete(f.groups, first.id)
		delete(f.pools, p.name)
		f.note("A removed pool has no servers left", "pool", p.name)
	}
	return gone
}

// adopt puts a config into effect. It deletes nothing: what the config lacks stays while it has servers.
func (f *Fleet) adopt(next *resolve.Config) {
	previous := f.inOrder
	f.config, f.inOrder = next, nil
	for _, cfg := range next.Pools {
		p := f.pools[cfg.Name]
		if p == nil {
			p = f.addPool(cfg.Name)
		}
		f.inOrder = append(f.inOrder, p)
		f.adoptPool(p, next.Groups[p.name])
	}
	for _, p := range previous {
		if next.Groups[p.name] != nil {
			continue
		}
		f.inOrder = append(f.inOrder, p)
		for _, g := range p.groups {
			f.stepChoice(g, availability.Unconfigured{})
		}
	}
}

func (f *Fleet) addPool(name string) *pool {
	f.pools[name] = &pool{
		name: name, namePrefix: instance.NamePrefix(name), servers: map[int64]*row{},
		replacements: replacement.Records{}, backoffs: replacement.NewBackoffs(),
	}
	return f.pools[name]
}

func (f *Fleet) adoptPool(p *pool, specs []*resolve.Group) {
	previous, retyped := p.groups, false
	if len(previous) > 0 {
		first := previous[0].spec
		if first.Network == nil {
			p.networkSince = time.Now()
		}
		otherImage := lo.FromPtr(first.Image).ID != lo.FromPtr(specs[0].Image).ID
		if otherImage || !reflect.DeepEqual(p.config, specs[0].Pool) {
			p.unjoined = p.unjoined.Ended()
			clear(p.backoffs.Trials)
		}
		retyped = first.Offer != specs[0].Offer
	}
	p.config, p.usesOurExpander, p.groups = specs[0].Pool, f.config.UsesOurExpander, nil
	p.retyped = p.retyped || retyped
	for rank, spec := range specs {
		f.configure(f.addGroup(p, spec), retyped && rank == 0)
	}
	for _, g := range previous {
		switch {
		case g.isRetiring():
			f.addGroup(p, resolve.Retiring(specs[0]))
		case !slices.Contains(p.groups, g):
			f.stepChoice(f.addGroup(p, f.config.Leftover(specs[0], g.spec.Offer)), availability.Unconfigured{})
		}
	}
}

func (f *Fleet) addGroup(p *pool, spec *resolve.Group) *group {
	g := f.groups[spec.ID]
	if g == nil {
		g = &group{id: spec.ID, pool: p, rows: map[instance.Key]*row{}}
		f.groups[g.id] = g
	}
	at := len(p.groups)
	if at > 0 && p.groups[at-1].isRetiring() {
		at--
	}
	g.spec, p.groups = spec, slices.Insert(p.groups, at, g)
	return g
}

// groupFor returns the group of a member. The autoscaler takes any Node of a group as the
// model of its next one, so a member that matches no choice gets a group of its own.
func (f *Fleet) groupFor(p *pool, offer config.Offer) *group {
	i := slices.IndexFunc(p.groups, func(g *group) bool { return g.spec.Offer == offer && !g.isRetiring() })
	if i >= 0 {
		return p.groups[i]
	}
	return f.addGroup(p, f.config.Leftover(p.groups[0].spec, offer))
}

// regroup moves a server that is on offer, was rescaled, or whose pool's choices have changed.
// Without a current view nothing is on offer.
func (f *Fleet) regroup(r *row) {
	p, g := f.pools[r.Pool], f.groups[r.Group]
	// The policy does not run while the replica catches up, so it may not know yet.
	recovered := (r.Role == instance.Vacating || r.Role == instance.Lingering) && r.Works()
	switch offered := r.Role.IsOffered() && f.view.Current() && !recovered; {
	case !offered && (g.isRetiring() || g.spec.Offer != r.Server.Offer || !g.isChoice()):
		g = f.groupFor(p, r.Server.Offer)
	case offered && r.Phase.IsActive():
		g = f.groups[resolve.RetiringID(p.name)]
		if g == nil {
			g = f.addGroup(p, resolve.Retiring(p.groups[0].spec))
		}
	}
	if g.id == r.Group {
		return
	}
	moved := r.Instance
	moved.Group = g.id
	f.store(r, moved)
	if r.HasJoined() {
		f.moves.Moved(r.Server.ID, time.Now())
	}
}
