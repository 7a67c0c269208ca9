package controller

import (
	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
)

// CreateRequest is what a create needs beside its group's specification.
type CreateRequest struct {
	Name           string
	Image          *hcloud.Image
	PlacementGroup *hcloud.PlacementGroup
	// PrimaryIP is nil if the server is to get an address of its own.
	PrimaryIP *hcloud.PrimaryIP
	// Labels are the group's, the cluster's identity, and for a replacement the id of the old server.
	Labels map[string]string
}

// Opts returns the whole request. A scale-up and the try command both send this.
func (r CreateRequest) Opts(spec *resolve.Group) hcloud.ServerCreateOpts {
	opts := hcloud.ServerCreateOpts{
		Name:           r.Name,
		ServerType:     spec.Type,
		Location:       &hcloud.Location{Name: spec.Location},
		Image:          r.Image,
		UserData:       string(spec.Pool.UserData),
		Labels:         r.Labels,
		SSHKeys:        spec.SSHKeys,
		Firewalls:      spec.Firewalls,
		PlacementGroup: r.PlacementGroup,
		PublicNet: &hcloud.ServerCreatePublicNet{
			EnableIPv4: spec.Pool.PublicIPv4, EnableIPv6: spec.Pool.PublicIPv6, IPv4: r.PrimaryIP,
		},
	}
	switch {
	case spec.Subnet.IsValid():
		// A create cannot pick a subnet, so the server stays off until it is attached.
		opts.StartAfterCreate = new(false)
	case spec.Network != nil:
		opts.Networks = []*hcloud.Network{spec.Network}
	}
	return opts
}
