package hetznerapi

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/exp/ctxutil"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
)

// all reads a whole list. One list serves every reference to its kind, and
// lets an error message say what the project does have.
func all[T any](ctx context.Context, c *Client, list lister[T]) (items []T, err error) {
	_, err = pages(ctx, c, finish, maxLookUpPages, list, func(page []T) bool {
		items = append(items, page...)
		return true
	})
	return items, err
}

// Firewalls returns the project's firewalls.
func (c *Client) Firewalls(ctx context.Context) ([]*hcloud.Firewall, error) {
	return all(ctx, c, func(ctx context.Context, opts hcloud.ListOpts) ([]*hcloud.Firewall, *hcloud.Response, error) {
		return c.hcloud.Firewall.List(ctx, hcloud.FirewallListOpts{ListOpts: opts})
	})
}

// Networks returns the project's networks.
func (c *Client) Networks(ctx context.Context) ([]*hcloud.Network, error) {
	return all(ctx, c, func(ctx context.Context, opts hcloud.ListOpts) ([]*hcloud.Network, *hcloud.Response, error) {
		return c.hcloud.Network.List(ctx, hcloud.NetworkListOpts{ListOpts: opts})
	})
}

// SSHKeys returns the project's SSH keys.
func (c *Client) SSHKeys(ctx context.Context) ([]*hcloud.SSHKey, error) {
	return all(ctx, c, func(ctx context.Context, opts hcloud.ListOpts) ([]*hcloud.SSHKey, *hcloud.Response, error) {
		return c.hcloud.SSHKey.List(ctx, hcloud.SSHKeyListOpts{ListOpts: opts})
	})
}

// PlacementGroups returns the project's placement groups with their servers.
func (c *Client) PlacementGroups(ctx context.Context) ([]*hcloud.PlacementGroup, error) {
	return all(ctx, c,
		func(ctx context.Context, opts hcloud.ListOpts) ([]*hcloud.PlacementGroup, *hcloud.Response, error) {
			return c.hcloud.PlacementGroup.List(ctx, hcloud.PlacementGroupListOpts{ListOpts: opts})
		})
}

// ServerTypes returns Hetzner's server types.
func (c *Client) ServerTypes(ctx context.Context) ([]*hcloud.ServerType, error) {
	return all(ctx, c, func(ctx context.Context, opts hcloud.ListOpts) ([]*hcloud.ServerType, *hcloud.Response, error) {
		return c.hcloud.ServerType.List(ctx, hcloud.ServerTypeListOpts{ListOpts: opts})
	})
}

// Locations returns Hetzner's locations.
func (c *Client) Locations(ctx context.Context) ([]*hcloud.Location, error) {
	return all(ctx, c, func(ctx context.Context, opts hcloud.ListOpts) ([]*hcloud.Location, *hcloud.Response, error) {
		return c.hcloud.Location.List(ctx, hcloud.LocationListOpts{ListOpts: opts})
	})
}

// Image returns the image with an id, or nil if there is none.
func (c *Client) Image(ctx context.Context, id int64) (*hcloud.Image, error) {
	return read(ctx, c, finish, func(ctx context.Context) (*hcloud.Image, *hcloud.Response, error) {
		return c.hcloud.Image.GetByID(ctx, id)
	})
}

// FirstImages returns the images that pass filter and match, from the first page that has any.
func (c *Client) FirstImages(
	ctx context.Context, filter hcloud.ImageListOpts, match func(*hcloud.Image) bool,
) (images []*hcloud.Image, err error) {
	_, err = pages(ctx, c, finish, maxLookUpPages,
		func(ctx context.Context, opts hcloud.ListOpts) ([]*hcloud.Image, *hcloud.Response, error) {
			filter.Page, filter.PerPage = opts.Page, opts.PerPage
			return c.hcloud.Image.List(ctx, filter)
		},
		func(page []*hcloud.Image) bool {
			images = slices.DeleteFunc(page, func(image *hcloud.Image) bool { return !match(image) })
			return len(images) == 0
		})
	return images, err
}

// Pricing returns the price list. It returns the wire form
// because hcloud-go's conversion panics when the list has fewer kinds of
// Floating IP than of Primary IP.
func (c *Client) Pricing(ctx context.Context) (schema.Pricing, error) {
	body, err := read(ctx, c, finish, func(ctx context.Context) (schema.PricingGetResponse, *hcloud.Response, error) {
		return getJSON[schema.PricingGetResponse](ctx, c, "/pricing", nil)
	})
	return body.Pricing, err
}

// RawList returns the items of a list, such as "servers", as the API sent them.
func (c *Client) RawList(ctx context.Context, kind string, filter url.Values) ([]json.RawMessage, error) {
	return all(ctx, c, func(ctx context.Context, opts hcloud.ListOpts) ([]json.RawMessage, *hcloud.Response, error) {
		query := opts.Values()
		maps.Copy(query, filter)
		var items []json.RawMessage
		body, resp, err := getJSON[map[string]json.RawMessage](ctx, c, "/"+kind, query)
		if err == nil {
			err = json.Unmarshal(body[kind], &items)
		}
		return items, resp, err
	})
}

func getJSON[T any](ctx context.Context, c *Client, path string, query url.Values) (T, *hcloud.Response, error) {
	var body T
	req, err := c.hcloud.NewRequest(ctxutil.SetOpPath(ctx, path), http.MethodGet, path, nil)
	if err != nil {
		return body, nil, err
	}
	req.URL.RawQuery = query.Encode()
	resp, err := c.hcloud.Do(req, &body)
	return body, resp, err
}

// PrimaryIPs returns the Primary IPs that match a label selector.
func (c *Client) PrimaryIPs(ctx context.Context, selector string) ([]*hcloud.PrimaryIP, error) {
	return all(ctx, c, func(ctx context.Context, opts hcloud.ListOpts) ([]*hcloud.PrimaryIP, *hcloud.Response, error) {
		opts.LabelSelector = selector
		return c.hcloud.PrimaryIP.List(ctx, hcloud.PrimaryIPListOpts{ListOpts: opts, Sort: []string{"id:asc"}})
	})
}

// Prices returns the price list, ready for use.
func (c *Client) Prices(ctx context.Context) (prices *pricing.List, err error) {
	list, err := c.Pricing(ctx)
	if err == nil {
		prices, err = pricing.NewList(list)
	}
	if err != nil {
		return nil, fmt.Errorf("prices cannot be read: %w", err)
	}
	return prices, nil
}
