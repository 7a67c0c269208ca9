package hetzner

import (
	"context"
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
// and returns the others. If none seems to have room, the API gets to decide.
func (m *manager) choosePlacementGroup(ctx context.Context, in *instance, candidates []*hcloud.PlacementGroup) (chosen *hcloud.PlacementGroup, others []*hcloud.PlacementGroup) {
	if len(candidates) == 0 {
		return nil, nil
	}
	if len(candidates) > 1 {
		m.readOccupancy(ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	ours := map[int64]int{}
	for _, each := range m.table.byServer {
		if each.phase != deleting {
			ours[each.server.placementGroup]++
		}
	}
	for _, each := range m.table.byName {
		if each != in && each.order != nil {
			ours[each.order.placementGroup]++
		}
	}
	i := max(0, slices.IndexFunc(candidates, func(g *hcloud.PlacementGroup) bool {
		return ours[g.ID]+m.placement.strangers[g.ID] < plan.PlacementGroupSize
	}))
	if in.order != nil {
		in.order.placementGroup = candidates[i].ID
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
	if p.read = time.Now(); err != nil {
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
