package validate

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/replace"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/project"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// PriceRiseDate is when Hetzner last raised its prices.
const PriceRiseDate = "15 June 2026"

// priceRise applied to new servers only.
// The API is not known to show a server's own price, so its creation time decides.
var priceRise = time.Date(2026, time.June, 15, 0, 0, 0, 0, time.UTC)

// HasOlderPrice reports whether a server is from before that rise.
func HasOlderPrice(s instance.Server) bool { return s.Created.Before(priceRise) }

// readOlderPrices lists the servers only if some pool replaces any.
func readOlderPrices(
	ctx context.Context, resolver *resolve.Resolver, resolved *resolve.Config,
) (notices config.Problems) {
	if !slices.ContainsFunc(resolved.Pools, func(pool *config.Pool) bool { return pool.Replace.Enabled() }) {
		return nil
	}
	reading, err := project.Read(ctx, resolver, resolved, project.Cluster{})
	if err != nil {
		notices.Addf(config.Notice, "Hetzner API",
			"it is not known whether replace would cost servers an older price: %v", err)
		return notices
	}
	return OlderPriceNotices(policy.PoolsOf(reading.Adopted()))
}

// OlderPriceNotices names the servers that their pool wants replaced now, or will once it rolls out a change.
func OlderPriceNotices(pools []*policy.Pool) (notices config.Problems) {
	for _, pool := range pools {
		names := lo.FilterMap(pool.Members, func(m policy.Member, _ int) (string, bool) {
			return m.Name, HasOlderPrice(m.Server) && !m.Server.Protected &&
				(replacesEveryServer(pool.Replace) || len(replace.Reasons(pool, m)) > 0)
		})
		if len(names) > 0 && len(pool.Choices()) > 0 {
			notices.Addf(config.Notice, "nodeConfigs."+pool.Name+".replace",
				"would replace %s made before %s (%s). "+
					"Those keep an older price, often under half of today's, and a replacement loses it; "+
					"to keep one, protect it from deletion",
				wording.Count(len(names), "server"), PriceRiseDate, wording.Some(names))
		}
	}
	return notices
}

// replacesEveryServer reports whether a pool has a reason that comes to all of its servers sooner or later.
func replacesEveryServer(r config.Replace) bool {
	changes := []config.ReplaceReason{config.ReplaceImage, config.ReplaceCloudInit, config.ReplaceServerType}
	return r.MaxAge > 0 || lo.Some(r.When, changes)
}
