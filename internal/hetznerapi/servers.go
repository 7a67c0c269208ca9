package hetznerapi

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// The commands of the actions that follow a creation.
const (
	CommandAttach = "attach_to_network"
	CommandStart  = "start_server"
)

var errNoServer = errors.New("the endpoint's answer holds no server")

// CreateServer sends one create request. It returns the actions to wait for:
// the creation first, and the start last if the server was to start.
func (c *Client) CreateServer(
	ctx context.Context, opts hcloud.ServerCreateOpts,
) (*hcloud.Server, []*hcloud.Action, error) {
	result, err := send(ctx, c, create, func(ctx context.Context) (hcloud.ServerCreateResult, *hcloud.Response, error) {
		result, resp, err := c.hcloud.Server.Create(ctx, opts)
		if err == nil && result.Server.ID == 0 {
			err = errNoServer
		}
		return result, resp, err
	})
	if err != nil {
		return nil, nil, Redact(err, config.Secret(opts.UserData))
	}
	actions := []*hcloud.Action{result.Action}
	for _, command := range []string{CommandAttach, CommandStart} { // The API lists them in any order.
		for _, action := range result.NextActions {
			if action.Command == command {
				actions = append(actions, action)
			}
		}
	}
	return result.Server, actions, nil
}

// AttachServer sends one request to attach a server to a network, in subnet if
// that is valid. The action is nil if the server was attached already.
func (c *Client) AttachServer(
	ctx context.Context, id int64, network *hcloud.Network, subnet netip.Prefix,
) (*hcloud.Action, error) {
	opts := hcloud.ServerAttachToNetworkOpts{Network: network}
	if subnet.IsValid() {
		opts.IPRange = &net.IPNet{
			IP: subnet.Addr().AsSlice(), Mask: net.CIDRMask(subnet.Bits(), subnet.Addr().BitLen()),
		}
	}
	action, err := send(ctx, c, finish, func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
		return c.hcloud.Server.AttachToNetwork(ctx, &hcloud.Server{ID: id}, opts)
	})
	if hcloud.IsError(err, hcloud.ErrorCodeServerAlreadyAttached) {
		err = nil
	}
	return action, err
}

// PowerOnServer sends one request to start a server.
func (c *Client) PowerOnServer(ctx context.Context, id int64) (*hcloud.Action, error) {
	return send(ctx, c, finish, func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
		return c.hcloud.Server.Poweron(ctx, &hcloud.Server{ID: id})
	})
}

// SetServerLabels sends one request that replaces all of a server's labels.
func (c *Client) SetServerLabels(ctx context.Context, id int64, labels map[string]string) error {
	_, err := send(ctx, c, finish, func(ctx context.Context) (*hcloud.Server, *hcloud.Response, error) {
		return c.hcloud.Server.Update(ctx, &hcloud.Server{ID: id}, hcloud.ServerUpdateOpts{Labels: labels})
	})
	return err
}

// DeleteServer sends one delete request. It is no error if Hetzner says that the server is gone already.
func (c *Client) DeleteServer(ctx context.Context, id int64) error {
	_, err := send(ctx, c, urgent, func(ctx context.Context) (*hcloud.ServerDeleteResult, *hcloud.Response, error) {
		return c.hcloud.Server.DeleteWithResult(ctx, &hcloud.Server{ID: id})
	})
	if ClassOf(err) == NotFound {
		return nil
	}
	return err
}

// Server sends one request for a server. It returns nil if Hetzner says that there is none.
func (c *Client) Server(ctx context.Context, id int64) (*hcloud.Server, error) {
	return send(ctx, c, finish, func(ctx context.Context) (*hcloud.Server, *hcloud.Response, error) {
		server, resp, err := c.hcloud.Server.GetByID(ctx, id)
		if server != nil && server.ID != id {
			err = errNoServer
		}
		return server, resp, err
	})
}

// ServerByName sends one request for a server. It returns nil if there is none.
func (c *Client) ServerByName(ctx context.Context, name string) (*hcloud.Server, error) {
	return send(ctx, c, finish, func(ctx context.Context) (*hcloud.Server, *hcloud.Response, error) {
		server, resp, err := c.hcloud.Server.GetByName(ctx, name)
		if server != nil && !strings.EqualFold(server.Name, name) {
			err = errNoServer
		}
		return server, resp, err
	})
}

// ListServers hands visit the servers that match a label selector, a page at a
// time so that memory does not grow with the project. It stops when visit
// returns false, and reports how many requests it sent.
func (c *Client) ListServers(
	ctx context.Context, selector string, visit func([]*hcloud.Server) (more bool),
) (requests int, err error) {
	return pages(ctx, c, poll, maxServerPages,
		func(ctx context.Context, opts hcloud.ListOpts) ([]*hcloud.Server, *hcloud.Response, error) {
			opts.LabelSelector = selector
			// In this order, servers created meanwhile shift no page.
			return c.hcloud.Server.List(ctx, hcloud.ServerListOpts{ListOpts: opts, Sort: []string{"id:asc"}})
		},
		visit)
}
