// Package hcloudapi is hcloud-go set up for a provider that shares its request
// budget: paced requests, one poller for all actions, errors sorted by what to
// do about them, and logs that hold no secret.
package hcloudapi

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/version"
)

const (
	// requestTimeout bounds one request; hcloud-go would wait for ever.
	requestTimeout = 30 * time.Second
	// readAttempts rides out a blip, yet reports an outage within seconds.
	readAttempts = 4
	// requestLogLevel is the klog verbosity that shows each request.
	requestLogLevel = 5

	firstBackoff = time.Second
	maxBackoff   = time.Minute
)

// Options configures a Client.
type Options struct {
	Endpoint string
	Token    config.Secret
	// Transport defaults to http.DefaultTransport.
	Transport http.RoundTripper
	// Registerer, if set, receives the hcloud_api_* metrics.
	Registerer prometheus.Registerer
}

// Client is safe for concurrent use. It runs no goroutine of its own.
type Client struct {
	hcloud *hcloud.Client
	token  atomic.Pointer[config.Secret]
	budget budget
}

// New returns a Client. It sends nothing.
func New(opts Options) *Client {
	if opts.Transport == nil {
		opts.Transport = http.DefaultTransport
	}
	c := &Client{}
	c.token.Store(&opts.Token)
	c.hcloud = hcloud.NewClient(
		hcloud.WithEndpoint(opts.Endpoint),
		hcloud.WithApplication("hetzner-autoscaler", version.String()),
		hcloud.WithInstrumentation(opts.Registerer),
		// hcloud-go would repeat a POST whose outcome is unknown, outside the budget.
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
		hcloud.WithHTTPClient(&http.Client{
			Transport: transport{opts.Transport},
			Timeout:   requestTimeout,
			// Following a redirect would carry the token away from the endpoint.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}),
	)
	return c
}

// Token returns the token in use.
func (c *Client) Token() config.Secret { return *c.token.Load() }

// SwitchToken tries token with one request, and uses it from then on if it works.
func (c *Client) SwitchToken(ctx context.Context, token config.Secret) error {
	err := c.sendAs(ctx, token, urgent, func(ctx context.Context) (*hcloud.Response, error) {
		_, resp, err := c.hcloud.Server.List(ctx, hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{PerPage: 1}})
		return resp, err
	})
	if err == nil {
		c.token.Store(&token)
	}
	return err
}

// request is one call of hcloud-go that sends one HTTP request.
type request func(context.Context) (*hcloud.Response, error)

// send waits for the budget and sends the request once.
func (c *Client) send(ctx context.Context, p priority, do request) error {
	return c.sendAs(ctx, "", p, do)
}

func (c *Client) sendAs(ctx context.Context, token config.Secret, p priority, do request) error {
	if err := c.budget.take(ctx, p); err != nil {
		return &Error{Class: RateLimited, text: "gave up waiting for the project's request budget", cause: err}
	}
	if token == "" {
		token = c.Token()
	}
	resp, err := do(context.WithValue(ctx, tokenKey{}, token))
	status := 0
	if resp != nil && resp.Response != nil {
		status = resp.StatusCode
		c.budget.observe(ctx, resp.Meta.Ratelimit, status == http.StatusTooManyRequests)
	}
	if status/100 == 3 {
		err = fmt.Errorf("the endpoint redirects (status %d); set %s to the final address", status, config.EnvEndpoint)
	}
	if err != nil {
		return classify(err, status, token)
	}
	return nil
}

// read sends a request that is safe to repeat, a few times if need be.
func (c *Client) read(ctx context.Context, p priority, do request) error {
	return Retry(ctx,
		func() error { return c.send(ctx, p, do) },
		func(err error, attempt int) bool { return ClassOf(err).Transient() && attempt < readAttempts })
}

// Retry calls try until it succeeds, again says no, or ctx ends, pausing longer
// each time. It returns try's last error, which says more than ctx's would.
func Retry(ctx context.Context, try func() error, again func(err error, attempt int) bool) error {
	pause := firstBackoff
	for attempt := 1; ; attempt++ {
		err := try()
		if err == nil || ctx.Err() != nil || !again(err, attempt) {
			return err
		}
		// The jitter keeps servers that failed together from retrying together.
		if sleep(ctx, pause+rand.N(pause/4)) != nil {
			return err
		}
		pause = min(2*pause, maxBackoff)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// errStopPaging ends paging early without a failure.
var errStopPaging = errors.New("no further page is needed")

// pages reads a list and hands each page to visit. Only next_page says whether
// more follow: a proxy that filters can leave any page short, or empty.
func pages[T any](ctx context.Context, c *Client, p priority,
	list func(context.Context, hcloud.ListOpts) ([]*T, *hcloud.Response, error),
	visit func([]*T) error,
) (requests int, err error) {
	const largestPage = 50
	for page := 1; ; {
		var items []*T
		next := 0
		err := c.read(ctx, p, func(ctx context.Context) (resp *hcloud.Response, err error) {
			requests++
			items, resp, err = list(ctx, hcloud.ListOpts{Page: page, PerPage: largestPage})
			if err == nil && resp.Meta.Pagination != nil {
				next = resp.Meta.Pagination.NextPage
			}
			return resp, err
		})
		if err == nil {
			err = visit(items)
		}
		switch {
		case errors.Is(err, errStopPaging):
			return requests, nil
		case err != nil || next == 0:
			return requests, err
		case next <= page:
			return requests, fmt.Errorf("page %d of a list names page %d as the next", page, next)
		}
		page = next
	}
}

type tokenKey struct{}

// transport signs each request and logs it. It stands in for hcloud-go's debug
// writer, which prints user data and root passwords.
type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	token, _ := ctx.Value(tokenKey{}).(config.Secret)
	req = req.Clone(ctx)
	req.Header.Set("Authorization", "Bearer "+string(token))

	start := time.Now()
	resp, err := t.next.RoundTrip(req)
	status := 0
	if err == nil {
		status = resp.StatusCode
	}
	klog.FromContext(ctx).V(requestLogLevel).Info("API request",
		"method", req.Method, "path", req.URL.Path, "status", status, "duration", time.Since(start))
	return resp, err
}
