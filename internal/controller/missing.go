package controller

import (
	"context"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// ConfirmMissing asks for each server that a complete list lacked, since a deletion during the list shifts
// its pages, which can hide another server. One about which the API will not say stays in the fleet.
func (c *Controller) ConfirmMissing(ctx context.Context, missing []instance.Instance) {
	for _, in := range missing {
		_, err := c.Read(ctx, in)
		if class := hetznerapi.ClassOf(err); class == hetznerapi.Invalid || class == hetznerapi.Denied {
			err = c.readByName(ctx, in)
		}
		if hetznerapi.ClassOf(err).Transient() || ctx.Err() != nil {
			return // The next list tries again.
		}
	}
}

// readByName is for a proxy that puts a refusal of its own in place of Hetzner's not_found.
// Hetzner answers a search by name with a list, which a proxy passes on even if it is empty.
func (c *Controller) readByName(ctx context.Context, in instance.Instance) error {
	sent := c.Fleet.Tick()
	found, err := c.api.ServerByName(ctx, in.Server.Name)
	if err != nil {
		return err
	}
	if found != nil && found.ID != in.Server.ID {
		found = nil // Another server has taken the name.
	}
	c.Fleet.SawServer(in.Key, found, sent)
	return nil
}
