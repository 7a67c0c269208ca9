package validate

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// NoViewNotices says what a pool's settings lack when the provider cannot see the cluster.
func NoViewNotices(pool *config.Pool) (notices config.Problems) {
	const noView = "the provider has no view of the cluster, so "
	path := "nodeConfigs." + pool.Name
	if pool.Replace.Enabled() {
		notices.Addf(config.Notice, path+".replace", noView+"replace cannot see a Node's health or its pods. "+
			"It may retire a working node for one that never becomes Ready, and buy servers for a node that cannot be drained. Let serve watch the cluster")
	}
	if slices.Contains(pool.Replace.When, config.ReplaceOversized) {
		notices.Addf(config.Notice, path+".replace.when", noView+"it finds no node oversized. Let serve watch the cluster")
	}
	if pool.ScaleDown.KeepPaidHour {
		notices.Addf(config.Notice, path+".scaleDown.keepPaidHour", noView+"keepPaidHour also keeps nodes that have pods. "+
			"Those that were bought together must then be drained together: give cluster-autoscaler --max-drain-parallelism=10, as the chart does, or let serve watch the cluster")
	}
	return notices
}

// NoteNoView adds each pool's NoViewNotices.
func (v *Validation) NoteNoView() {
	for _, pool := range v.Pools {
		v.Problems = append(v.Problems, NoViewNotices(pool.config)...)
	}
}
