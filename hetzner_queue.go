package hetzner

import (
	"context"
	"fmt"
	"time"
)

const (
	// maxConcurrentCreates bounds the workers of all groups together.
	maxConcurrentCreates = 10
	// An order of more than smallOrder servers waits scoutTime after its first
	// create, which is one poll of that action: a stock-out may show only there.
	smallOrder = 10
	scoutTime  = 5 * time.Second
)

// order is what an instance remembers of the IncreaseSize that made it.
type order struct {
	placed time.Time
	// isRetry is set if the autoscaler placed it after dealing with the group's
	// last failure, and setbacks is the group's count of those at the time. Only
	// such an order's success shows that a shortage is over: the servers of a
	// half-filled order arrive while the group is backed off.
	isRetry  bool
	setbacks int
	// placementGroup is the one that the create under way asks for.
	placementGroup int64
}

// window paces a group's creates. It starts at one and grows with each create
// that is accepted, so that an order for a sold-out type costs one request.
type window struct {
	sending, accepted int
	scouting          bool
	// probeUntil is set when a shortage showed only after a create was accepted.
	// Acceptance then proves nothing, so one server must run before more are ordered.
	probeUntil time.Time
}

func (g *NodeGroup) windowIsFull() bool {
	probing := g.members.count[creating] > 0 && time.Now().Before(g.window.probeUntil)
	return probing || g.window.scouting || g.window.sending > g.window.accepted
}

// enqueue takes an order, failing at once the part of it that would cost too much.
func (m *manager) enqueue(g *NodeGroup, count int) {
	m.log.Info("Scaling up", "group", g.id, "delta", count, "size", g.members.size()+count)
	affordable, costErr := m.affordable(g, count, queued)
	placed := order{placed: time.Now(), isRetry: g.members.count[failed] == 0, setbacks: g.setbacks}
	instances := make([]*instance, count)
	for i := range instances {
		instances[i] = &instance{name: m.freshName(g.pool), group: g, phase: queued, order: new(placed)}
		m.table.add(instances[i])
	}
	g.members.queue = append(g.members.queue, instances[:affordable]...)
	m.fail(g, costErr, instances[affordable:]...)
	m.dispatch()
}

// dispatch starts as many queued creates as may run now, a group at a time in turn.
func (m *manager) dispatch() {
	if m.catchingUp() {
		return
	}
	var waiting []*NodeGroup
	for _, p := range m.pools {
		for _, g := range p.groups {
			if len(g.members.queue) > 0 {
				waiting = append(waiting, g)
			}
		}
	}
	for idle := 0; idle < len(waiting) && m.sending < maxConcurrentCreates; {
		m.nextGroup++
		idle++
		if m.startCreate(waiting[m.nextGroup%len(waiting)]) {
			idle = 0
		}
	}
}

func (m *manager) startCreate(g *NodeGroup) (started bool) {
	if len(g.members.queue) == 0 || g.windowIsFull() {
		return false
	}
	if err := m.noLongerWanted(g); err != nil {
		m.failQueue(g, err)
		return false
	}
	if g.pool.count(creating, running, discarding) >= g.pool.max {
		return false // A server is billed until its clean-up works, so it keeps its place.
	}
	in := g.members.queue[0]
	g.members.queue = g.members.queue[1:]
	m.table.setPhase(in, creating)
	m.sending++
	g.window.sending++
	m.startTask(in, (&launch{manager: m, in: in, spec: g.spec}).createAndFinish)
	return true
}

// noLongerWanted checks an order again as it leaves the queue. A list or a
// reload may have changed what it was checked against.
func (m *manager) noLongerWanted(g *NodeGroup) error {
	if err := g.blocked(); err != nil {
		return err
	}
	if p := g.pool; p.count(creating, running) >= p.max {
		return causedError{causeMaxSize, fmt.Errorf("pool %q has reached its max of %d with servers made elsewhere", p.name, p.max)}
	}
	_, err := m.affordable(g, 1, creating)
	return err
}

// createEnded frees a worker.
func (m *manager) createEnded(g *NodeGroup, accepted bool) {
	m.sending--
	g.window.sending--
	g.window.accepted++
	if !accepted || len(g.members.queue) == 0 {
		g.window.accepted = 0
	}
	if g.window.accepted == 1 && len(g.members.queue) >= smallOrder {
		m.scout(g)
	}
	m.dispatch()
}

func (m *manager) scout(g *NodeGroup) {
	g.window.scouting = true
	m.spawn(func(ctx context.Context) {
		select {
		case <-time.After(scoutTime):
		case <-ctx.Done():
			return
		}
		m.locked(func() {
			g.window.scouting = false
			m.dispatch()
		})
	})
}
