package status

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/hold"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

var (
	holdWords = map[hold.Reason]string{
		hold.ForVolume:      "for the local volume of the claim",
		hold.ForStaleView:   "until the view of the cluster is current",
		hold.ForPaidHour:    "until the paid hour is nearly over",
		hold.ForReplacement: "while a replacement is under way",
		hold.ForOptions:     "until the pool's scaleDown settings apply again",
	}
	stepWords = map[Step]string{Joining: "joining", Draining: "retiring", GivenUp: "given up for now"}
)

// WriteText writes the status for a person to read.
func (st *Status) WriteText(out io.Writer) error {
	w := wording.NewTable(out)
	st.writeAttention(w)
	var members []Server
	for _, p := range st.Pools {
		st.writePool(w, p)
		members = append(members, p.Servers...)
	}
	st.writeServers(w, "", members)
	st.writeServers(w, "Servers of other pools. "+
		"Unless a provider has those pools, they are billed, and never scaled down:\n", st.UnknownPools)
	for _, same := range lo.PartitionBy(st.Unclaimed, func(s Server) config.Identity { return s.Cluster }) {
		heading := "Servers without the " + config.ClusterLabel +
			" label. Each counts once a Node of this cluster refers to it:\n"
		if cluster := same[0].Cluster; cluster != "" {
			heading = fmt.Sprintf("Servers of the cluster %s, which are not counted:\n", cluster)
		}
		st.writeServers(w, heading, same)
	}

	fmt.Fprintf(w, "\nMonthly cost, net: %s\n", st.text(st.Currency))
	if st.Cluster != "" {
		fmt.Fprintf(w, "Cluster: %s\n", st.Cluster)
	}
	if st.Budget != nil {
		fmt.Fprintf(w, "Request budget: %d of %d left\n", st.Budget.Remaining, st.Budget.Limit)
	} else {
		fmt.Fprintln(w, "Request budget: not reported by the endpoint")
	}
	if p := st.Provider; p != nil {
		fmt.Fprintf(w, "From the running provider, version %s, which listed the servers %s ago\n",
			p.Version, wording.Age(st.Time, p.Listed))
	}
	wording.WriteProblems(w, st.Problems, false)
	return w.Flush()
}

func (st *Status) writeAttention(w io.Writer) {
	if len(st.Attention) == 0 {
		fmt.Fprintln(w, "Nothing needs attention.")
	} else {
		fmt.Fprintln(w, "Needs attention:")
	}
	wording.WriteFirst(w, wording.MostRows, "- ",
		lo.Map(st.Attention, func(f Finding, _ int) string { return f.Message }))
	if st.Provider == nil {
		fmt.Fprintln(w, "This is from Hetzner's API. "+
			"Only a running provider knows what is sold out or never joins; ask it with --provider.")
	}
}

func (st *Status) writePool(w io.Writer, p PoolStatus) {
	size := lo.SumBy(p.Choices, func(c ChoiceStatus) int {
		return c.States[instance.StateRunning] + c.States[instance.StateCreating]
	})
	fmt.Fprintf(w, "\nPool %s: %s, min %d, max %d. A month: %s\n",
		p.Name, wording.Count(size, "server"), p.Min, p.Max, p.text(st.Currency))
	var failures []string
	rank := 0
	for _, c := range p.Choices {
		if c.Role == Fallback || c.Role == AutoFallback {
			rank++
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\t%s\n",
			c.Role.label(rank), c.offer(), c.states(), wording.Money(c.MonthlyCost, st.Currency), st.growth(c))
		if f := c.LastFailure; f != nil {
			failures = append(failures, fmt.Sprintf("%s, %s ago (%s): %s",
				c.offer(), wording.Age(st.Time, f.At), f.Cause, wording.OneLine(f.Message)))
		}
	}
	if ips := p.PrimaryIPs; ips != nil {
		for _, c := range ips.Locations {
			tally := address.Tally{address.Free: c.Free, address.Assigned: c.InUse, address.Skipped: c.Skipped}
			fmt.Fprintf(w, "  Primary IPs that match %s in %s: %s\n", ips.Selector, c.Location, tally)
		}
	}
	wording.WriteFirst(w, wording.MostRowsPerPool, "  Last failure of ", failures)
	if r := p.RollOut; r != nil {
		reasons := lo.Map(r.Reasons, func(r replacement.Reason, _ int) string { return string(r) })
		fmt.Fprintf(w, "  Roll-out for %s: %d of %d\n", strings.Join(reasons, ", "), r.Done, r.Total)
	}
	wording.WriteFirst(w, wording.MostRowsPerPool, "  Replacing ", p.summarize(func(s Server) string {
		if s.Replacement == nil {
			return ""
		}
		r := s.Replacement
		detail := wording.Prefixed("; ", wording.OneLine(r.Detail))
		return fmt.Sprintf(" with %s: %s%s%s", r.Name, stepWords[r.Step], detail, untilAtTheLatest(r.Deadline))
	}))
	wording.WriteFirst(w, wording.MostRowsPerPool, "  Waiting to replace ", p.summarize(func(s Server) string {
		return wording.Prefixed(": ", wording.OneLine(s.WaitsFor))
	}))
	wording.WriteFirst(w, wording.MostRowsPerPool, "  Drift of ", p.summarize(func(s Server) string {
		return wording.Prefixed(": ", strings.Join(s.Drift, "; "))
	}))
	wording.WriteFirst(w, wording.MostRowsPerPool, "  User data of ", p.summarize(func(s Server) string {
		if !s.UserDataUnknown {
			return ""
		}
		return " cannot be compared, for lack of the label " + cmp.Or(p.UserDataLabel, config.UserDataLabel)
	}))
	wording.WriteFirst(w, wording.MostRowsPerPool, "  Holding ", p.summarize(func(s Server) string {
		if s.Held == hold.ForVolume {
			return " " + holdWords[s.Held] + " " + wording.Some(s.Claims)
		}
		return wording.Prefixed(" ", holdWords[s.Held])
	}))
	p.writeUse(w, st.Currency)
}

func (st *Status) growth(c ChoiceStatus) string {
	switch o := c.CannotGrow; {
	case c.Role == NoChoice:
		return "is no longer ordered"
	case o != nil:
		return "cannot grow: " + cmp.Or(causes[o.Cause].words, string(o.Cause)) + wording.Lasting(st.Time, o.Since)
	case c.Closed:
		return "closed until it is needed"
	case st.Provider == nil:
		return "can grow, if in stock"
	}
	return "can grow"
}

// summarize groups the servers by what say returns. Each line has their names, and then that text.
func (p PoolStatus) summarize(say func(Server) string) (lines []string) {
	for _, same := range lo.PartitionBy(p.Servers, say) {
		if said := say(same[0]); said != "" {
			lines = append(lines, wording.Some(NamesOf(same))+said)
		}
	}
	return lines
}

func (c ChoiceStatus) offer() string { return c.ServerType + " in " + c.Location }

func (c ChoiceStatus) states() string {
	return wording.ListOrNone(lo.FilterMap(instance.States, func(s instance.State, _ int) (string, bool) {
		return fmt.Sprint(c.States[s], " ", s), c.States[s] > 0
	})...)
}

func (c Cost) text(currency string) string {
	text := wording.Money(c.MonthlyCost, currency)
	if c.MaxMonthlyCost > 0 {
		text += fmt.Sprintf(" of at most %.2f", c.MaxMonthlyCost)
	}
	if c.FallbackCost > 0 {
		text += ", with " + wording.Money(c.FallbackCost, currency) + " due to fallbacks"
	}
	return text
}

func (st *Status) writeServers(w io.Writer, heading string, servers []Server) {
	if len(servers) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%sSERVER\tID\tPOOL\tSTATUS\tTYPE\tLOCATION\tAGE\tA MONTH, NET\n", heading)
	wording.WriteFirst(w, wording.MostRows, "", lo.Map(servers, func(s Server, _ int) string {
		return fmt.Sprintf("%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s", s.Name, s.ID, s.Pool, s.Status, s.ServerType, s.Location,
			wording.Age(st.Time, s.Created), wording.Money(s.MonthlyCost, st.Currency))
	}))
}

// label names a pool's choice by its rank, which leaves the sizes out.
func (r Role) label(rank int) string {
	switch r {
	case FirstChoice:
		return "first choice"
	case Size:
		return "size"
	case Fallback:
		return fmt.Sprint("fallback ", rank)
	case AutoFallback:
		return fmt.Sprint("fallback ", rank, ", automatic")
	default:
		return "left over"
	}
}
