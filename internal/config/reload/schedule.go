package reload

import (
	"slices"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
)

const (
	// recheckPeriod is how soon new prices and deprecations are seen, and
	// recoveryPeriod how soon a blocked group grows again once the cause at Hetzner has gone.
	recheckPeriod  = time.Hour
	recoveryPeriod = 5 * time.Minute
	// namesPeriod spaces the look-ups that orders are waiting for.
	namesPeriod = 20 * time.Second
	// pricesPeriod is short, since nothing can be ordered under a ceiling without prices.
	pricesPeriod = time.Minute
)

// lookup is something to read again from Hetzner.
type lookup int

const (
	nothing lookup = iota
	// catalogue is server types, locations, images and prices.
	catalogue
	// catalogueAndNames adds the project's firewalls, networks, SSH keys and placement groups.
	catalogueAndNames
)

// schedule is when each lookup was last tried.
type schedule struct {
	catalogue, names time.Time
	// namesWanted is set once the API has refused an id that a name was resolved to.
	namesWanted bool
}

// next returns the lookup that is due for a config, and the schedule once that has begun.
func (s schedule) next(c *resolve.Config, now time.Time) (lookup, schedule) {
	period := recheckPeriod
	switch {
	case c.LacksPrices():
		period = pricesPeriod
	case c.Prices == nil, slices.ContainsFunc(c.All(), func(g *resolve.Group) bool { return g.MayRecover }):
		period = recoveryPeriod
	}
	switch {
	case s.namesWanted && now.Sub(s.names) >= namesPeriod:
		return catalogueAndNames, schedule{catalogue: now, names: now}
	case now.Sub(s.catalogue) >= period:
		s.catalogue = now
		return catalogue, s
	}
	return nothing, s
}
