package address

import (
	"fmt"
	"slices"
	"time"
)

// freshFor is how long a listing counts as showing the present. It spaces the listings for an order that waits.
const freshFor = 5 * time.Second

// Request is an order that needs an address.
type Request struct {
	Location string
	Placed   time.Time
	// Held is the address of an earlier create of this order, which may yet make a server with it.
	Held int64
	// History decides among the free addresses.
	History History
}

// Verdict is what an order is to do.
type Verdict int

// The verdicts.
const (
	// Take the address.
	Take Verdict = iota
	// List the addresses, and ask again.
	List
	// Wait for one that may become free, and ask again.
	Wait
	// Fail, as there is none.
	Fail
)

// Booking is the answer to a Request.
type Booking struct {
	Verdict Verdict
	// Address is set for Take, and Err for Fail.
	Address int64
	Err     error
}

// Book finds an order an address. It goes by no listing from before the order: the user may
// since have taken an address away from the pool, or set auto_delete on it.
func Book(r Request, l Listing, uses Uses, now time.Time) Booking {
	if l.At.Before(r.Placed) {
		return Booking{Verdict: List}
	}
	if slices.ContainsFunc(l.Addresses, func(a Address) bool { return a.ID == r.Held && a.SkipReason() == "" }) {
		return Booking{Verdict: Take, Address: r.Held}
	}
	best := map[State]int64{}
	for _, a := range l.Addresses {
		state := l.StateOf(a, uses, now)
		if a.Location == r.Location && (best[state] == 0 || r.History.prefers(a.ID, best[state])) {
			best[state] = a.ID
		}
	}
	// In a roll-out, a good address is a few seconds away, and a bad one costs a server.
	free, soon := best[Free], best[Releasing]
	if worthAWait := soon != 0 && r.History[free].Failed.After(r.History[soon].Failed); free != 0 && !worthAWait {
		return Booking{Verdict: Take, Address: free}
	}
	tally := l.Count(r.Location, uses, now)
	switch {
	case now.Sub(l.At) >= freshFor:
		return Booking{Verdict: List}
	case tally[Releasing]+tally[NewlyAssigned] > 0:
		return Booking{Verdict: Wait}
	}
	return Booking{
		Verdict: Fail,
		Err:     fmt.Errorf("no Primary IP that matches %q is free in %s: %s", l.Selector, r.Location, tally),
	}
}
