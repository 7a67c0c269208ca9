package controller

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// occupancyTTL lets one reading of the placement groups serve a whole order.
// A stale one costs a refused create, no more.
const occupancyTTL = time.Minute

// placer gives each order one of its pool's placement groups.
type placer struct {
	*Controller
	// reading is held during a reading of the groups, and guards lastRead.
	reading  chan struct{}
	lastRead time.Time

	// mu lets one order at a time choose its group.
	mu sync.Mutex
	// foreign counts, by placement group, the servers that are not in the fleet.
	foreign map[int64]int
}

// place books an order into one of the placement groups that have not refused it,
// and reports whether there are others. It returns nil for a pool without any.
func (p *placer) place(
	ctx context.Context, order instance.Instance, spec *resolve.Group,
) (chosen *hcloud.PlacementGroup, others bool) {
	if len(spec.PlacementGroups) == 0 {
		return nil, false
	}
	if len(spec.PlacementGroups) > 1 {
		p.readOccupancy(ctx)
	}
	candidates := slices.DeleteFunc(slices.Clone(spec.PlacementGroups), func(g *hcloud.PlacementGroup) bool {
		return slices.Contains(order.Order.FullGroups, g.ID)
	})
	if len(candidates) == 0 { // A reload has taken the others away.
		return spec.PlacementGroups[0], false
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	all, own := p.takenBeside(order)
	room := make([]capacity.PlacementGroup, len(candidates))
	for i, g := range candidates {
		room[i] = capacity.PlacementGroup{
			Free:     resolve.PlacementGroupSize - p.foreign[g.ID] - all[g.ID],
			Reserved: spec.Reservations[g.ID] - own[g.ID],
		}
	}
	chosen = candidates[capacity.Place(room)]
	p.Fleet.Report(order.Key, instance.Placed{PlacementGroup: chosen.ID})
	return chosen, len(candidates) > 1
}

// takenBeside counts, by placement group, the places of all other instances, and of those in the order's pool.
func (p *placer) takenBeside(order instance.Instance) (all, own map[int64]int) {
	all, own = map[int64]int{}, map[int64]int{}
	p.Fleet.VisitAll(func(in instance.Instance) {
		if in.Key == order.Key || in.Phase == instance.Deleting || in.Phase == instance.Failed {
			return
		}
		id := cmp.Or(in.Server.PlacementGroup, in.Order.PlacementGroup)
		all[id]++
		if in.Pool == order.Pool {
			own[id]++
		}
	})
	return all, own
}

// sawFull believes the API over our count, until the next reading.
func (p *placer) sawFull(placementGroup int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.foreign[placementGroup] = resolve.PlacementGroupSize
}

// readOccupancy finds out who else is in the placement groups.
// An order that comes during a reading waits for its result.
func (p *placer) readOccupancy(ctx context.Context) {
	p.reading <- struct{}{}
	defer func() { <-p.reading }()
	if time.Since(p.lastRead) < occupancyTTL {
		return
	}
	groups, err := p.api.PlacementGroups(ctx)
	p.lastRead = time.Now()
	if err != nil {
		p.Log.Error(err, "Could not read how full the placement groups are; going by the last reading")
		return
	}
	own := sets.New[int64]()
	p.Fleet.VisitAll(func(in instance.Instance) { own.Insert(in.Server.ID) })
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, group := range groups {
		p.foreign[group.ID] = sets.New(group.Servers...).Difference(own).Len()
	}
}
