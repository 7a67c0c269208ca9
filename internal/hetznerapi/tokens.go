package hetznerapi

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// tokens keeps an old token beside a new one until the new one has written.
// Only a write shows that a token is read-only.
type tokens struct {
	current config.Secret
	// spare is the last token that has written, or else the first. It is empty while that is the current one.
	spare config.Secret
	// readOnly is the last token that failed its first write.
	readOnly config.Secret
}

func (t *tokens) switchTo(token config.Secret) {
	if t.spare == "" && t.current != t.readOnly {
		t.spare = t.current
	}
	t.use(token)
}

func (t *tokens) use(token config.Secret) {
	t.current = token
	if t.spare == token {
		t.spare = ""
	}
}

// fallBack changes nothing if a parallel request or a rotation has replaced the refused token.
func (t *tokens) fallBack(refused, other config.Secret) {
	if t.current == refused {
		t.use(other)
	}
}

func (t *tokens) wrote(token config.Secret) {
	if t.readOnly == token {
		t.readOnly = ""
	}
	if t.current == token {
		t.spare = ""
	}
}

// keyring guards the tokens.
type keyring struct {
	mu     sync.Mutex
	tokens tokens
}

func (k *keyring) get() tokens {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.tokens
}

func (k *keyring) change(edit func(*tokens)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	edit(&k.tokens)
}

type tokenKey struct{}

// WithToken returns a context whose reads use token, to try it out.
func WithToken(ctx context.Context, token config.Secret) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

// Token returns the token in use.
func (c *Client) Token() config.Secret { return c.keyring.get().current }

// SwitchToken uses token from now on, unless it turns out to be read-only.
func (c *Client) SwitchToken(token config.Secret) {
	c.keyring.change(func(t *tokens) { t.switchTo(token) })
}

// IsReadOnly reports whether token was switched to, and then could not write.
func (c *Client) IsReadOnly(token config.Secret) bool {
	return token != "" && token == c.keyring.get().readOnly
}

// get sends a read once. If the token has been revoked, another takes over, even a read-only one.
func (c *Client) get(ctx context.Context, p priority, do request) error {
	if candidate, ok := ctx.Value(tokenKey{}).(config.Secret); ok {
		_, err := c.attempt(ctx, candidate, p, do)
		return err
	}
	known := c.keyring.get()
	other := cmp.Or(known.spare, known.readOnly, known.current)
	status, err := c.attempt(ctx, known.current, p, do)
	if status != http.StatusUnauthorized || other == known.current {
		return err
	}
	_, err = c.attempt(ctx, other, p, do)
	if err == nil {
		c.keyring.change(func(t *tokens) { t.fallBack(known.current, other) })
	}
	return err
}

// write sends a write once. If a new token may not, the spare does.
func (c *Client) write(ctx context.Context, p priority, do request) error {
	known := c.keyring.get()
	status, refusal := c.attempt(ctx, known.current, p, do)
	if refusal == nil {
		c.keyring.change(func(t *tokens) { t.wrote(known.current) })
	}
	if status != http.StatusForbidden || ClassOf(refusal) != Denied || known.spare == "" {
		return refusal
	}
	status, err := c.attempt(ctx, known.spare, p, do)
	switch class := ClassOf(err); {
	case status == http.StatusUnauthorized: // There is none to go back to.
		c.keyring.change(func(t *tokens) { t.readOnly = known.current })
		return refusal
	case class == Denied: // The request is at fault, or the spare is read-only too.
	case status == 0, class == Unclear, class == RateLimited: // This says nothing about either token.
	default:
		c.keyring.change(func(t *tokens) {
			t.readOnly = known.current
			t.fallBack(known.current, known.spare)
		})
	}
	return err
}
