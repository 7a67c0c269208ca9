package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
)

// stranger is a server with a pool's label that is not known to be this cluster's.
// It is no instance, so nothing counts, changes or deletes it.
type stranger struct {
	instance.Server
	// node is nil unless a Node of this cluster refers to the server.
	node *instance.Node
}

// census is how far a pool has come in finding its members, since start-up or the last pause.
// Until it is complete the pool buys nothing, as it may have the servers already.
type census int

const (
	censusAwaitsList census = iota
	// censusAwaitsLoop has found strangers, which the identity or a Node may yet show to be members.
	censusAwaitsLoop
	// censusAwaitsNodes lasts for the one loop in which the autoscaler shows its Nodes. A view makes it needless.
	censusAwaitsNodes
	censusComplete
)

// Identify gives the fleet the identity that Options.AwaitsIdentity has promised.
func (f *Fleet) Identify(cluster config.Identity) {
	defer f.change()()
	f.identity = cluster
	for _, s := range f.strangersByID() {
		f.adoptIfMember(s)
	}
}

// Identity returns the cluster's identity. It is empty until it has been read, and with neither a name nor a view.
func (f *Fleet) Identity() config.Identity {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.identity
}

func (f *Fleet) awaitsIdentity() bool { return f.opts.AwaitsIdentity && f.identity == "" }

func (f *Fleet) isUnconfigured(s *stranger) bool {
	return f.pools[s.Pool] == nil && (f.identity == "" || s.Identity() == "" || s.Identity() == f.identity)
}

func (f *Fleet) strangersByID() []*stranger {
	return slices.SortedFunc(maps.Values(f.strangers), func(a, b *stranger) int { return cmp.Compare(a.ID, b.ID) })
}

// meet takes in a server that is no instance.
func (f *Fleet) meet(server instance.Server) {
	s := cmp.Or(f.strangers[server.ID], &stranger{})
	s.Server = server
	if f.opts.Sidecar && f.gate.LastCall.IsZero() {
		f.moves.Found(s.ID, time.Now())
	}
	f.strangers[s.ID] = s
	if f.adoptIfMember(s); s.Pool == "" || s.Gone() {
		delete(f.strangers, s.ID)
	}
}

func (f *Fleet) adoptIfMember(s *stranger) {
	if !s.BelongsTo(f.identity, s.node) {
		return
	}
	p := f.pools[s.Pool]
	if p == nil && !f.isOfRemovedPool(s.Server) {
		return
	}
	if p == nil {
		p = f.addRemovedPool(s.Server)
	}
	if f.opts.Sidecar && p.isRemoved() {
		// The autoscaler may be draining it under the group that an earlier provider gave.
		f.moves.Found(s.ID, time.Now())
	}
	delete(f.strangers, s.ID)
	r := f.enter(p, s.Server, s.node)
	if !s.BelongsTo(f.identity, nil) {
		f.tell(event.ServerChanged{Instance: r.Instance, Change: event.Adopted})
	}
	if p.census != censusComplete && !s.Gone() && s.Labels[config.ReplacesLabel] == "" {
		f.fillOrder(p, s.node == nil && time.Since(s.Created) < f.timings.JoinTime(p.config))
	}
}

// isOfRemovedPool tells what a pool has left behind from a server that a person
// has parked under another pool's name, and from a pool that this provider never had.
func (f *Fleet) isOfRemovedPool(s instance.Server) bool {
	return s.IsNamedAfterPool() && !s.Gone() && !f.isInOtherNetwork(s) &&
		(s.BelongsTo(f.identity, nil) || s.Labels[config.UserDataLabel] != "")
}

// isInOtherNetwork knows the servers of a second autoscaler in this cluster, as kube-hetzner runs one for each
// network. They carry the same identity, and to shrink their pool would only have the other buy them again.
func (f *Fleet) isInOtherNetwork(s instance.Server) bool {
	for _, groups := range f.config.Groups {
		network := groups[0].Network
		isOurs := func(a instance.Attachment) bool { return a.ID == network.ID }
		if network == nil || slices.ContainsFunc(s.Networks, isOurs) {
			return false
		}
	}
	return len(s.Networks) > 0
}

// addRemovedPool gives a server the pool that it would still have without a restart: one that can only shrink.
func (f *Fleet) addRemovedPool(s instance.Server) *pool {
	spec := f.config.Removed(s.Pool, s.Offer)
	p := f.addPool(s.Pool)
	p.config = spec.Pool
	f.addGroup(p, spec)
	f.inOrder = append(f.inOrder, p)
	f.note("Found servers of a pool that is no longer configured; they go when they are unneeded", "pool", p.name)
	return p
}

// censusListed follows a complete list of a pool's servers.
func (f *Fleet) censusListed(p *pool, begun leader.Term) {
	if p.census != censusAwaitsList || begun != f.gate.Term {
		return
	}
	p.census = censusComplete
	if f.awaitsIdentity() {
		p.census = censusAwaitsLoop
	}
	for _, s := range f.strangers {
		if s.Pool == p.name && !s.IsNamedForOtherThan(f.identity) {
			p.census = censusAwaitsLoop
		}
	}
}

// censusScanned moves each census on at the start of a loop, once the view has been taken in.
func (f *Fleet) censusScanned() {
	for _, p := range f.inOrder {
		p.expectsMembers = false
		switch {
		case f.awaitsIdentity(), p.census == censusAwaitsList, f.abandoned:
		case p.census == censusAwaitsLoop && !f.view.Current():
			p.census = censusAwaitsNodes
		default:
			p.census = censusComplete
		}
	}
	for _, s := range f.strangers {
		if p := f.pools[s.Pool]; p != nil && s.node != nil && !s.IsNamedForOtherThan(f.identity) {
			dead := s.node.Readiness == instance.NotReady && time.Since(s.node.Since) > f.timings.NodeStartupTime
			p.expectsMembers = p.expectsMembers || !dead
		}
		if !f.view.Current() {
			s.node = nil // The autoscaler shows it again if it still exists.
		}
	}
}

// labelMembers has each member carry the identity, so that it stays one without its Node. One that
// lacks a hash or a version is taken to have today's, so that only the next change of that replaces it.
func (f *Fleet) labelMembers() {
	if !f.phase().MayWrite() {
		return // Another replica may have labelled them since the last list.
	}
	for _, r := range f.byServer {
		if f.identity != "" {
			f.label(r, instance.Label{Key: config.ClusterLabel, Value: string(f.identity)})
		}
		p := f.pools[r.Pool]
		for _, key := range []string{config.UserDataLabel, config.UserDataVersionLabel} {
			if value := p.config.ServerLabels[key]; value != "" && r.Label(key) == "" && !p.isRemoved() {
				f.label(r, instance.Label{Key: key, Value: value})
			}
		}
	}
}
