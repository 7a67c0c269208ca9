// Package address decides which of the user's Primary IPs an order may take.
// Values go in and values come out.
//
// Two sources meet here. A Listing says which addresses a pool has, and grows
// old. Uses say what the provider's own orders and servers do with them now.
package address

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
)

const (
	// longestRelease is how long an address is waited for that a server of ours is to give up.
	longestRelease = 2 * time.Minute
	// releaseLag outlasts the seconds for which an address stays assigned after its server has gone.
	releaseLag = 30 * time.Second
)

// Address is an IPv4 Primary IP, as the API lists it.
type Address struct {
	ID                  int64
	IP, Location        string
	Blocked, AutoDelete bool
	// Assignee is the id of what holds it, or zero. AssigneeSince is the first listing that showed that.
	Assignee      int64
	AssigneeSince time.Time
}

// Listing is the addresses that one selector matches. It is never modified, and is zero until they have been read.
type Listing struct {
	Selector string
	// Addresses are in the order of their ids.
	Addresses []Address
	// At is when they were asked for.
	At time.Time
	// past are the uses that no order or server shows any more.
	past Uses
}

// Updated returns the listing that follows l, for addresses that were asked for at the given time.
func (l Listing) Updated(addresses []Address, at time.Time) Listing {
	before := lo.KeyBy(l.Addresses, func(a Address) int64 { return a.ID })
	next := Listing{Selector: l.Selector, At: at, past: l.past}
	for _, a := range addresses {
		a.AssigneeSince = at
		if old, known := before[a.ID]; known && old.Assignee == a.Assignee {
			a.AssigneeSince = old.AssigneeSince
		}
		next.Addresses = append(next.Addresses, a)
	}
	slices.SortFunc(next.Addresses, func(a, b Address) int { return cmp.Compare(a.ID, b.ID) })
	return next
}

// Has reports whether an address is listed.
func (l Listing) Has(id int64) bool {
	_, found := slices.BinarySearchFunc(l.Addresses, id, func(a Address, id int64) int { return cmp.Compare(a.ID, id) })
	return found
}

// Remembering returns the listing with a use that no order or server will show. It forgets those that no longer matter.
func (l Listing) Remembering(id int64, use Use) Listing {
	past := Uses{id: use}
	for other, old := range l.past {
		if other != id && use.Since.Sub(old.Since) < longestRelease {
			past[other] = old
		}
	}
	l.past = past
	return l
}

// State is where an address stands.
type State int

// The states.
const (
	// Free can be given to an order.
	Free State = iota
	// Booked is kept for an order until that has a server, or has ended.
	Booked
	// Releasing is about to be given up by a server of ours.
	Releasing
	// NewlyAssigned has lately been found with someone else, who may be a server that was just deleted.
	NewlyAssigned
	// Assigned is not expected to become free.
	Assigned
	// Skipped is never given to a server. SkipReason says why.
	Skipped
)

// SkipReason is empty for an address that a server may get.
func (a Address) SkipReason() string {
	switch {
	case a.Blocked:
		return "Hetzner has blocked it"
	case a.AutoDelete:
		return "it has auto_delete, and would be deleted with its server"
	}
	return ""
}

// StateOf returns the state of one of the listed addresses.
func (l Listing) StateOf(a Address, uses Uses, now time.Time) State {
	use := stronger(l.past[a.ID], uses[a.ID])
	lately := func(t time.Time, d time.Duration) bool { return now.Sub(t) < d }
	looksFree := a.Assignee == 0 && (use.Holder != GoingServer || !l.At.Before(use.Since))
	switch {
	case a.SkipReason() != "":
		return Skipped
	case use.Holder == Order:
		return Booked
	case use.Holder == Server:
		return Assigned
	case use.Holder == Other && lately(use.Since, releaseLag):
		return NewlyAssigned
	case looksFree:
		return Free
	case use.Holder == GoingServer && lately(use.Since, longestRelease):
		return Releasing
	case a.Assignee != 0 && lately(a.AssigneeSince, releaseLag):
		return NewlyAssigned
	}
	return Assigned
}

// AwaitsRelease reports whether a newer listing may soon show one more address as free.
func (l Listing) AwaitsRelease(now time.Time) bool {
	return slices.ContainsFunc(l.Addresses, func(a Address) bool { return l.StateOf(a, nil, now) == Releasing })
}

// Tally counts addresses by their state.
type Tally map[State]int

// Count returns the tally of a location.
func (l Listing) Count(location string, uses Uses, now time.Time) Tally {
	tally := Tally{}
	for _, a := range l.Addresses {
		if a.Location == location {
			tally[l.StateOf(a, uses, now)]++
		}
	}
	return tally
}

// Spare counts the addresses that further orders would get, at once or after a short wait.
func (t Tally) Spare() int { return t[Free] + t[Releasing] }

// InUse counts the addresses that are neither free nor skipped.
func (t Tally) InUse() int { return t[Booked] + t[Releasing] + t[NewlyAssigned] + t[Assigned] }

func (t Tally) String() string {
	text := fmt.Sprintf("%d free, %d in use", t[Free], t.InUse())
	if t[Skipped] > 0 {
		text += fmt.Sprintf(", %d skipped as blocked or for auto_delete", t[Skipped])
	}
	return text
}
