package hetznerapi

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

type tokenKey struct{}

// WithToken returns a context whose requests use token, to try it out.
func WithToken(ctx context.Context, token config.Secret) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

// Token returns the token in use.
func (c *Client) Token() config.Secret { return *c.token.Load() }

// SwitchToken uses token from now on.
func (c *Client) SwitchToken(token config.Secret) { c.token.Store(&token) }

// IsReadOnly reports whether Hetzner says that the token may not write. Only a write
// shows that, so it asks to start the server with the id 0, which no server has.
func (c *Client) IsReadOnly(ctx context.Context) (bool, error) {
	_, err := c.PowerOnServer(ctx, 0)
	if ClassOf(err).Transient() {
		return false, err
	}
	return hcloud.IsError(err, hcloud.ErrorCodeForbidden), nil
}
