package address

import (
	"cmp"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// Holder is who the provider knows to have an address.
type Holder int

// The holders.
const (
	Nobody Holder = iota
	// GoingServer is one of ours that is being deleted, or has just been.
	GoingServer
	// Other made the API refuse the address to one of our orders.
	Other
	// Order is one that has no server yet, and may still get one.
	Order
	// Server is one of ours that stays.
	Server
)

// Use is what the provider knows of an address beside the listing.
type Use struct {
	Holder Holder
	// Since is when the server began to go, or the API refused.
	Since time.Time
}

// claims weighs the holders, for an address that two of them seem to have.
var claims = map[Holder]int{GoingServer: 1, Other: 2, Order: 3, Server: 4}

func stronger(a, b Use) Use {
	if cmp.Or(cmp.Compare(claims[a.Holder], claims[b.Holder]), a.Since.Compare(b.Since)) > 0 {
		return a
	}
	return b
}

// UseOf returns the id of the address that an instance has or asks for, or zero, and what it does with it.
// No booking is kept apart from its order, so none can outlive it.
func UseOf(in instance.Instance) (id int64, use Use) {
	switch in.Phase {
	case instance.Queued, instance.Sending, instance.Unconfirmed:
		return in.Order.PrimaryIP, Use{Holder: Order}
	case instance.Booting, instance.Running:
		return in.Server.PrimaryIP, Use{Holder: Server}
	case instance.Discarding, instance.Deleting:
		return in.Server.PrimaryIP, Use{Holder: GoingServer, Since: cmp.Or(in.Deleted, in.StatusSince)}
	default:
		return 0, Use{}
	}
}

// Uses are by the address's id.
type Uses map[int64]Use

// Add notes what instances do with addresses.
func (us Uses) Add(instances ...instance.Instance) {
	for _, in := range instances {
		if id, use := UseOf(in); id != 0 {
			us[id] = stronger(us[id], use)
		}
	}
}

// Reserve sets one spare address aside, if there is one, for an order that has yet to book.
func (us Uses) Reserve(l Listing, location string, now time.Time) {
	for _, a := range l.Addresses {
		state := l.StateOf(a, us, now)
		if a.Location == location && (state == Free || state == Releasing) {
			us[a.ID] = Use{Holder: Order}
			return
		}
	}
}
