package controller

import "github.com/hetznercloud/hcloud-go/v2/hcloud"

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
