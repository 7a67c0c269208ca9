package resolve

import (
	"fmt"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestReservationsLetEveryPoolReachItsMax(t *testing.T) {
	type pool struct {
		max    int
		groups []int64
	}
	type reservations = map[int64]int
	for name, tc := range map[string]struct {
		pools   []pool
		want    []reservations
		problem string
	}{
		"no groups":            {pools: []pool{{1000, nil}}, want: []reservations{{}}},
		"groups fill in order": {pools: []pool{{13, []int64{1, 2}}}, want: []reservations{{1: 10, 2: 3}}},
		"two share one": {
			pools: []pool{{4, []int64{1}}, {6, []int64{1}}}, want: []reservations{{1: 4}, {1: 6}},
		},
		"one moves aside": {
			pools: []pool{{10, []int64{1, 2}}, {7, []int64{1}}}, want: []reservations{{1: 3, 2: 7}, {1: 7}},
		},
		"a chain moves aside": {pools: []pool{
			{10, []int64{2, 3}}, {10, []int64{1, 2}}, {10, []int64{1}},
		}, want: []reservations{{3: 10}, {2: 10}, {1: 10}}},
		"one too many": {
			pools: []pool{{11, []int64{1}}}, problem: "(g1) hold 10 servers, too few for the max of their pools (p0)",
		},
		"a max of two billion": {pools: []pool{{2e9, []int64{1, 2}}}, problem: "(g1, g2) hold 20 servers"},
		"room that is no one's": {pools: []pool{
			{6, []int64{1}}, {1, []int64{2}}, {5, []int64{1}},
		}, problem: "(g1) hold 10 servers, too few for the max of their pools (p0, p2)"},
		"a pool that is shut down": {
			pools: []pool{{10, []int64{1}}, {0, []int64{1}}}, want: []reservations{{1: 10}, {}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, resources := &config.Config{}, make([]Resources, len(tc.pools))
			groups := []*hcloud.PlacementGroup{{ID: 1, Name: "g1"}, {ID: 2, Name: "g2"}, {ID: 3, Name: "g3"}}
			for i, p := range tc.pools {
				cfg.Pools = append(cfg.Pools, &config.Pool{Name: fmt.Sprint("p", i), Max: p.max})
				for _, id := range p.groups {
					cfg.Pools[i].PlacementGroups = append(cfg.Pools[i].PlacementGroups,
						config.Ref{Value: groups[id-1].Name})
					resources[i].PlacementGroups = append(resources[i].PlacementGroups, groups[id-1])
				}
			}
			var problems config.Problems
			assignReservations(cfg.Pools, resources, &problems)
			require.Equal(t, problems, CheckOffline(cfg))
			if tc.problem != "" {
				require.ErrorContains(t, problems.Err(false), tc.problem)
				return
			}
			require.Empty(t, problems)
			for i, want := range tc.want {
				require.Equal(t, want, resources[i].Reservations, "pool %d", i)
			}
		})
	}
}
