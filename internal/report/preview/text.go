package preview

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/validate"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// WriteText writes the changes for a person to read.
func (c *Changes) WriteText(out io.Writer) error {
	w := wording.NewTable(out)
	for _, pool := range c.Pools {
		pool.write(w, c.Currency)
		fmt.Fprintln(w)
	}
	for _, same := range lo.PartitionBy(c.WithoutPool, func(s status.Server) string { return s.Pool }) {
		writeWithoutPool(w, same, c.Currency)
		fmt.Fprintln(w)
	}
	c.WriteProblems(w)
	if len(c.Pools)+len(c.WithoutPool) > 0 {
		fmt.Fprintf(w, "All servers, a month, net: %s\n", c.MonthlyCost.text(c.Currency))
	}
	if cost := c.MonthlyCost; cost.AboveCeiling > 0 {
		fmt.Fprintf(w, "The pools together are %s.\n", cost.excess(c.Currency, "none can grow"))
	}
	if slices.ContainsFunc(c.Pools, func(p PoolChanges) bool { return len(p.Replaced) > 0 }) {
		supposed := "all is in stock, that each node can be drained, and that its pods fit one new server"
		if c.SawNodes {
			supposed = "all is in stock, and that the pods stay as they are"
		}
		fmt.Fprintf(w, "This supposes that %s.\n", supposed)
	}
	if c.Valid && !c.Changed {
		fmt.Fprintln(w, "No change to the servers that run now.")
	}
	return w.Flush()
}

func (p PoolChanges) write(w io.Writer, currency string) {
	fmt.Fprintf(w, "Pool %s: %s, min %d, max %d\n", p.Name, wording.Count(p.Servers, "server"), p.Min, p.Max)
	p.writeReplaced(w)
	for _, same := range lo.PartitionBy(p.Staying, Staying.why) {
		fmt.Fprintf(w, "  stay as they are\t%s: %s\n",
			wording.Counted(lo.Map(same, func(s Staying, _ int) string { return s.Name })), same[0].why())
	}
	for _, change := range p.Firewalls {
		verb, preposition := "add", "to"
		if change.Remove {
			verb, preposition = "remove", "from"
		}
		fmt.Fprintf(w, "  %s firewall\t%s %s %s\n", verb, change.Firewall, preposition, wording.Counted(change.Servers))
	}
	wording.WriteFirst(w, wording.MostRowsPerPool, "  firewalls not synced\t", p.FirewallProblems)
	p.writeLimits(w, currency)
	fmt.Fprintf(w, "  a month, net\t%s\n", p.MonthlyCost.text(currency))
}

func (p PoolChanges) writeReplaced(w io.Writer) {
	name := func(r Replaced, _ int) string { return r.Name }
	for _, same := range lo.PartitionBy(p.Replaced, Replaced.how) {
		fmt.Fprintf(w, "  replace\t%s %s\n", wording.Counted(lo.Map(same, name)), same[0].how())
	}
	older := lo.Filter(p.Replaced, func(r Replaced, _ int) bool { return r.LosesOlderPrice })
	if len(older) > 0 {
		fmt.Fprintf(w, "  lose an older price\t%s, made before %s. "+
			"The cost before is at today's prices, so the bill rises by more than is shown\n",
			wording.Counted(lo.Map(older, name)), validate.PriceRiseDate)
	}
}

func (p PoolChanges) writeLimits(w io.Writer, currency string) {
	if p.AboveMax > 0 {
		fmt.Fprintf(w, "  above the max\tby %d. The servers stay until they are unneeded, and the pool cannot grow\n",
			p.AboveMax)
	}
	if p.MonthlyCost.AboveCeiling > 0 {
		fmt.Fprintf(w, "  above the ceiling\t%s\n", p.MonthlyCost.excess(currency, "the pool cannot grow"))
	}
	switch {
	case p.Unaffordable > 0:
		fmt.Fprintf(w, "  below the min\tby %d, and maxMonthlyCost refuses %d of those\n", p.BelowMin, p.Unaffordable)
	case p.BelowMin > 0:
		fmt.Fprintf(w, "  below the min\tby %d, which the autoscaler buys if it has --enforce-node-group-min-size. "+
			"The cost leaves that out\n", p.BelowMin)
	}
}

func writeWithoutPool(w io.Writer, servers []status.Server, currency string) {
	fmt.Fprintf(w, "Pool %s is not in the configuration\n", servers[0].Pool)
	fmt.Fprintf(w, "  left without a pool\t%s. The provider's own are drained and deleted as they become unneeded. "+
		"Others are billed until you delete them\n", wording.Counted(status.NamesOf(servers)))
	fmt.Fprintf(w, "  a month, net\t%s, unchanged\n", wording.Money(status.CostOf(servers), currency))
}

func (r Replaced) how() string {
	return fmt.Sprintf("for %s, with %s in %s", r.Reason, r.ServerType, r.Location)
}

func (s Staying) why() string {
	facts := slices.Clone(s.Drift)
	if s.Reason != "" {
		facts = append(facts, fmt.Sprintf("not replaced for %s, because %s", s.Reason, s.WhyNot))
	}
	return strings.Join(facts, "; ")
}

func (c CostChange) text(currency string) string {
	if c.Before == c.After {
		return wording.Money(c.Before, currency) + ", unchanged"
	}
	return fmt.Sprintf("%s before, %s after", wording.Money(c.Before, currency), wording.Money(c.After, currency))
}

func (c CostChange) excess(currency, consequence string) string {
	return fmt.Sprintf("%s over the maxMonthlyCost of %.2f. The servers stay until they are unneeded, and %s",
		wording.Money(c.AboveCeiling, currency), c.Ceiling, consequence)
}
