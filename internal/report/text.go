package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func listOrNone(names ...string) string { return cmp.Or(strings.Join(names, ", "), "none") }

func money(amount float64, currency string) string {
	if currency == "" {
		return "unknown"
	}
	return fmt.Sprintf("%.2f %s", amount, currency)
}

// WriteText writes the validation for a person to read.
func (v *Validation) WriteText(out io.Writer) error {
	w := newTable(out)
	for _, pool := range v.Pools {
		pool.write(w, v.Currency)
		fmt.Fprintln(w)
	}
	writeProblems(w, v.Problems, v.strict)
	switch {
	case v.Valid && v.Offline:
		fmt.Fprintln(w, "The configuration is valid offline. Names, types, images and prices were not checked.")
	case v.Valid:
		fmt.Fprintln(w, "The configuration is valid.")
	}
	return w.Flush()
}

func (p PlannedPool) write(w io.Writer, currency string) {
	fmt.Fprintf(w, "Pool %s, %d to %d servers\n", p.Name, p.Min, p.Max)
	network := listOrNone(p.Network)
	if p.Subnet != "" {
		network += ", subnet " + p.Subnet
	}
	var addresses []string
	if p.PublicIPv4 {
		addresses = append(addresses, "IPv4")
	}
	if p.PublicIPv6 {
		addresses = append(addresses, "IPv6")
	}
	fmt.Fprintf(w, "  firewalls\t%s\n  network\t%s\n  public\t%s\n  SSH keys\t%s\n  placement\t%s\n",
		listOrNone(p.Firewalls...), network, listOrNone(addresses...), listOrNone(p.SSHKeys...), listOrNone(p.PlacementGroups...))

	for rank, c := range p.Choices {
		label := "first choice"
		if rank > 0 {
			label = fmt.Sprintf("fallback %d", rank)
		}
		fmt.Fprintf(w, "  %s\t%s in %s\n", label, c.ServerType, c.Location)
		if c.Image != "" {
			fmt.Fprintf(w, "    image\t%s\n", c.Image)
		}
		if a := c.Allocatable; a != nil {
			fmt.Fprintf(w, "    allocatable\t%s CPU, %d Mi memory, %.1f GB disk, %s pods\n",
				a.Cpu(), a.Memory().Value()>>20, float64(a.StorageEphemeral().Value())/1e9, a.Pods())
		}
		if cost := c.MonthlyCost; cost != nil {
			fmt.Fprintf(w, "    a month, net\t%s each, %s at min, %s at max\n", money(cost.Each, currency), money(cost.AtMin, currency), money(cost.AtMax, currency))
		}
	}
}

func writeProblems(w io.Writer, problems config.Problems, strict bool) {
	for _, p := range problems {
		fmt.Fprintln(w, p.Labelled(strict))
	}
}

// WriteText writes the status for a person to read.
func (st *Status) WriteText(out io.Writer) error {
	w := newTable(out)
	fmt.Fprintln(w, "POOL\tSERVERS\tMIN\tMAX\tA MONTH, NET")
	var members, drifted []Server
	for _, p := range st.Pools {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%s\n", p.Name, len(p.Servers), p.Min, p.Max, money(p.MonthlyCost, st.Currency))
		for _, s := range p.Servers {
			members = append(members, s)
			if len(s.Drift) > 0 {
				drifted = append(drifted, s)
			}
		}
	}
	st.writeServers(w, "", members)
	st.writeServers(w, "Servers of pools that are not configured. They are billed, and never scaled down:\n", st.UnknownPools)
	st.writeServers(w, "Servers without the "+config.ClusterLabel+" label. Each counts once a Node of this cluster refers to it:\n", st.Unclaimed)
	if len(drifted) > 0 {
		fmt.Fprintln(w, "\nServers that differ from today's configuration, which applies only at creation:")
	}
	for _, s := range drifted {
		fmt.Fprintf(w, "%s\t%s\n", s.Name, strings.Join(s.Drift, "; "))
	}

	fmt.Fprintf(w, "\nMonthly cost, net: %s", money(st.MonthlyCost, st.Currency))
	if st.MaxMonthlyCost > 0 {
		fmt.Fprintf(w, " of at most %.2f", st.MaxMonthlyCost)
	}
	if st.Budget != nil {
		fmt.Fprintf(w, "\nRequest budget: %d of %d left\n", st.Budget.Remaining, st.Budget.Limit)
	} else {
		fmt.Fprintln(w, "\nRequest budget: not reported by the endpoint")
	}
	writeProblems(w, st.Problems, false)
	return w.Flush()
}

func (st *Status) writeServers(w io.Writer, heading string, servers []Server) {
	if len(servers) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%sSERVER\tID\tPOOL\tSTATUS\tTYPE\tLOCATION\tAGE\tA MONTH, NET\n", heading)
	for _, s := range servers {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\n", s.Name, s.ID, s.Pool, s.Status, s.ServerType, s.Location,
			duration.HumanDuration(time.Since(s.Created)), money(s.MonthlyCost, st.Currency))
	}
}
