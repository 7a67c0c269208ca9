package resolve

import (
	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// PlacementGroupSize is how many servers a spread group holds.
const PlacementGroupSize = 10

// allotment shares placement groups out among pools, which are known by their index.
type allotment struct {
	resources []Resources
	// occupants holds the pool of each server in a group.
	occupants map[*hcloud.PlacementGroup][]int
}

// place finds room for a server of the pool, moving others aside where that makes
// room. If it cannot, tried is left holding the groups that are too full.
func (s allotment) place(pool int, tried map[*hcloud.PlacementGroup]bool) bool {
	for _, group := range s.resources[pool].PlacementGroups {
		if tried[group] {
			continue
		}
		tried[group] = true
		if len(s.occupants[group]) < PlacementGroupSize {
			s.occupants[group] = append(s.occupants[group], pool)
			return true
		}
		for i, other := range s.occupants[group] {
			if s.place(other, tried) {
				s.occupants[group][i] = pool
				return true
			}
		}
	}
	return false
}

// assignReservations places every pool at its max, and reports the placement groups
// that are too small for that. Pools may share groups in any pattern.
func assignReservations(pools []*config.Pool, resources []Resources, problems *config.Problems) {
	s := allotment{resources, map[*hcloud.PlacementGroup][]int{}}
	for i, pool := range pools {
		resources[i].Reservations = map[int64]int{}
		for placed := 0; placed < pool.Max && len(resources[i].PlacementGroups) > 0; placed++ {
			full := map[*hcloud.PlacementGroup]bool{}
			if !s.place(i, full) {
				s.reportFull(pools, pool, full, problems)
				break
			}
		}
	}
	for group, occupants := range s.occupants {
		for _, pool := range occupants {
			resources[pool].Reservations[group.ID]++
		}
	}
}

func (s allotment) reportFull(
	pools []*config.Pool, unplaced *config.Pool, full map[*hcloud.PlacementGroup]bool, problems *config.Problems,
) {
	groupNames, poolNames := []string{}, []string{unplaced.Name}
	for group := range full {
		groupNames = append(groupNames, group.Name)
		for _, other := range s.occupants[group] {
			poolNames = append(poolNames, pools[other].Name)
		}
	}
	problems.Addf(config.Fatal, unplaced.PlacementGroups[0].Where,
		"the placement groups (%s) hold %d servers, too few for the max of their pools (%s); "+
			"lower a max, or list more groups under placementGroups",
		config.Listed(groupNames), len(full)*PlacementGroupSize, config.Listed(poolNames))
}

// CheckOffline reports placement groups that are too small whatever their names
// resolve to: at best, each name is a group of its own.
func CheckOffline(cfg *config.Config) (problems config.Problems) {
	groups := map[string]*hcloud.PlacementGroup{}
	resources := make([]Resources, len(cfg.Pools))
	for i, pool := range cfg.Pools {
		for _, ref := range pool.PlacementGroups {
			if groups[ref.Value] == nil {
				groups[ref.Value] = &hcloud.PlacementGroup{Name: ref.Value}
			}
			resources[i].PlacementGroups = append(resources[i].PlacementGroups, groups[ref.Value])
		}
	}
	assignReservations(cfg.Pools, resources, &problems)
	return problems
}
