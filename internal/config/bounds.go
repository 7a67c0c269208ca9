package config

import "github.com/samber/lo"

// networkSize is how many servers Hetzner attaches to one network.
const networkSize = 100

// checkBounds points out each min and max that will not be reached.
func (l *loader) checkBounds(pools []*Pool) {
	if withMin := lo.Filter(pools, func(p *Pool, _ int) bool { return p.Min > 0 }); len(withMin) > 0 {
		l.noticef(withMin[0].Choices[0].Where,
			"cluster-autoscaler grows a pool to its min only if it runs with --enforce-node-group-min-size; "+
				"pools with a min above 0: %s", ListedPools(withMin))
	}
	attached := lo.Filter(pools, func(p *Pool, _ int) bool { return p.Network.Value != "" && p.Max > 0 })
	for _, sharing := range lo.PartitionBy(attached, func(p *Pool) string { return p.Network.Value }) {
		if total := lo.SumBy(sharing, func(p *Pool) int { return p.Max }); total > networkSize {
			l.noticef(sharing[0].Network.Where,
				"network %q holds %d servers, and the max of its pools (%s) adds up to %d; "+
					"orders beyond that will fail, so lower a max",
				sharing[0].Network.Value, networkSize, ListedPools(sharing), total)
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
