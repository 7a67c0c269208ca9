// Package hetznerapi is hcloud-go set up for a provider that shares its request
// budget: paced requests, one poller for all actions, errors sorted by what to
// do about them, and logs that hold no secret.
package hetznerapi

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"path"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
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
	// maxAnswerBytes is some thirty times a full page of servers.
	maxAnswerBytes = 8 << 20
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
	hcloud   *hcloud.Client
	endpoint string
	token    atomic.Pointer[config.Secret]
	budget   budget
}

// New returns a Client. It sends nothing.
func New(opts Options) *Client {
	if opts.Transport == nil {
		opts.Transport = http.DefaultTransport
	}
	c := &Client{endpoint: opts.Endpoint}
	c.SwitchToken(opts.Token)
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

// request is one call of hcloud-go that sends one HTTP request.
type request[T any] func(context.Context) (T, *hcloud.Response, error)

// ErrWithdrawn is the error of a request that was not sent, because its condition no longer held.
var ErrWithdrawn = errors.New("the request is no longer wanted")

// WasWithdrawn reports whether a request failed only because it, or all work, is no longer wanted.
func WasWithdrawn(ctx context.Context, err error) bool {
	return errors.Is(err, ErrWithdrawn) || ctx.Err() != nil
}

type (
	conditionKey struct{}
	priorityKey  struct{}
)

// OnlyIf returns a context whose requests are sent only if wanted holds when
// their turn comes. Much can change during the wait for a scarce budget.
func OnlyIf(ctx context.Context, wanted func() bool) context.Context {
	return context.WithValue(ctx, conditionKey{}, wanted)
}

// InBackground returns a context whose paced requests yield to those of a scale-up.
func InBackground(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, background)
}

// Urgently returns a context whose requests go at once, as a deletion does.
func Urgently(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, urgent)
}

// send waits for the budget, and sends a request once.
func send[T any](ctx context.Context, c *Client, p priority, do request[T]) (none T, err error) {
	if err := c.awaitTurn(ctx, p); err != nil {
		return none, err
	}
	token, isTrial := ctx.Value(tokenKey{}).(config.Secret)
	if !isTrial {
		token = c.Token()
	}
	answer, resp, err := do(WithToken(ctx, token))
	status := 0
	if resp != nil && resp.Response != nil {
		status = resp.StatusCode
		c.budget.observe(ctx, resp.Meta.Ratelimit, status == http.StatusTooManyRequests)
	}
	if status/100 == 3 {
		err = fmt.Errorf("the endpoint redirects (status %d); set %s to the final address", status, config.EnvEndpoint)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = fmt.Errorf("the endpoint's answer is longer than the limit of %d MiB; check %s",
			maxAnswerBytes>>20, config.EnvEndpoint)
	}
	if err != nil {
		return none, classify(err, status, token)
	}
	return answer, nil
}

func (c *Client) awaitTurn(ctx context.Context, p priority) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrWithdrawn, err)
	}
	if chosen, ok := ctx.Value(priorityKey{}).(priority); ok && p != urgent {
		p = chosen
	}
	if err := c.budget.take(ctx, p); err != nil {
		return newError(RateLimited, "gave up waiting for the project's request budget", err)
	}
	if wanted, ok := ctx.Value(conditionKey{}).(func() bool); ok && !wanted() {
		return ErrWithdrawn
	}
	return nil
}

// read sends a request that is safe to repeat, a few times if need be.
func read[T any](ctx context.Context, c *Client, p priority, do request[T]) (T, error) {
	backoff := Backoff()
	for attempt := 1; ; attempt++ {
		answer, err := send(ctx, c, p, do)
		if ClassOf(err) == NotFound && path.Base(c.endpoint) != "v1" {
			err = fmt.Errorf("%w; %s does not end in /v1, as %s does", err, config.EnvEndpoint, hcloud.Endpoint)
		}
		if !ClassOf(err).Transient() || attempt == readAttempts || Sleep(ctx, backoff.Step()) != nil {
			return answer, err
		}
	}
}

// Backoff returns the pauses between retries. The jitter keeps servers that
// failed together from retrying together.
func Backoff() wait.Backoff {
	return wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.25, Steps: math.MaxInt, Cap: time.Minute}
}

// Sleep waits for d, or returns the error of a context that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// transport signs each request, bounds its answer and logs it. It stands in for
// hcloud-go's debug writer, which prints user data and root passwords.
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
		status, resp.Body = resp.StatusCode, http.MaxBytesReader(nil, resp.Body, maxAnswerBytes)
	}
	klog.FromContext(ctx).V(requestLogLevel).Info("API request",
		"method", req.Method, "path", req.URL.Path, "status", status, "duration", time.Since(start))
	return resp, err
}
