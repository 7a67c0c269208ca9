package validate

import (
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
)

// Addresses are the Primary IPs that a pool's servers get.
type Addresses struct {
	Selector string `json:"selector"`
	// Addresses is missing offline.
	Addresses []Address `json:"addresses,omitzero"`
}

// Address is one of them.
type Address struct {
	IP       string `json:"ip"`
	Location string `json:"location"`
	Assigned bool   `json:"assigned"`
	// Skipped says why no server gets it.
	Skipped string `json:"skipped,omitempty"`
}

func (p *Addresses) resolve(listing address.Listing) {
	p.Addresses = lo.Map(listing.Addresses, func(a address.Address, _ int) Address {
		return Address{IP: a.IP, Location: a.Location, Assigned: a.Assignee != 0, Skipped: a.SkipReason()}
	})
}

func (p *Addresses) write(w io.Writer) {
	if p == nil {
		return
	}
	fmt.Fprintf(w, "  Primary IPs\t%s\n", p.Selector)
	for _, same := range lo.PartitionBy(p.Addresses, func(a Address) string { return a.Location }) {
		texts := lo.Map(same, func(a Address, _ int) string { return a.text() })
		fmt.Fprintf(w, "    %s\t%s\n", same[0].Location, strings.Join(texts, ", "))
	}
}

func (a Address) text() string {
	switch {
	case a.Skipped != "":
		return a.IP + " (skipped)"
	case a.Assigned:
		return a.IP + " (in use)"
	}
	return a.IP
}
