package plan

import (
	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// PlacementGroupSize is how many servers a spread group holds.
const PlacementGroupSize = 10

// assignSeats shares the placement groups out among their pools at max, and
// reports those that are too small. Pools may share groups in any pattern, so it
// seats one server after another, moving earlier ones aside where that makes room.
func assignSeats(pools []*config.Pool, resources []Resources, problems *config.Problems) {
	seated := map[*hcloud.PlacementGroup][]int{} // the pool of each server in a group
	var seat func(pool int, tried map[*hcloud.PlacementGroup]bool) bool
	seat = func(pool int, tried map[*hcloud.PlacementGroup]bool) bool {
		for _, group := range resources[pool].PlacementGroups {
			if tried[group] {
				continue
			}
			tried[group] = true
			if len(seated[group]) < PlacementGroupSize {
				seated[group] = append(seated[group], pool)
				return true
			}
			for i, other := range seated[group] {
				if seat(other, tried) {
					seated[group][i] = pool
					return true
				}
			}
		}
		return false
	}

	for i, pool := range pools {
		if len(resources[i].PlacementGroups) == 0 {
			continue
		}
		resources[i].Seats = map[int64]int{}
		for range pool.Max {
			full := map[*hcloud.PlacementGroup]bool{}
			if seat(i, full) {
				continue
			}
			groupNames, poolNames := []string{}, []string{pool.Name}
			for group := range full {
				groupNames = append(groupNames, group.Name)
				for _, other := range seated[group] {
					poolNames = append(poolNames, pools[other].Name)
				}
			}
			problems.Addf(config.Fatal, pool.PlacementGroups[0].Where,
				"the placement groups (%s) hold %d servers, too few for the max of their pools (%s); lower a max, or list more groups under placementGroups",
				config.Listed(groupNames), len(full)*PlacementGroupSize, config.Listed(poolNames))
			break
		}
	}
	for group, occupants := range seated {
		for _, pool := range occupants {
			resources[pool].Seats[group.ID]++
		}
	}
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
	assignSeats(cfg.Pools, resources, &problems)
	return problems
}
