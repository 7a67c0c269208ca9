package fleet

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
)

// Pages shift when a server is deleted during a list, which can hide another server. So one list
// does not prove that a server is absent. This many in a row do, if the API refuses to say.
const missesForOrder, missesForServer = 2, 3

// List is one reading of all the pools' servers, a page at a time.
type List struct {
	// Pools are the names to ask for.
	Pools []string

	term              leader.Term
	started, pageSent Tick
	seen              map[int64]bool
	unclaimed         map[int64]instance.Server
}

// BeginList starts a list.
func (f *Fleet) BeginList() *List {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &List{
		Pools: slices.Sorted(maps.Keys(f.pools)),
		term:  f.gate.Term, started: f.clock, pageSent: f.clock, seen: map[int64]bool{}, unclaimed: map[int64]instance.Server{},
	}
}

// SawPage takes in a page of a list.
func (f *Fleet) SawPage(l *List, page []*hcloud.Server) {
	defer f.change()()
	for _, each := range page {
		s := instance.Summarize(each, f.config.ClusterName)
		l.seen[s.ID] = true
		if s.Owner == config.Unclaimed && !s.Gone() {
			l.unclaimed[s.ID] = s
		}
		f.observe(s, l.pageSent)
		f.settle() // The next server may be the replacement of this one.
	}
	l.pageSent = f.clock
}

// SawAllPages returns the servers that a complete list lacked, whose absence is yet to be confirmed.
func (f *Fleet) SawAllPages(l *List) (missing []instance.Instance) {
	defer f.change()()
	f.unclaimed = l.unclaimed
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
			r.missed++
			missing = append(missing, r.Instance)
		}
	}
	return missing
}

// CannotConfirm takes in that the API refuses to say whether a missing server exists.
func (f *Fleet) CannotConfirm(key instance.Key) {
	defer f.change()()
	if r := f.rows[key]; r != nil && r.missed >= missesForServer {
		f.observeGone(r)
	}
}

// EndList notes that a list is complete and confirmed.
func (f *Fleet) EndList(l *List) {
	defer f.change()()
	for _, name := range l.Pools {
		if p := f.pools[name]; p != nil {
			p.listed = true
		}
	}
	f.stepGate(leader.Listed{Term: l.term})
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
		f.observe(instance.Summarize(server, f.config.ClusterName), sent)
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
	case s.Gone() || r.StillOwns(s):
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

// discover enters a server that is new to the fleet, if it is a member.
func (f *Fleet) discover(s instance.Server) {
	p := f.pools[s.Pool]
	if r := f.named(s.Name); r != nil && r.Phase.IsOrder() {
		// The list has overtaken the answer to the create. If the labels are wrong, that answer deals with it.
		if s.Pool == r.Pool && s.Owner == config.Ours {
			f.apply(r, instance.Created{Server: s, NeedsNetwork: f.groups[r.Group].spec.Network != nil})
		}
		return
	}
	if p == nil || s.Owner != config.Ours {
		return
	}
	f.enter(p, s, time.Time{})
	if !f.gate.HasListed() && !s.Gone() && s.Labels[config.ReplacesLabel] == "" {
		f.fillOrder(p, time.Since(s.Created) < f.timings.JoinTime(p.config))
	}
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

func (f *Fleet) enter(p *pool, s instance.Server, joined time.Time) *row {
	g := f.groupFor(p, s.Offer)
	madeHere := strings.HasPrefix(strings.ToLower(s.Name), strings.ToLower(instance.NamePrefix(p.name)))
	r := f.newRow(g, s.Name)
	r.Joined = joined
	f.apply(r, instance.Discovered{Server: s, NeedsNetwork: madeHere && g.spec.Network != nil && s.Created.After(p.networkSince)})
	f.pairUp(p, r) // Lists go by id, so an old server that is still there is known by now.
	if f.sidecar && f.gate.LastCall.IsZero() {
		f.moves.Found(s.ID, time.Now())
	}
	return r
}
