package fleet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// SawNode learns what a real Node proves about its server: that it is this
// cluster's, has run, and may hold pods. It returns the id of the server's group, if it has one.
func (f *Fleet) SawNode(node *corev1.Node) (groupID string) {
	f.mu.Lock()
	defer f.unlock()
	id, _ := providerid.Server(node.Spec.ProviderID)
	r := f.byServer[id]
	if r == nil {
		s := f.unclaimed[id]
		if f.pools[s.Pool] == nil {
			return ""
		}
		delete(f.unclaimed, id)
		r = f.enter(f.pools[s.Pool], s, time.Now())
	}
	r.Node = r.Node.Shown(node, f.pools[r.Pool].config, time.Now())
	if !r.HasJoined() {
		f.join(r)
	}
	return r.Group
}

// SawNoNode learns that the autoscaler finds no Node for a server. One that had joined then takes no pods.
func (f *Fleet) SawNoNode(providerID string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.find(providerID); r != nil && r.HasJoined() {
		r.Node = r.Node.WithReadiness(instance.NotReady, time.Now())
	}
}

func (f *Fleet) join(r *row) {
	if r.Phase != instance.Running {
		f.markChanged(r)
	}
	f.apply(r, instance.Joined{})
	g := f.groups[r.Group]
	joinBy := r.Server.Created.Add(f.timings.JoinTime(g.pool.config))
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
	f.tell(event.NeverJoined{Instance: r.Instance})
	f.stepChoice(g, availability.Failed{Failure: instance.NeverJoinedFailure(r.Name)})
	f.setUnjoined(g.pool, g.pool.unjoined.Removed(r.Order.Placed, r.Server.Created, time.Now()))
}

func (f *Fleet) setUnjoined(p *pool, next availability.Unjoined) {
	switch {
	case next.Cautious() == p.unjoined.Cautious():
	case next.Cautious():
		f.tell(event.PoolChanged{Pool: p.name, Change: event.Cautious})
	default:
		f.tell(event.PoolChanged{Pool: p.name, Change: event.Confident})
	}
	p.unjoined = next
}

// awaitsJoin reports whether a cautious pool already has its one server on the way.
func (f *Fleet) awaitsJoin(p *pool) bool {
	return p.unjoined.Cautious() && slices.ContainsFunc(p.all(), func(r *row) bool { return r.MayYetJoin(p.config, f.timings, time.Now()) })
}
