package validate

import (
	"fmt"
	"io"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// WriteText writes the validation for a person to read.
func (v *Validation) WriteText(out io.Writer) error {
	w := wording.NewTable(out)
	for _, pool := range v.Pools {
		pool.write(w, v.Currency)
		fmt.Fprintln(w)
	}
	v.WriteProblems(w)
	switch {
	case v.Valid && v.Offline:
		fmt.Fprintln(w, "The configuration is valid offline. Names, types, images and prices were not checked.")
	case v.Valid:
		fmt.Fprintln(w, "The configuration is valid.")
	}
	if v.Totals != nil {
		v.Totals.write(w, v.Currency)
	}
	return w.Flush()
}

func (t *Totals) write(w io.Writer, currency string) {
	fmt.Fprintln(w, "\nALL POOLS, NET\tAN HOUR\tA MONTH")
	row := func(label string, total Total) {
		fmt.Fprintf(w, "%s\t%.4f %s\t%s", label, total.Hourly, currency, wording.Money(total.Monthly, currency))
		if total.WithoutCeilings > 0 {
			fmt.Fprintf(w, " at most, by maxMonthlyCost; %s without it", wording.Money(total.WithoutCeilings, currency))
		}
		fmt.Fprintln(w)
	}
	row("at min", t.AtMin)
	row("at max", t.AtMax)
	row("at max, most expensive choices", t.AtWorst)
}

func (p Pool) write(w io.Writer, currency string) {
	fmt.Fprintf(w, "Pool %s, %d to %d servers\n", p.Name, p.Min, p.Max)
	network := wording.ListOrNone(p.Network)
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
		wording.ListOrNone(p.Firewalls...), network, wording.ListOrNone(addresses...),
		wording.ListOrNone(p.SSHKeys...), wording.ListOrNone(p.PlacementGroups...))
	p.PrimaryIPs.write(w)
	p.Upkeep.write(w)

	p.Choices[0].write(w, "first choice", currency)
	for _, size := range p.Sizes {
		size.write(w, "size", currency)
	}
	for i, fallback := range p.Choices[1:] {
		label := fmt.Sprint("fallback ", i+1)
		if fallback.Auto {
			label += ", automatic"
		}
		fallback.write(w, label, currency)
	}
}

func (c Choice) write(w io.Writer, label, currency string) {
	fmt.Fprintf(w, "  %s\t%s in %s\n", label, c.ServerType, c.Location)
	if c.Image != "" {
		fmt.Fprintf(w, "    image\t%s\n", c.Image)
	}
	if a := c.Allocatable; a != nil {
		fmt.Fprintf(w, "    allocatable\t%s CPU, %d Mi memory, %.1f GB disk, %s pods\n",
			a.Cpu(), a.Memory().Value()>>20, float64(a.StorageEphemeral().Value())/1e9, a.Pods())
	}
	if cost := c.MonthlyCost; cost != nil {
		fmt.Fprintf(w, "    a month, net\t%s each, %s at min, %s at max", wording.Money(cost.Each, currency),
			wording.Money(cost.AtMin, currency), wording.Money(cost.AtMax, currency))
		if cost.PerCore > 0 {
			fmt.Fprintf(w, ", %s per allocatable core", wording.Money(cost.PerCore, currency))
		}
		fmt.Fprintln(w)
	}
}
