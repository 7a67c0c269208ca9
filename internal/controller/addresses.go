package controller

import (
	"context"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/client-go/util/workqueue"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

const (
	// addressCheckPeriod is how often the listings' age is looked at, which costs no request.
	addressCheckPeriod = 10 * time.Second
	// releasePeriod spaces the listings while an address is being released that no order waits for.
	releasePeriod = 25 * time.Second
	// maxAddressPause ends the doubling of the pause after a listing that failed.
	maxAddressPause = 5 * time.Minute
)

// bookAddress returns the Primary IP for a create, or else the event that puts the order off or ends it.
func (c *Controller) bookAddress(
	ctx context.Context, in instance.Instance, pool *config.Pool,
) (ip *hcloud.PrimaryIP, instead instance.Event) {
	if pool.PrimaryIPs.Value == "" {
		return nil, nil
	}
	addresses := c.Resolver.Addresses
	// Both tries are for this moment, so that a listing that is slow to come still counts as fresh.
	listing, now := addresses.Of(pool), time.Now()
	booking := c.book(in, listing, now)
	if booking.Verdict == address.List {
		if err := addresses.Relist(ctx, listing); err != nil {
			return nil, failedOrder(in, failureOf(err))
		}
		booking = c.book(in, addresses.Of(pool), now)
	}
	switch booking.Verdict {
	case address.Take:
		return &hcloud.PrimaryIP{ID: booking.Address}, nil
	case address.Fail:
		return nil, failedOrder(in, &instance.Failure{Cause: instance.CauseAddress, Err: booking.Err})
	default:
		return nil, instance.Requeued{Retry: postponed(in.Retry)}
	}
}

// book is the one place that gives an order an address.
func (c *Controller) book(in instance.Instance, listing address.Listing, now time.Time) address.Booking {
	c.booking.Lock()
	defer c.booking.Unlock()
	uses := address.Uses{}
	c.Fleet.VisitAll(func(in instance.Instance) { uses.Add(in) })
	request := address.Request{
		Location: in.Order.Offer.Location, Placed: in.Order.Placed, Held: in.Order.PrimaryIP,
		History: c.Fleet.AddressHistory(),
	}
	booking := address.Book(request, listing, uses, now)
	if booking.Verdict != address.List {
		c.Fleet.Report(in.Key, instance.Booked{Address: booking.Address})
	}
	return booking
}

// addressAtFault reports whether a create was refused for its address. It lists the
// addresses again, as others may have been taken too, and a deleted one has no error code of its own.
func (c *Controller) addressAtFault(ctx context.Context, err error, pool *config.Pool, ip *hcloud.PrimaryIP) bool {
	taken := hetznerapi.ClassOf(err) == hetznerapi.AddressTaken
	if ip == nil || !taken && !blamesConfig(err) {
		return false
	}
	addresses := c.Resolver.Addresses
	_ = addresses.Relist(ctx, addresses.Of(pool)) // The last listing will do.
	return taken || !addresses.Of(pool).Has(ip.ID)
}

// loseAddress has the order take the next address at once. It counts the
// attempt, so that an API whose lists and creates disagree is not asked for ever.
func (c *Controller) loseAddress(in instance.Instance, ip *hcloud.PrimaryIP, err error) instance.Event {
	c.Resolver.Addresses.Remember(ip.ID, address.Use{Holder: address.Other, Since: time.Now()})
	c.Fleet.Report(in.Key, instance.Booked{})
	retry := again(in.Retry, err)
	retry.At = time.Time{}
	if retry.Attempts < createAttempts {
		return instance.Requeued{Retry: retry}
	}
	return failedOrder(in, &instance.Failure{Cause: instance.CauseAddress, Err: err})
}

// NoteRelease remembers the address of a server that goes, as that stays assigned for longer than the
// fleet knows the server.
func (c *Controller) NoteRelease(e event.Event) {
	if changed, ok := e.(event.ServerChanged); ok && changed.Phase == instance.Deleting {
		c.Resolver.Addresses.Remember(address.UseOf(changed.Instance))
	}
}

// watchAddresses keeps the listings current while this replica leads, and logs what is new to say about them.
func (c *Controller) watchAddresses(ctx context.Context) {
	var logged config.Problems
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[struct{}](addressCheckPeriod, maxAddressPause)
	for pause := addressCheckPeriod; hetznerapi.Sleep(ctx, pause) == nil; {
		if pause = addressCheckPeriod; !c.Fleet.MayWrite() {
			continue
		}
		current := c.Fleet.Config()
		if err := c.refreshAddresses(hetznerapi.InBackground(ctx), current); err != nil {
			if backoff.NumRequeues(struct{}{}) == 0 && ctx.Err() == nil {
				c.Log.Error(err, "Could not list the Primary IPs; still trying")
			}
			pause += backoff.When(struct{}{})
			continue
		}
		backoff.Forget(struct{}{})
		notices := c.Resolver.Addresses.Notices(current)
		for _, notice := range notices {
			if !slices.Contains(logged, notice) {
				c.Log.Info("Configuration warning", "where", notice.Where, "problem", notice.Message)
			}
		}
		logged = notices
	}
}

// refreshAddresses also follows a release to its end, so that the address is soon counted as free.
func (c *Controller) refreshAddresses(ctx context.Context, current *resolve.Config) error {
	addresses := c.Resolver.Addresses
	for _, pool := range current.Pools {
		listing := addresses.Of(pool)
		if time.Since(listing.At) >= releasePeriod && listing.AwaitsRelease(time.Now()) {
			return addresses.Relist(ctx, listing)
		}
	}
	return addresses.Refresh(ctx, current.Pools)
}
