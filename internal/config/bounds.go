package config

import (
	"maps"
	"slices"
)

// networkSize is how many servers Hetzner attaches to one network.
const networkSize = 100

// checkBounds points out each min and max that will not be reached.
func (l *loader) checkBounds(pools []*Pool) {
	var withMin []string
	var firstWithMin *Pool
	byNetwork := map[string][]*Pool{}
	for _, pool := range pools {
		if pool.Min > 0 {
			if firstWithMin == nil {
				firstWithMin = pool
			}
			withMin = append(withMin, pool.Name)
		}
		if pool.Network.Value != "" && pool.Max > 0 {
			byNetwork[pool.Network.Value] = append(byNetwork[pool.Network.Value], pool)
		}
	}
	if firstWithMin != nil {
		l.noticef(firstWithMin.Choices[0].Where,
			"cluster-autoscaler grows a pool to its min only if it runs with --enforce-node-group-min-size; "+
				"pools with a min above 0: %s", Listed(withMin))
	}
	for _, network := range slices.Sorted(maps.Keys(byNetwork)) {
		var names []string
		total := 0
		for _, pool := range byNetwork[network] {
			names, total = append(names, pool.Name), total+pool.Max
		}
		if total > networkSize {
			l.noticef(byNetwork[network][0].Network.Where,
				"network %q holds %d servers, and the max of its pools (%s) adds up to %d; "+
					"orders beyond that will fail, so lower a max",
				network, networkSize, Listed(names), total)
		}
	}
}

func (l *loader) costCeiling(where string, written *Amount) float64 {
	if written == nil {
		return 0
	}
	if *written <= 0 {
		l.fatalf(where, "%v is not above zero; give an amount, or remove the key for no ceiling", *written)
		return 0
	}
	return float64(*written)
}
