package controller

import (
	"context"
	"errors"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// fullNetworkAttempts allows for the API's passing false reports of a full subnet.
const fullNetworkAttempts = 3

// finish attaches a server, or powers it on.
func (c *Controller) finish(
	ctx context.Context, kind Kind, in instance.Instance, spec *resolve.Group,
) (_ instance.Event, err error) {
	var action *hcloud.Action
	switch {
	case kind == PowerOn:
		action, err = c.api.PowerOnServer(ctx, in.Server.ID)
	case c.refusals.awaitsConfig(in.Key, spec):
		return instance.StepFailed{Retry: postponed(in.Retry)}, hetznerapi.ErrWithdrawn
	default:
		action, err = c.api.AttachServer(ctx, in.Server.ID, spec.Network, spec.Subnet)
	}
	switch {
	case err == nil && action == nil:
		return instance.Started{}, nil
	case err == nil:
		return instance.Started{Action: &actionsOf(action)[0]}, nil
	case hetznerapi.WasWithdrawn(ctx, err):
		return nil, err
	case kind == Attach && blamesConfig(err) && !c.refusals.stands(in, spec):
		// Either the server is gone, or its network has been made again with another id.
		if found, _ := c.Read(ctx, in); found != nil {
			c.ResolveAgain()
		}
		return instance.StepFailed{Retry: postponed(in.Retry)}, err
	case hetznerapi.ClassOf(err) == hetznerapi.NetworkFull:
		return afterFailedStep(in, err), nil // It is tried only a few times, so it need not hold up other servers.
	}
	return afterFailedStep(in, err), err
}

// afterFailedStep is patient, as the server is paid for by now. A token that
// has stopped working is waited out like any other passing fault.
func afterFailedStep(in instance.Instance, err error) instance.StepFailed {
	failed := instance.StepFailed{Retry: again(in.Retry, err)}
	switch class := hetznerapi.ClassOf(err); {
	case class == hetznerapi.RateLimited:
	case class == hetznerapi.NetworkFull && failed.Retry.Attempts < fullNetworkAttempts:
	case (class.Transient() || class == hetznerapi.Denied) && time.Since(failed.Retry.Since) < in.Timeout:
	default:
		failed.Failure = failureOf(err)
	}
	return failed
}

// Read sends one request for an instance's server, which is nil if it is gone, and tells the fleet.
func (c *Controller) Read(ctx context.Context, in instance.Instance) (*hcloud.Server, error) {
	sent := c.Fleet.Tick()
	found, err := c.api.Server(ctx, in.Server.ID)
	if err != nil {
		return nil, err
	}
	c.Fleet.SawServer(in.Key, found, sent)
	return found, nil
}

// label gives a server the labels that it lacks. An update replaces all labels, so they must be fresh.
func (c *Controller) label(ctx context.Context, in instance.Instance) (instance.Event, error) {
	found, err := c.Read(ctx, in)
	if found == nil {
		return nil, err
	}
	removed := lo.Keys(lo.PickByValues(in.PendingLabels, []string{""}))
	labels := lo.OmitByKeys(lo.Assign(found.Labels, in.PendingLabels), removed)
	if err := c.api.SetServerLabels(ctx, found.ID, labels); err != nil {
		return nil, err
	}
	c.Log.V(2).Info("Labelled a server", "group", in.Group, "server", in.Name, "id", found.ID)
	return instance.Labelled{Labels: labels}, nil
}

// discard deletes a server that never ran, or whose deletion has failed. It reads the server first,
// and the deletion is withdrawn if it has booted, may hold pods again, or has been taken out of the pool.
func (c *Controller) discard(ctx context.Context, in instance.Instance) (instance.Event, error) {
	found, err := c.Read(ctx, in)
	if found == nil {
		return nil, err
	}
	err = c.api.DeleteServer(ctx, found.ID)
	if err == nil {
		return instance.Deleted{}, nil
	}
	if !errors.Is(err, hetznerapi.ErrWithdrawn) {
		c.DeleteFailed(in.Pool)
	}
	return nil, err
}
