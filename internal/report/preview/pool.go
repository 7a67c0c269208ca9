package preview

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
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

// forecast is a project with the outlook of each of its servers.
type forecast struct {
	policy.World
	outlooks map[string]replace.PoolOutlook
}

func (c *Changes) compare(w policy.World, withoutPool []status.Server) {
	f := forecast{w, replace.Preview(w)}
	var before, after float64
	for _, pool := range w.Pools {
		changes := f.changesOf(pool)
		c.Pools, c.Problems = append(c.Pools, changes), append(c.Problems, f.uncheckedReasons(pool)...)
		before += changes.MonthlyCost.Before
		after += changes.MonthlyCost.After
	}
	c.MonthlyCost = costChange(before, after, w.Config.MaxMonthlyCost)
	for _, s := range withoutPool {
		c.MonthlyCost.Before = wording.Cents(c.MonthlyCost.Before + s.MonthlyCost)
		c.MonthlyCost.After = wording.Cents(c.MonthlyCost.After + s.MonthlyCost)
	}
	c.WithoutPool = append(c.WithoutPool, withoutPool...)
	c.Currency, c.Changed = wording.Currency(w.Config), c.changed()
}

func costChange(before, after, ceiling float64) CostChange {
	change := CostChange{Before: wording.Cents(before), After: wording.Cents(after), Ceiling: ceiling}
	if ceiling > 0 && (capacity.Ceiling{Limit: ceiling, Spent: after}).IsPassed() {
		change.AboveCeiling = wording.Cents(after - ceiling)
	}
	return change
}

func (f forecast) changesOf(pool fleet.Pool) PoolChanges {
	outlook := f.outlooks[pool.Name]
	p := PoolChanges{
		Name: pool.Name, Servers: len(outlook.Servers), Min: pool.Min,
		Max: pool.Max, Replaced: []Replaced{}, Staying: []Staying{},
	}
	project := f.Project(pool.Pool)
	synced := p.syncFirewalls(pool, project)
	var after float64
	for _, o := range outlook.Servers {
		switch {
		case o.Target != nil:
			p.Replaced = append(p.Replaced, Replaced{
				o.Name, string(o.Reason), o.Target.ServerType, o.Target.Location, validate.HasOlderPrice(o.Server),
			})
		case o.Phase == instance.Running:
			p.addStaying(o, drift.Of(synced[o.Server.ID], pool.Specs(), project))
		}
		after += o.Cost
	}
	p.MonthlyCost = costChange(pool.MonthlyCost, after, pool.MaxMonthlyCost)
	p.AboveMax = outlook.AboveMax
	p.BelowMin = max(pool.Min-p.Servers, 0)
	affordable, _ := outlook.Ceilings.Fits(p.BelowMin, f.lowestPrice(pool))
	p.Unaffordable = p.BelowMin - affordable
	return p
}

// uncheckedReasons names the servers that stay only because a reason to replace them cannot be checked.
func (f forecast) uncheckedReasons(pool fleet.Pool) (notices config.Problems) {
	note := func(reason config.ReplaceReason, applies func(replace.Outlook) bool, format string) {
		staying := slices.DeleteFunc(slices.Clone(f.outlooks[pool.Name].Servers), func(o replace.Outlook) bool {
			return o.Target != nil || !applies(o)
		})
		if len(staying) > 0 && slices.Contains(pool.Replace.When, reason) {
			notices.Addf(config.Notice, "nodeConfigs."+pool.Name+".replace.when", format,
				wording.Counted(wording.Each(staying, func(o replace.Outlook) string { return o.Name })))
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
			Name: o.Name, Drift: wording.Each(differences, func(d drift.Difference) string { return d.Detail }),
			Reason: string(o.Reason), WhyNot: o.Cause.Message,
		})
	}
}

// lowestPrice is zero if no choice has one.
func (f forecast) lowestPrice(pool fleet.Pool) (lowest float64) {
	for _, spec := range pool.Specs() {
		price, err := f.Config.PriceOf(spec)
		if err == nil && (lowest == 0 || price.Monthly < lowest) {
			lowest = price.Monthly
		}
	}
	return lowest
}

// syncFirewalls plays firewallSync on copies of a pool's servers until it proposes nothing more. It returns them by id.
func (p *PoolChanges) syncFirewalls(pool fleet.Pool, project drift.Project) map[int64]instance.Server {
	servers := map[int64]instance.Server{}
	for _, in := range pool.Instances {
		servers[in.Server.ID] = in.Server
	}
	var all []firewall.Change
	for {
		members := wording.Each(pool.Instances, func(in instance.Instance) instance.Instance {
			in.Server = servers[in.Server.ID]
			in.Server.FirewallsInEffect = in.Server.Firewalls
			return in
		})
		changes, problems := drift.SyncFirewalls(pool.Specs()[0], members, project.Firewalls)
		if len(changes) == 0 {
			p.Firewalls = byFirewall(all)
			p.FirewallProblems = wording.Each(problems, func(o firewall.Problem) string {
				return wording.Suffixed(o.Server, ": ") + o.Reason
			})
			return servers
		}
		for _, change := range changes {
			servers[change.Server] = afterStep(servers[change.Server], change.Step)
		}
		all = append(all, changes...)
	}
}

func afterStep(s instance.Server, step firewall.Step) instance.Server {
	s.Firewalls = slices.DeleteFunc(slices.Clone(s.Firewalls), func(id int64) bool { return id == step.Firewall })
	if !step.Remove {
		s.Firewalls = append(s.Firewalls, step.Firewall)
	}
	return s
}

func byFirewall(changes []firewall.Change) []FirewallChange {
	steps := wording.GroupBy(changes, func(c firewall.Change) firewall.Step { return c.Step })
	return wording.Each(steps, func(same []firewall.Change) FirewallChange {
		return FirewallChange{
			same[0].Name, same[0].Remove, wording.Each(same, func(c firewall.Change) string { return c.ServerName }),
		}
	})
}
