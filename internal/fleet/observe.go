package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
)

// Pages shift when a server is deleted during a list, which can hide another server. So one list
// does not prove that a create made no server. This many in a row do, if the API refuses to say.
const missesForOrder = 2

// List is one reading of all the pools' servers, a page at a time.
type List struct {
	// Pools are the names to ask for.
	Pools []string

	term              leader.Term
	started, pageSent Tick
	seen              map[int64]bool
}

// BeginList starts a list.
func (f *Fleet) BeginList() *List {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &List{
		Pools: slices.Sorted(maps.Keys(f.pools)),
		term:  f.gate.Term, started: f.clock, pageSent: f.clock, seen: map[int64]bool{},
	}
}

// SawPage takes in a page of a list.
func (f *Fleet) SawPage(l *List, page []*hcloud.Server) {
	defer f.change()()
	lastOf := map[string]instance.Server{}
	for _, each := range page {
		s := instance.Summarize(each).Sharing(lastOf[each.Labels[config.PoolLabel]])
		l.seen[s.ID], lastOf[s.Pool] = true, s
		f.observe(s, l.pageSent)
		f.settle() // The next server may be the replacement of this one.
	}
	l.pageSent = f.clock
}

// SawAllPages returns the servers that a complete list lacked, whose absence is yet to be confirmed.
func (f *Fleet) SawAllPages(l *List) (missing []instance.Instance) {
	defer f.change()()
	maps.DeleteFunc(f.strangers, func(id int64, s *stranger) bool {
		return !l.seen[id] && slices.Contains(l.Pools, s.Pool)
	})
	for _, r := range slices.Collect(maps.Values(f.rows)) {
		switch {
		case l.seen[r.Server.ID] || r.changed > l.started:
		case r.Phase == instance.Deleting:
			f.apply(r, instance.Dropped{})
		case r.Phase == instance.Unconfirmed:
			r.missed++
			if r.missed >= missesForOrder {
				r.missed = 0
				f.apply(r, instance.NotCreated{})
			}
		case r.Server.Exists() && !r.Server.Gone():
			missing = append(missing, r.Instance)
		}
	}
	return missing
}

// EndList notes that a list is complete and confirmed.
func (f *Fleet) EndList(l *List) {
	defer f.change()()
	for _, name := range l.Pools {
		if p := f.pools[name]; p != nil {
			p.listed = true
			f.censusListed(p, l.term)
		}
	}
	f.stepGate(leader.Listed{Term: l.term}, time.Now())
}

// EndSurvey follows a complete list of the servers that are in none of its Pools.
func (f *Fleet) EndSurvey(l *List) {
	defer f.change()()
	maps.DeleteFunc(f.strangers, func(id int64, s *stranger) bool { return !l.seen[id] && f.pools[s.Pool] == nil })
}

func (f *Fleet) allListed() bool {
	return !slices.ContainsFunc(f.inOrder, func(p *pool) bool { return !p.listed })
}

// ListNeed says how soon the fleet needs its next list.
type ListNeed int

// The needs.
const (
	// ListInTime is the periodic list.
	ListInTime ListNeed = iota
	// ListSoon is for instances that have only lists to go by.
	ListSoon
	// ListNow is for a fleet that cannot act without one.
	ListNow
)

// NeedsList says how soon the next list is needed.
func (f *Fleet) NeedsList() ListNeed {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.gate.HasListed() || !f.allListed() {
		return ListNow
	}
	for _, r := range f.rows {
		if r.AwaitsList() {
			return ListSoon
		}
	}
	return ListInTime
}

// Tick returns the tick to hand back with the answer to a request that is about to be sent.
func (f *Fleet) Tick() Tick {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.clock
}

// SawServer takes in the answer to a request for one instance's server, which is nil if it is gone.
func (f *Fleet) SawServer(key instance.Key, server *hcloud.Server, sent Tick) {
	defer f.change()()
	switch r := f.rows[key]; {
	case r == nil:
	case server == nil:
		f.observeGone(r)
	default:
		f.observe(instance.Summarize(server), sent)
		f.markChanged(r) // A page that is still on its way is older than this.
	}
}

func (f *Fleet) observeGone(r *row) {
	gone := r.Server
	gone.Status = hcloud.ServerStatusDeleting
	f.markChanged(r)
	f.apply(r, instance.Observed{Server: gone})
}

// observe takes in what the API said about a server, in answer to a request sent at the given tick.
func (f *Fleet) observe(s instance.Server, sent Tick) {
	switch r := f.byServer[s.ID]; {
	case r == nil:
		f.discover(s)
	case r.changed > sent:
	case s.Gone() || r.StillOwns(s, f.identity):
		r.missed = 0
		f.apply(r, instance.Observed{Server: s})
	default:
		f.tell(event.ServerChanged{Instance: r.Instance, Change: event.Relabelled})
		if r.HasJoined() {
			f.moves.Moved(s.ID, time.Now())
		}
		f.apply(r, instance.Dropped{})
		f.discover(s)
	}
}

// discover takes in a server that is no instance yet.
func (f *Fleet) discover(s instance.Server) {
	if r := f.named(s.Name); r != nil && r.Phase.IsOrder() {
		// The list has overtaken the answer to the create. If the labels are wrong, that answer deals with it.
		if f.isLabelledAsOrdered(r, s) {
			f.apply(r, instance.Created{Server: s, NeedsNetwork: f.groups[r.Group].spec.Network != nil})
		}
		return
	}
	f.meet(s)
}

func (f *Fleet) isLabelledAsOrdered(order *row, s instance.Server) bool {
	ordered := f.pools[order.Pool].config.ServerLabels // Those of the try command have no pool's label.
	return s.Pool == ordered[config.PoolLabel] && (f.identity == "" || s.Identity() == f.identity)
}

// fillOrder lets a server that appeared during a pause stand for a queued order. The
// replica that led meanwhile bought it for the pods behind an order from before
// the pause, or, if it is new, for those that the autoscaler has just asked about.
func (f *Fleet) fillOrder(p *pool, isNew bool) {
	for _, g := range p.groups {
		if queued := g.queued(); len(queued) > 0 && (isNew || queued[0].Order.Term < f.gate.Term) {
			f.apply(queued[0], instance.Dropped{})
			return
		}
	}
}

// enter makes a member of a server that no order accounts for. node is nil unless it was adopted through that.
func (f *Fleet) enter(p *pool, s instance.Server, node *instance.Node) *row {
	g := f.groupFor(p, s.Offer)
	r := f.newRow(g, s.Name)
	if node != nil {
		r.Joined, r.Node = time.Now(), *node
	}
	needsNetwork := s.IsNamedAfterPool() && g.spec.Network != nil && s.Created.After(p.networkSince)
	f.apply(r, instance.Discovered{Server: s, NeedsNetwork: needsNetwork})
	if f.view.Current() {
		f.lookUpNode(r)
	}
	f.pairUp(p, r) // Lists go by id, so an old server that is still there is known by now.
	return r
}
