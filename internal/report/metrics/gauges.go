package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/reload"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/hold"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/repair"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/replace"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/waste"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/vitals"
)

// gauges are all that gauge has described.
var gauges []*prometheus.Desc

func gauge(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc(prefix+name, help, labels, nil)
	gauges = append(gauges, desc)
	return desc
}

var (
	buildInfo       = gauge("build_info", "Always 1, labelled with the provider's version.", "version")
	instances       = gauge("instances", "Instances by pool and state.", "pool", "state")
	poolMaxSize     = gauge("pool_max_size", "A pool's max.", "pool")
	poolRunningSize = gauge("pool_running_size", "How much of a pool's max its running servers take.", "pool")
	groupBlocked    = gauge("group_blocked",
		"1 while its configuration, or a ceiling without prices, keeps a node group from growing.", "pool", "group")
	fallbackOpen = gauge("fallback_open", "1 while a fallback may be ordered.", "pool", "group")
	monthlyCost  = gauge("monthly_cost",
		"Net monthly cost of a pool, queued servers included.", "pool", "currency")
	monthlyCostMax  = gauge("monthly_cost_limit", "The value of maxMonthlyCost, if it is set.")
	poolCostMax     = gauge("pool_monthly_cost_limit", "A pool's own maxMonthlyCost, if it has one.", "pool")
	budgetRemaining = gauge("request_budget_remaining", "API requests left to the project, as last reported.")
	budgetLimit     = gauge("request_budget_limit", "API requests that the project gets in an hour.")
	listAge         = gauge("server_list_age_seconds",
		"Age of the last good list of servers. It grows freely on a standby.")
	listStale = gauge("server_list_stale",
		"1 while the leading replica has had no good list for five periods.")
	viewStale     = gauge("cluster_view_stale", "1 while the view of Nodes and pods cannot be trusted.")
	reloadFailing = gauge("reload_failing",
		"1 while a file's content is not the one in effect, because it was rejected.", "file")
	unknownPoolServers = gauge("unknown_pool_servers", "Servers of pools that are not configured, counted up to 50.")
	fallbackServers    = gauge("fallback_servers", "Servers that are one of their pool's fallbacks.", "pool")
	fallbackCost       = gauge("fallback_extra_monthly_cost",
		"What those servers cost a month beyond the first choice, net.", "pool", "currency")
	driftedServers = gauge("drifted_servers",
		"Running servers that differ from one that would be created today.", "pool", "reason")
	freeAddresses = gauge("free_addresses",
		"Primary IPs of a pool that a new server could get now.", "pool", "location")
	heldNodes        = gauge("held_nodes", "Nodes that are kept from scale-down just now.", "pool", "reason")
	unhealthyMembers = gauge("unhealthy_members",
		"Members that are off, are no Ready Node, or lack a label or a taint of their pool.", "pool", "problem")
	repairsInARow = gauge("repairs_in_a_row",
		"Repairs of which each followed a death soon after the one before.", "pool")
	failedImage = gauge("failed_image",
		"1 while a pool buys an earlier image, as servers of the newest never worked.",
		"pool", "image", "earlier_image")
	replacingStopped = gauge("replacing_stopped",
		"1 while a pool replaces nothing, because a replacement never joined.", "pool")
	hourlyCost    = gauge("hourly_cost", "Net cost of an hour of a pool's servers.", "pool", "currency")
	requestedCost = gauge("requested_hourly_cost", "The part of the hourly cost that pods request.", "pool", "currency")
	underused     = gauge("underused_nodes", "Nodes below the utilisation threshold.", "pool", "kept_by")
)

// scrape is one reading of the gauges.
type scrape chan<- prometheus.Metric

func (s scrape) set(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (s scrape) all(source Source) {
	w := source.World()
	s.provider(w, source.Provider(w))
	if remaining, limit := source.Budget(); limit > 0 {
		s.set(budgetRemaining, float64(remaining))
		s.set(budgetLimit, float64(limit))
	}
	pools := policy.PoolsOf(w)
	holds, stopped, uses := hold.RulesFor(w.State), replace.Stopped(pools), w.AddressUses()
	for _, p := range pools {
		s.pool(p)
		s.members(p, holds)
		s.costs(p, waste.Of(p, holds))
		s.set(replacingStopped, oneIf(stopped[p.Name]), p.Name)
		for _, at := range p.Addresses(uses) {
			s.set(freeAddresses, float64(at.Free), p.Name, at.Location)
		}
	}
}

func (s scrape) provider(w policy.World, p vitals.Provider) {
	s.set(buildInfo, 1, p.Version)
	s.set(listAge, w.Now.Sub(p.Listed).Seconds())
	s.set(listStale, oneIf(p.ListStale && !p.Standby))
	s.set(unknownPoolServers, float64(p.UnknownPoolServers))
	for _, file := range reload.Files {
		s.set(reloadFailing, oneIf(slices.Contains(p.RejectedFiles, string(file))), string(file))
	}
	_, stale := w.Cluster.Stale()
	s.set(viewStale, oneIf(stale))
	if w.Config.MaxMonthlyCost > 0 {
		s.set(monthlyCostMax, w.Config.MaxMonthlyCost)
	}
}

func (s scrape) pool(p *policy.Pool) {
	s.set(poolMaxSize, float64(p.Max), p.Name)
	for _, state := range instance.States {
		isInState := func(in instance.Instance) bool { return in.Phase.State() == state }
		s.set(instances, count(p.Instances, isInState), p.Name, string(state))
	}
	running := 0.0
	for _, g := range p.Groups {
		runsHere := func(in instance.Instance) bool { return in.Group == g.Spec.ID && in.Phase == instance.Running }
		running += count(p.Instances, runsHere) * g.Spec.Weight
		s.set(groupBlocked, oneIf(g.Blocked != nil), p.Name, g.Spec.ID)
		if g.Spec.IsFallback() {
			s.set(fallbackOpen, oneIf(g.Open), p.Name, g.Spec.ID)
		}
	}
	s.set(poolRunningSize, running, p.Name)
	failed := p.FailedImages()
	for _, known := range failed {
		s.set(failedImage, 1, p.Name, resolve.NameOf(known.Failed), resolve.NameOf(known.Image))
	}
	if len(failed) == 0 {
		s.set(failedImage, 0, p.Name, "", "")
	}
}

func (s scrape) members(p *policy.Pool, holds *hold.Rules) {
	held, problems := map[hold.Reason]float64{}, map[policy.Problem]float64{}
	for _, m := range p.Members {
		held[holds.OfMember(p, m)]++
		for _, problem := range p.ProblemsOf(m) {
			problems[problem]++
		}
	}
	s.set(fallbackServers, count(p.Members, policy.Member.OnFallback), p.Name)
	for _, reason := range drift.Reasons {
		hasDrifted := func(m policy.Member) bool { return m.HasDrifted(reason) }
		s.set(driftedServers, count(p.Members, hasDrifted), p.Name, string(reason))
	}
	s.set(repairsInARow, float64(repair.Streak(p.Backoffs.Repairs).Length(p.Members, p.Now)), p.Name)
	for _, reason := range hold.Reasons {
		s.set(heldNodes, held[reason], p.Name, string(reason))
	}
	for _, problem := range policy.Problems {
		s.set(unhealthyMembers, problems[problem], p.Name, string(problem))
	}
}

func (s scrape) costs(p *policy.Pool, use waste.Use) {
	if p.MaxMonthlyCost > 0 {
		s.set(poolCostMax, p.MaxMonthlyCost, p.Name)
	}
	if prices := p.Config.Prices; prices != nil {
		s.set(monthlyCost, p.MonthlyCost, p.Name, prices.Currency)
		s.set(fallbackCost, p.FallbackCost(), p.Name, prices.Currency)
		s.set(hourlyCost, use.Paid, p.Name, prices.Currency)
		if p.Cluster.Current() {
			s.set(requestedCost, use.Requested, p.Name, prices.Currency)
		}
	}
	if p.Cluster.Current() {
		for _, by := range policy.KeptByKinds {
			nodes := count(use.Underused, func(u waste.Underused) bool { return u.By == by })
			s.set(underused, nodes, p.Name, string(by))
		}
	}
}

func count[T any](items []T, counts func(T) bool) float64 { return float64(lo.CountBy(items, counts)) }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
