package replacement

import (
	"maps"
	"time"

	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// lateTryWeight is how many refused creates a try is worth whose create was
// accepted: it is also polled, read and deleted, and the old server is labelled.
const lateTryWeight = 7

// Availability is what the last order of a type in a location has shown.
type Availability int

// The states.
const (
	Untried Availability = iota
	InStock
	SoldOut
)

// Stock is what all pools have learnt of Hetzner's stock. Only a create tells
// whether a type is sold out, so the pools share their tries, and take turns.
type Stock struct {
	offers map[config.Offer]stockEntry
	// NextTry keeps the tries of all pools under 300 requests an hour.
	NextTry time.Time
}

type stockEntry struct {
	Availability
	// leftServer counts the tries that left a server, which is billed. At is the last failure.
	leftServer Tries
}

// NewStock returns a Stock that knows nothing.
func NewStock() Stock { return Stock{offers: map[config.Offer]stockEntry{}} }

// Clone returns a copy that shares nothing.
func (s Stock) Clone() Stock { return Stock{maps.Clone(s.offers), s.NextTry} }

// Of returns what is known of an offer.
func (s Stock) Of(offer config.Offer) Availability { return s.offers[offer].Availability }

// Due returns when a sold-out offer is to be tried again. With many sold
// out each waits longer, or the first pools would take all the turns.
func (s Stock) Due(offer config.Offer, t contract.Timings) time.Time {
	last := s.offers[offer].leftServer
	round := time.Duration(0)
	for _, other := range s.offers {
		if other.Availability == SoldOut && last.At.Sub(other.leftServer.At) < time.Hour {
			round += t.TrySpacing
		}
	}
	return last.At.Add(max(round, min(doubled(t.TryPeriod, last.Count), longestTryPause)))
}

// Delivered takes in a server that runs. One that was ordered before the last failure proves nothing.
func (s *Stock) Delivered(offer config.Offer, ordered time.Time) {
	if ordered.After(s.offers[offer].leftServer.At) {
		s.offers[offer] = stockEntry{Availability: InStock}
	}
}

// SoldOut takes in an order of the autoscaler's that found no stock.
func (s *Stock) SoldOut(offer config.Offer, now time.Time) {
	s.offers[offer] = stockEntry{SoldOut, Tries{s.offers[offer].leftServer.Count, now}}
}

// TryFailed takes in a replacement that found no stock, and the server that its create made, if any.
func (s *Stock) TryFailed(offer config.Offer, made instance.Server, t contract.Timings, now time.Time) {
	tries := Tries{s.offers[offer].leftServer.Count, now}
	spacing := t.TrySpacing
	if made.Exists() {
		spacing *= lateTryWeight
	}
	if made.Exists() && !made.Gone() {
		tries.Count++
	}
	s.offers[offer] = stockEntry{SoldOut, tries}
	s.NextTry = lo.Latest(s.NextTry, now).Add(spacing)
}
