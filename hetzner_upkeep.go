package hetzner

import (
	"context"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/plan"
)

const (
	// upkeepPeriod is how often the token and config files are read.
	upkeepPeriod = 10 * time.Second
	// recheckPeriod is how soon new prices and deprecations are seen, and
	// recoveryPeriod how soon a group that Hetzner's side blocked can grow again.
	recheckPeriod  = time.Hour
	recoveryPeriod = 5 * time.Minute
	// surveyPeriod is how often servers of unknown pools are looked for.
	surveyPeriod = time.Hour
	// standbyAfter is the silence from which the autoscaler counts as gone.
	standbyAfter = 10 * time.Minute
)

// upkeep is the one goroutine that makes new plans. Its fields are its own.
type upkeep struct {
	*manager
	woken chan struct{}
	// latest is the newest good plan, whether Refresh has applied it or not.
	latest *plan.Plan
	// told are the problems of the last recheck, which need no second line in the log.
	told              config.Problems
	checked, surveyed time.Time
	strays            string // as last reported
	token, config     rejection
}

func (m *manager) onStandby() bool { return time.Since(m.lastRefresh) > standbyAfter }

func (u *upkeep) run(ctx context.Context) {
	for ticks := time.Tick(upkeepPeriod); ; {
		select {
		case <-u.woken:
			u.reloadFiles(ctx)
		case <-ticks:
			var standby bool
			u.locked(func() { standby = u.onStandby() })
			if !standby {
				u.reloadFiles(ctx)
				u.recheck(ctx)
				u.survey(ctx)
			}
		case <-ctx.Done():
			return
		}
	}
}

// wake has the files read at once.
func (u *upkeep) wake() { signal(u.woken) }

func (u *upkeep) reloadFiles(ctx context.Context) {
	u.reloadToken(ctx)
	u.reloadConfig(ctx)
	u.locked(func() {
		if u.catchUp.files && u.nextPlan == nil { // Otherwise the Refresh that applies the plan ends the wait.
			u.catchUp.files = false
			u.proceed()
		}
	})
}

// stage hands a plan to the next Refresh.
func (u *upkeep) stage(next *plan.Plan, problems config.Problems) {
	for _, g := range next.All() {
		if wasBlocked(u.latest, g) && g.Blocked == nil {
			u.log.Info("A node group can grow again", "group", g.ID)
		}
	}
	u.logProblems(slices.DeleteFunc(slices.Clone(problems), func(p config.Problem) bool { return slices.Contains(u.told, p) }))
	u.latest, u.told, u.checked = next, problems, time.Now()
	u.locked(func() { u.nextPlan = next })
}

func wasBlocked(previous *plan.Plan, g *plan.Group) bool {
	return slices.ContainsFunc(previous.All(), func(old *plan.Group) bool { return old.ID == g.ID && old.Blocked != nil })
}

func (u *upkeep) recheck(ctx context.Context) {
	period := recheckPeriod
	if u.latest.Prices == nil || slices.ContainsFunc(u.latest.All(), func(g *plan.Group) bool { return g.MayRecover }) {
		period = recoveryPeriod
	}
	if time.Since(u.checked) < period {
		return
	}
	u.checked = time.Now()
	next, problems, err := u.resolver.Recheck(ctx, u.latest)
	switch {
	case err == nil:
		u.stage(next, problems)
	case ctx.Err() == nil:
		u.log.Error(err, "Could not recheck server types and images; keeping what is known")
	}
}

// survey reports servers of pools that are not configured, which nothing will
// ever scale down. It reads one page: the point is that there are some.
func (u *upkeep) survey(ctx context.Context) {
	if time.Since(u.surveyed) < surveyPeriod {
		return
	}
	u.surveyed = time.Now()
	selector := config.PoolLabel
	if set := u.poolSet(); set != "" {
		selector += "," + config.PoolLabel + " notin " + set
	}
	if u.clusterName != "" {
		selector += "," + config.ClusterLabel + "=" + u.clusterName
	}
	var names, pools []string
	_, err := u.api.ListServers(ctx, selector, func(page []*hcloud.Server) bool {
		for _, s := range page {
			if pool := s.Labels[config.PoolLabel]; u.poolByName[pool] == nil && config.OwnerOf(s.Labels, u.clusterName) == config.Ours {
				names, pools = append(names, s.Name), append(pools, pool)
			}
		}
		return len(page) == 0
	})
	if err != nil {
		return // The list of members tells of the same trouble.
	}
	u.metrics.unknownPoolServers.Set(float64(len(names)))
	if strays := config.Listed(names); len(names) > 0 && strays != u.strays {
		u.strays = strays
		u.log.Info("Some servers are in pools that are not configured. They are billed, and never deleted from here",
			"pools", config.Listed(pools), "servers", strays)
	}
}
