package status

import (
	"fmt"
	"io"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// AddressStatus counts a pool's Primary IPs.
type AddressStatus struct {
	Selector string `json:"selector"`
	// Locations are those of the pool's choices.
	Locations []AddressCount `json:"locations"`
}

// AddressCount counts the addresses of one location.
type AddressCount struct {
	Location string `json:"location"`
	Free     int    `json:"free"`
	InUse    int    `json:"inUse"`
	// Ordered is the part of those in use that is kept for orders without a server.
	Ordered int `json:"ordered"`
	// Skipped are blocked, or have auto_delete.
	Skipped int `json:"skipped"`
}

func addressStatus(pool *config.Pool, locations []policy.AddressesAt) *AddressStatus {
	if len(locations) == 0 {
		return nil
	}
	count := func(at policy.AddressesAt) AddressCount {
		return AddressCount{
			at.Location, at.Tally[address.Free], at.InUse(), at.Tally[address.Booked], at.Tally[address.Skipped],
		}
	}
	return &AddressStatus{Selector: pool.PrimaryIPs.Value, Locations: wording.Each(locations, count)}
}

// lackOfAddresses reports a location that has no usable address at all, even before an order has failed there.
func (p poolFacts) lackOfAddresses(location string) *Obstacle {
	listing := p.Project(p.Pool.Pool).Addresses
	tally := listing.Count(location, nil, p.Now)
	if listing.At.IsZero() || tally[address.Free]+tally.InUse() > 0 {
		return nil
	}
	return &Obstacle{Cause: instance.CauseAddress, Message: fmt.Sprintf("no usable one matches %q", listing.Selector)}
}

func (s *AddressStatus) write(w io.Writer) {
	if s == nil {
		return
	}
	for _, c := range s.Locations {
		tally := address.Tally{address.Free: c.Free, address.Assigned: c.InUse, address.Skipped: c.Skipped}
		fmt.Fprintf(w, "  Primary IPs that match %s in %s: %s\n", s.Selector, c.Location, tally)
	}
}
