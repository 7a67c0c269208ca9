package preview

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/firewall"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/replace"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/validate"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

func (c *Changes) compare(w policy.World) {
	var before, after float64
	for _, pool := range replace.Preview(w) {
		changes := changesOf(pool)
		c.Pools, c.Problems = append(c.Pools, changes), append(c.Problems, uncheckedReasons(pool)...)
		before += changes.MonthlyCost.Before
		after += changes.MonthlyCost.After
	}
	c.MonthlyCost = costChange(before, after, w.Config.MaxMonthlyCost)
	c.WithoutPool = status.DescribeAll(w.Unconfigured, w.Config)
	c.MonthlyCost.Before = wording.Cents(c.MonthlyCost.Before + status.CostOf(c.WithoutPool))
	c.MonthlyCost.After = wording.Cents(c.MonthlyCost.After + status.CostOf(c.WithoutPool))
	c.Currency, c.Changed = wording.Currency(w.Config), c.changed()
}

func costChange(before, after, ceiling float64) CostChange {
	change := CostChange{Before: wording.Cents(before), After: wording.Cents(after), Ceiling: ceiling}
	if ceiling > 0 && (capacity.Ceiling{Limit: ceiling, Spent: after}).IsPassed() {
		change.AboveCeiling = wording.Cents(after - ceiling)
	}
	return change
}

func changesOf(pool replace.PoolOutlook) PoolChanges {
	p := PoolChanges{
		Name: pool.Name, Servers: len(pool.Servers), Min: pool.Min, Max: pool.Max, AboveMax: pool.AboveMax,
		Replaced: []Replaced{}, Staying: []Staying{},
	}
	synced := p.syncFirewalls(pool.Pool)
	var after float64
	for _, o := range pool.Servers {
		switch {
		case o.Target != nil:
			p.Replaced = append(p.Replaced, Replaced{
				o.Name, string(o.Reason), o.Target.ServerType, o.Target.Location, validate.HasOlderPrice(o.Server),
			})
		case o.Phase == instance.Running:
			p.addStaying(o, drift.Of(*synced[o.Server.ID], pool.Specs(), pool.Project))
		}
		after += o.Cost
	}
	p.MonthlyCost = costChange(pool.MonthlyCost, after, pool.MaxMonthlyCost)
	p.BelowMin = max(pool.Min-p.Servers, 0)
	prices := lo.Map(pool.Specs(), func(spec *resolve.Group, _ int) float64 { return pool.Monthly(spec) })
	affordable, _ := pool.Ceilings.Fits(p.BelowMin, lo.Min(lo.Compact(prices))) // Not every choice has a price.
	p.Unaffordable = p.BelowMin - affordable
	return p
}

// uncheckedReasons names the servers that stay only because a reason to replace them cannot be checked.
func uncheckedReasons(pool replace.PoolOutlook) (notices config.Problems) {
	note := func(reason config.ReplaceReason, applies func(replace.Outlook) bool, format string) {
		staying := lo.FilterMap(pool.Servers, func(o replace.Outlook, _ int) (string, bool) {
			return o.Name, o.Target == nil && applies(o)
		})
		if len(staying) > 0 && slices.Contains(pool.Replace.When, reason) {
			notices.Addf(config.Notice, "nodeConfigs."+pool.Name+".replace.when", format, wording.Counted(staying))
		}
	}
	isUnknown := func(o replace.Outlook) bool { return !pool.KnowsUserData(o.Server.Labels) }
	note(config.ReplaceCloudInit, isUnknown, "cloudInit does not replace %s, for lack of the label "+pool.UserDataKey()+
		" to compare by; the provider records what the pool has at first, so only a later change counts")
	isLarger := func(o replace.Outlook) bool { return o.Choice != nil && o.Choice.Cores() > pool.Specs()[0].Cores() }
	note(config.ReplaceOversized, isLarger, "oversized may replace %s; that goes by its pods over the next six hours")
	return notices
}

func (p *PoolChanges) addStaying(o replace.Outlook, differences []drift.Difference) {
	if len(differences) > 0 || o.Reason != "" {
		p.Staying = append(p.Staying, Staying{
			Name: o.Name, Drift: lo.Map(differences, func(d drift.Difference, _ int) string { return d.Detail }),
			Reason: string(o.Reason), WhyNot: o.Cause.Message,
		})
	}
}

// syncFirewalls plays firewallSync on copies of a pool's servers until it proposes nothing more. It returns them by id.
func (p *PoolChanges) syncFirewalls(pool *policy.Pool) map[int64]*instance.Server {
	copies, servers := slices.Clone(pool.Instances), map[int64]*instance.Server{}
	for i := range copies {
		s := &copies[i].Server
		servers[s.ID], s.FirewallsInEffect = s, s.Firewalls
	}
	var all []firewall.Change
	for {
		changes, problems := drift.SyncFirewalls(pool.Specs()[0], copies, pool.Project.Firewalls)
		if len(changes) == 0 {
			p.Firewalls = byFirewall(all)
			p.FirewallProblems = lo.Map(problems, func(o firewall.Problem, _ int) string {
				return strings.TrimPrefix(o.Server+": "+o.Reason, ": ")
			})
			return servers
		}
		for _, change := range changes {
			apply(change.Step, servers[change.Server])
		}
		all = append(all, changes...)
	}
}

func apply(step firewall.Step, s *instance.Server) {
	s.Firewalls = slices.DeleteFunc(slices.Clone(s.Firewalls), func(id int64) bool { return id == step.Firewall })
	if !step.Remove {
		s.Firewalls = append(s.Firewalls, step.Firewall)
	}
	s.FirewallsInEffect = s.Firewalls
}

func byFirewall(changes []firewall.Change) []FirewallChange {
	steps := lo.PartitionBy(changes, func(c firewall.Change) firewall.Step { return c.Step })
	return lo.Map(steps, func(same []firewall.Change, _ int) FirewallChange {
		return FirewallChange{
			same[0].Name, same[0].Remove, lo.Map(same, func(c firewall.Change, _ int) string { return c.ServerName }),
		}
	})
}
