package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// createAttempts spans about a minute of errors. After that the autoscaler is
// better served by a failure, which lets it turn to another pool.
const createAttempts = 6

// create sends one create. The API has no idempotency key, but names are unique, so the name serves as one.
func (c *Controller) create(ctx context.Context, in instance.Instance, spec *resolve.Group) instance.Event {
	maySend := func() bool {
		_, current := c.Fleet.Get(in.Key)
		return current == spec && c.Fleet.MaySend(in.Key)
	}
	if !maySend() {
		return instance.Requeued{Retry: in.Retry}
	}
	if c.refusals.awaitsConfig(in.Key, spec) {
		return instance.Requeued{Retry: postponed(in.Retry)}
	}
	request, failure := c.requestFor(ctx, in, spec)
	if failure != nil {
		return failedOrder(in, failure)
	}
	var instead instance.Event
	request.PrimaryIP, instead = c.bookAddress(ctx, in, spec.Pool)
	if instead != nil {
		return instead
	}
	var otherGroups bool
	request.PlacementGroup, otherGroups = c.placer.place(ctx, in, spec)

	server, actions, err := c.CreateServer(hetznerapi.OnlyIf(ctx, maySend), spec, request)
	switch {
	case err == nil:
		return created(server, spec, actions...)
	case ctx.Err() != nil:
		return nil
	case hetznerapi.ClassOf(err) == hetznerapi.PlacementGroupFull && otherGroups:
		c.placer.sawFull(request.PlacementGroup.ID)
		return instance.Requeued{Retry: in.Retry, FullGroup: request.PlacementGroup.ID}
	case c.addressAtFault(ctx, err, spec.Pool, request.PrimaryIP):
		return c.loseAddress(in, request.PrimaryIP, err)
	case blamesConfig(err) && spec.NamesAny() && !c.refusals.stands(in, spec):
		c.ResolveAgain()
		return instance.Requeued{Retry: postponed(in.Retry)}
	}
	return afterFailedCreate(in, fmt.Errorf("create a %s in %s: %w", spec.ServerType, spec.Location, err))
}

func created(server *hcloud.Server, spec *resolve.Group, actions ...*hcloud.Action) instance.Created {
	return instance.Created{
		Server: instance.Summarize(server), Actions: actionsOf(actions...), NeedsNetwork: spec.Network != nil,
	}
}

func (c *Controller) requestFor(
	ctx context.Context, in instance.Instance, spec *resolve.Group,
) (request CreateRequest, failure *instance.Failure) {
	request = CreateRequest{Name: in.Name, Labels: maps.Clone(spec.Pool.ServerLabels)}
	if cluster := c.Fleet.Identity(); cluster != "" {
		request.Labels[config.ClusterLabel] = string(cluster)
	}
	if old := in.Order.Replaces; old != 0 {
		request.Labels[config.ReplacesLabel] = strconv.FormatInt(old, 10)
	}
	var err error
	known := c.Resolver.KnownImage(spec)
	if known.Image == nil || !in.Order.TriesStock { // The last known image keeps a try for stock to one request.
		known, err = c.Resolver.CurrentImage(ctx, spec)
	}
	request.Image = c.Fleet.BookImage(in.Key, known)
	if err != nil {
		failure = failureOf(err)
		if hetznerapi.ClassOf(err) == hetznerapi.Other {
			failure.Cause = instance.CauseConfig
		}
	}
	return request, failure
}

// afterFailedCreate neither fails an order nor sends it again while it may have a server that nothing accounts for.
func afterFailedCreate(in instance.Instance, err error) instance.Event {
	if errors.Is(err, hetznerapi.ErrWithdrawn) {
		return instance.Requeued{Retry: in.Retry}
	}
	class, retry := hetznerapi.ClassOf(err), again(in.Retry, err)
	var final *instance.Failure
	if !class.Transient() || retry.Attempts >= createAttempts {
		final, retry.At = failureOf(err), time.Time{}
	}
	switch {
	case class == hetznerapi.Unclear, class == hetznerapi.NameTaken, final != nil && in.Order.MayExist:
		return instance.Unanswered{Retry: retry, Failure: final, NameTaken: class == hetznerapi.NameTaken}
	case final != nil:
		return instance.Refused{Failure: final}
	}
	return instance.Requeued{Retry: retry}
}

// failedOrder ends an order, but only once it is known that no earlier create has made a server.
func failedOrder(in instance.Instance, failure *instance.Failure) instance.Event {
	if in.Order.MayExist {
		return instance.Unanswered{Retry: in.Retry, Failure: failure}
	}
	return instance.Refused{Failure: failure}
}

// lookUp asks whether an unanswered create made a server. If the API will not say, complete lists do.
func (c *Controller) lookUp(ctx context.Context, in instance.Instance, spec *resolve.Group) (instance.Event, error) {
	found, err := c.api.ServerByName(ctx, in.Name)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return instance.NotCreated{}, nil
	case !in.Order.MayExist && found.Labels[config.PoolLabel] != in.Pool: // Someone else has the name.
		return instance.NotCreated{}, nil
	}
	return created(found, spec), nil
}
