package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// Matched returns a view in which members are matched to their Nodes by name, where the provider id does not say.
// A name proves too little to make a stranger a member: another project may have a server of that name.
func (f *Fleet) Matched(view *kubeview.Snapshot) *kubeview.Snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	return view.MatchedByName(func(name string) int64 {
		if r := f.named(name); r != nil {
			return r.Server.ID
		}
		return 0
	})
}

// takeView learns from a current view which servers are Nodes of this cluster, and how those stand.
func (f *Fleet) takeView(view *kubeview.Snapshot) {
	if f.view = view; !view.Current() {
		return
	}
	f.lookUpNodes()
	for _, s := range f.strangersByID() {
		s.node = f.nodeInView(s.ID)
		f.adoptIfMember(s)
	}
}

func (f *Fleet) lookUpNodes() {
	for _, r := range slices.Collect(maps.Values(f.byServer)) {
		f.lookUpNode(r)
	}
}

func (f *Fleet) lookUpNode(r *row) {
	switch node := f.view.Node(r.Server.ID); {
	case node != nil:
		f.sawNode(r, r.Node.Seen(node, f.pools[r.Pool].config))
	case r.HasJoined():
		r.Node = r.Node.Gone(time.Now())
	}
}

// nodeInView returns the Node whose provider id names a stranger, or nil.
func (f *Fleet) nodeInView(server int64) *instance.Node {
	if node := f.view.Node(server); node != nil && !node.MatchedByName {
		return new(instance.Node{}.Seen(node, &config.Pool{}))
	}
	return nil
}

// SawNode takes in a real Node that the autoscaler shows, and returns the id of its server's group, if it has one.
// A Node that the view has too tells nothing new.
func (f *Fleet) SawNode(node *corev1.Node) (groupID string) {
	f.mu.Lock()
	defer f.unlock()
	id, _ := providerid.Server(node.Spec.ProviderID)
	if s := f.strangers[id]; s != nil && !f.inView(id) {
		s.node = new(cmp.Or(s.node, &instance.Node{}).Shown(node, &config.Pool{}, time.Now()))
		f.adoptIfMember(s)
	}
	r := f.byServer[id]
	if id == 0 {
		r = cmp.Or(f.find(node), f.namesake(node))
	}
	if r == nil || !r.Server.Exists() {
		return ""
	}
	if !f.inView(r.Server.ID) {
		f.sawNode(r, r.Node.Shown(node, f.pools[r.Pool].config, time.Now()))
	}
	return r.Group
}

func (f *Fleet) inView(server int64) bool { return f.view.Current() && f.view.Node(server) != nil }

// namesake returns the member that a Node is yet to be matched to by name, or nil.
func (f *Fleet) namesake(node *corev1.Node) *row {
	r, id := f.named(node.Name), node.Spec.ProviderID
	switch {
	case r == nil, providerid.IsHetzners(id), f.inView(r.Server.ID):
		return nil
	case id == "" && f.view.Current(): // Only the view can tell whether the Node is about to get an id.
		return nil
	case r.HasJoined() && !r.Node.MatchedByName && r.Node.Readiness != instance.NotReady: // It has a Node of its own.
		return nil
	}
	return r
}

// SawNoNode takes in that the autoscaler finds no Node for an instance.
func (f *Fleet) SawNoNode(madeUp *corev1.Node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.find(madeUp); r != nil && r.HasJoined() && !f.inView(r.Server.ID) {
		r.Node = r.Node.Gone(time.Now())
	}
}

// find returns the instance that a Node, real or made up, stands for.
func (f *Fleet) find(node *corev1.Node) *row {
	id := node.Spec.ProviderID
	var r *row
	if server, ok := providerid.Server(id); ok {
		r = f.byServer[server]
		if contract.IsReal(node) {
			return r
		}
	} else if name, ok := providerid.Failure(id); ok {
		r = f.named(name)
	} else if contract.IsReal(node) {
		r = f.named(node.Name)
	} else if node.Name == id {
		for _, other := range f.byServer {
			if other.ProviderID() == id {
				return other
			}
		}
	}
	// The autoscaler caches ids. It would delete, undrained, a server that has been matched by name meanwhile.
	if r == nil || r.ProviderID() != id {
		return nil
	}
	return r
}

// sawNode notes what a real Node proves about its server: that it has run, and may hold pods.
func (f *Fleet) sawNode(r *row, node instance.Node) {
	if r.Node = node; !r.HasJoined() {
		f.join(r)
	}
}

func (f *Fleet) join(r *row) {
	if r.Phase != instance.Running {
		f.markChanged(r)
	}
	f.apply(r, instance.Joined{})
	g, joinBy := f.groups[r.Group], f.joinDeadline(r)
	if r.Order.Placed.IsZero() && r.Node.Readiness != instance.NotReady && joinBy.Before(r.Node.Since) {
		r.Node.Since = joinBy // It joined before this provider started.
	}
	// After a restart every Node is seen for the first time, but only a new server's can be young.
	if time.Since(joinBy) < f.timings.NodeStartupTime {
		g.youngUntil = time.Now().Add(f.timings.NodeStartupTime)
	}
	f.setUnjoined(g.pool, g.pool.unjoined.Joined(r.Order.Placed, r.Server.Created))
	f.dispatch()
}

// neverJoined notes that the autoscaler is removing a running server as unregistered.
func (f *Fleet) neverJoined(g *group, r *row) {
	f.tell(event.NeverJoined(r.Instance, event.Removed))
	failure := instance.NeverJoinedFailure(r.Name)
	if f.addresses.MayExplain(g.pool.config, r.Server) {
		failure = instance.AddressFailure(r.Server)
	}
	f.stepChoice(g, availability.Failed{Failure: failure})
	f.setUnjoined(g.pool, g.pool.unjoined.Removed(r.Order.Placed, r.Server.Created, time.Now()))
}

func (f *Fleet) setUnjoined(p *pool, next availability.Unjoined) {
	switch {
	case next.Cautious() == p.unjoined.Cautious():
	case next.Cautious():
		f.note("Servers keep failing to join, so the pool creates one at a time until one joins or its config changes",
			"pool", p.name)
	default:
		f.note("A server has joined, so the pool creates whole orders again", "pool", p.name)
	}
	p.unjoined = next
}

// awaitsJoin reports whether a cautious pool already has its one server on the way.
func (f *Fleet) awaitsJoin(p *pool) bool {
	return p.unjoined.Cautious() &&
		slices.ContainsFunc(p.all(), func(r *row) bool { return r.MayYetJoin(p.config, f.timings, time.Now()) })
}
