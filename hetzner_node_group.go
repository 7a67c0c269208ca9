package hetzner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/plan"
)

// NodeGroup is one pool's servers of one type in one location: the pool's
// first choice, or one of its fallbacks.
type NodeGroup struct {
	manager *manager
	id      string
	pool    *pool

	// spec is what a new server is made of. It holds the resolved placement
	// groups and the one deduplicated []*hcloud.ServerCreateFirewall.
	spec *plan.Group
	// networkSince is when a reload last gave the group a network where it had none.
	networkSince time.Time

	members members
	window  window
	standing
}

// ID is the pool's name for its first choice, and <pool>@<type>-<location> for a fallback.
func (g *NodeGroup) ID() string { return g.id }

// Debug describes the group for logs.
func (g *NodeGroup) Debug(context.Context) string {
	g.manager.mu.Lock()
	defer g.manager.mu.Unlock()
	return fmt.Sprintf("%s (%s in %s, size %d, min %d, max %d)",
		g.id, g.spec.ServerType, g.spec.Location, g.members.size(), g.pool.minOf(g), g.pool.maxOf(g))
}

// MinSize is the group's share of the pool's minimum.
func (g *NodeGroup) MinSize(context.Context) int {
	g.manager.mu.Lock()
	defer g.manager.mu.Unlock()
	return g.pool.minOf(g)
}

// MaxSize is what the pool's other groups leave of its maximum. For a closed
// fallback it is the group's size.
func (g *NodeGroup) MaxSize(context.Context) int {
	g.manager.mu.Lock()
	defer g.manager.mu.Unlock()
	return g.pool.maxOf(g)
}

// TargetSize counts queued, creating, running and failed instances. Failed ones
// must count until they are deleted, or cluster-autoscaler never backs off.
func (g *NodeGroup) TargetSize(context.Context) int {
	g.manager.mu.Lock()
	defer g.manager.mu.Unlock()
	return g.members.size()
}

// IncreaseSize queues delta servers and returns. Each one that cannot be had
// shows up in Nodes as a failed instance with its cause.
func (g *NodeGroup) IncreaseSize(_ context.Context, delta int) error {
	if delta <= 0 {
		return fmt.Errorf("increase %q by %d: the number must be positive", g.id, delta)
	}
	m := g.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lifetime.Err() != nil {
		return errStopped
	}
	if err := g.refusal(delta); err != nil {
		m.log.Error(err, "Refused a scale-up", "group", g.id, "delta", delta)
		m.countFailures(g, causeOf(err), delta)
		g.setBack(causeOf(err))
		return err
	}
	m.enqueue(g, delta)
	return nil
}

// refusal says why the group cannot take an order for delta servers, if it cannot.
func (g *NodeGroup) refusal(delta int) error {
	switch size := g.pool.size(); {
	case g.blocked() != nil:
		return g.blocked()
	case delta > g.pool.max-size:
		return causedError{causeMaxSize, fmt.Errorf("pool %q has %d servers and cannot take %d more: its max is %d", g.pool.name, size, delta, g.pool.max)}
	case !g.pool.isOpen(g):
		return causedError{causeMaxSize, fmt.Errorf("fallback %q is closed while an earlier choice of its pool can deliver", g.id)}
	}
	return nil
}

// DecreaseTargetSize cancels up to -delta queued servers. It deletes nothing,
// and fails, having cancelled what it could, if fewer were queued.
func (g *NodeGroup) DecreaseTargetSize(_ context.Context, delta int) error {
	if delta >= 0 {
		return fmt.Errorf("decrease %q by %d: the number must be negative", g.id, delta)
	}
	m := g.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	g.setBack(causeTimeout) // The autoscaler asks this when it has given up waiting, and backs off.
	keep := max(len(g.members.queue)+delta, 0)
	cancelled := g.members.queue[keep:]
	g.members.queue = g.members.queue[:keep]
	for _, in := range cancelled {
		m.table.remove(in)
	}
	if len(cancelled) > 0 {
		m.log.Info("Cancelled queued servers", "group", g.id, "count", len(cancelled))
	}
	if len(cancelled)+delta < 0 {
		return fmt.Errorf("decrease %q by %d: only %d were still queued, and those are cancelled", g.id, -delta, len(cancelled))
	}
	return nil
}

// InstanceState is an instance's state as cluster-autoscaler knows it.
type InstanceState int

// The states, with cluster-autoscaler's numbers.
const (
	InstanceRunning  InstanceState = 1
	InstanceCreating InstanceState = 2
	InstanceDeleting InstanceState = 3
)

// Instance is a server or a failed order.
type Instance struct {
	// ID is the provider id of the server's Node.
	ID    string
	State InstanceState
	// ErrorInfo is set for a failed order, whose State is InstanceCreating.
	ErrorInfo *InstanceErrorInfo
}

// Nodes lists the group's servers and failed orders, sorted by ID.
func (g *NodeGroup) Nodes(context.Context) []Instance {
	var instances []Instance
	g.manager.locked(func() {
		instances = make([]Instance, 0, len(g.members.rows))
		for in := range g.members.rows {
			if in.server.exists() || in.phase == failed {
				instances = append(instances, in.export())
			}
		}
	})
	slices.SortFunc(instances, func(a, b Instance) int { return cmp.Compare(a.ID, b.ID) })
	return instances
}

func (in *instance) export() Instance {
	exported := Instance{ID: in.providerID(), State: InstanceRunning}
	switch {
	case in.phase == failed:
		exported.State, exported.ErrorInfo = InstanceCreating, new(*in.failure)
	case in.phase == discarding || in.phase == deleting:
		exported.State = InstanceDeleting
	case in.phase == creating || in.server.inMotion():
		exported.State = InstanceCreating
	}
	return exported
}
