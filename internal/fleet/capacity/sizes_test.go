package capacity_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
)

func TestExpanderBuysLargerSizesAsAPoolGrows(t *testing.T) {
	const cx33, cx43, cx53, fallback = 0, 1, 2, 3
	choices := []capacity.Option{
		{Cores: 4, Price: .0144}, {Cores: 8, Price: .0264}, {Cores: 16, Price: .0481}, {Price: .001},
	}
	for name, tc := range map[string]struct {
		poolCores, pods int
		// nodes is what each choice needs: 0 if it is not on offer, and negative if it would refuse.
		nodes [4]int
		want  int
	}{
		"a small pool buys its own type":                 {28, 1, [4]int{1, 1, 1, 1}, cx33},
		"a middling one the next size":                   {32, 1, [4]int{1, 1, 1, 1}, cx43},
		"a large one the largest":                        {64, 1, [4]int{1, 1, 1, 1}, cx53},
		"a large order buys what is cheapest":            {0, 60, [4]int{9, 4, 2, 9}, cx53},
		"but nothing smaller than the pool's size":       {32, 9, [4]int{3, 2, 2, 3}, cx43},
		"counting the order itself":                      {0, 90, [4]int{18, 9, 5, 18}, cx53},
		"a pod that fits only a larger size gets it":     {0, 1, [4]int{0, 1, 1, 1}, cx43},
		"a sold-out size gives way to the next smaller":  {64, 1, [4]int{1, 1, 0, 1}, cx43},
		"as does one that would refuse":                  {64, 1, [4]int{1, 1, -1, 1}, cx43},
		"any size comes before a fallback":               {0, 1, [4]int{0, 0, 1, 1}, cx53},
		"and a fallback before one that would refuse":    {64, 1, [4]int{0, 0, -1, 1}, fallback},
		"pods that are kept apart get the cheapest size": {64, 5, [4]int{5, 5, 5, 5}, cx33},
	} {
		var options []capacity.Option
		for rank, option := range choices {
			if nodes := tc.nodes[rank]; nodes != 0 {
				option.Rank, option.PoolCores, option.Pods = rank, tc.poolCores, tc.pods
				option.Nodes, option.Unusable = max(nodes, -nodes), nodes < 0
				options = append(options, option)
			}
		}
		for range options { // The autoscaler offers them in any order.
			options = append(options[1:], options[0])
			kept := capacity.Choose(options, false)
			require.Len(t, kept, 1, name)
			require.Equal(t, tc.want, options[kept[0]].Rank, name)
		}
	}
}

func TestLargePoolIsNotMadeToBuyASizeWithMoreExpensiveCores(t *testing.T) {
	cx33, cx43 := capacity.Option{Cores: 4, Price: .0144}, capacity.Option{Cores: 8, Price: .0264}
	cpx42, cpx62 := capacity.Option{Cores: 8, Price: .1122}, capacity.Option{Cores: 16, Price: .2091}
	cax21, cax31 := capacity.Option{Cores: 4, Price: .0168}, capacity.Option{Cores: 8, Price: .0336}
	for name, tc := range map[string]struct {
		offered []capacity.Option
		want    int
	}{
		"the largest size of the cheap line": {[]capacity.Option{cx33, cx43, cpx62}, 1},
		"or else its own type":               {[]capacity.Option{cx33, cpx42, cpx62}, 0},
		"the largest once that is sold out":  {[]capacity.Option{cpx42, cpx62}, 1},
		"and at the same price for a core":   {[]capacity.Option{cax21, cax31}, 1},
	} {
		for i := range tc.offered {
			o := &tc.offered[i]
			o.Rank, o.PoolCores, o.Nodes, o.Pods = i, 200, 1, 1
		}
		require.Equal(t, []int{tc.want}, capacity.Choose(tc.offered, false), name)
	}
}
