package hetzner

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/plan"
)

// occupancyTTL lets one reading serve a whole order. A stale one costs a refused create, no more.
const occupancyTTL = time.Minute

// placement knows who else is in the placement groups. Our own servers are counted from the table.
type placement struct {
	// turn is held during a reading, so that those who wait get its result. It guards read.
	turn chan struct{}
	read time.Time
	// strangers counts, by group id, the servers that are not in the table.
	strangers map[int64]int
}

func newPlacement() *placement {
	return &placement{turn: make(chan struct{}, 1), strangers: map[int64]int{}}
}

// sawFull believes the API over our count, until the next reading.
func (p *placement) sawFull(id int64) { p.strangers[id] = plan.PlacementGroupSize }

// choosePlacementGroup books the instance into the first candidate with room,
// and returns the others. It takes another pool's seat only for want of its
// own, and if no candidate seems to have room, the API gets to decide.
func (l *launch) choosePlacementGroup(ctx context.Context, candidates []*hcloud.PlacementGroup) (chosen *hcloud.PlacementGroup, others []*hcloud.PlacementGroup) {
	if len(candidates) == 0 {
		return nil, nil
	}
	if len(candidates) > 1 {
		l.readOccupancy(ctx)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	occupied, byPool := maps.Clone(l.placement.strangers), map[int64]int{}
	count := func(in *instance, group int64) {
		occupied[group]++
		if in.group.pool == l.in.group.pool {
			byPool[group]++
		}
	}
	for _, in := range l.table.byServer {
		if in.phase != deleting {
			count(in, in.server.placementGroup)
		}
	}
	for _, in := range l.table.byName {
		if in != l.in && in.order != nil {
			count(in, in.order.placementGroup)
		}
	}

	hasRoom := func(g *hcloud.PlacementGroup) bool { return occupied[g.ID] < plan.PlacementGroupSize }
	i := slices.IndexFunc(candidates, func(g *hcloud.PlacementGroup) bool { return hasRoom(g) && byPool[g.ID] < l.spec.Seats[g.ID] })
	if i < 0 {
		i = max(slices.IndexFunc(candidates, hasRoom), 0)
	}
	if l.in.order != nil {
		l.in.order.placementGroup = candidates[i].ID
	}
	return candidates[i], slices.Concat(candidates[:i], candidates[i+1:])
}

func (m *manager) readOccupancy(ctx context.Context) {
	p := m.placement
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return
	}
	if time.Since(p.read) < occupancyTTL {
		return
	}
	groups, err := m.api.PlacementGroups(ctx)
	p.read = time.Now()
	if err != nil {
		m.log.Error(err, "Could not read how full the placement groups are; going by the last reading")
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(p.strangers)
	for _, group := range groups {
		for _, id := range group.Servers {
			if m.table.byServer[id] == nil {
				p.strangers[group.ID]++
			}
		}
	}
}
