// Package contract checks what the simulator assumes of Hetzner's API, and the life cycle that the provider relies on.
// The default tests run it against the simulator, and make live against a real project.
package contract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
)

const (
	// The checks and the clean-up together stay within one billed hour.
	checkTime, cleanUpTime = 20 * time.Minute, 10 * time.Minute
	pollPeriod             = time.Second
	// mostServers are the two that the suite buys, and one whose name the API should refuse.
	mostServers = 3
)

// Options say where the suite runs.
type Options struct {
	// Getenv gives the token and the endpoint.
	Getenv               func(string) string
	ServerType, Location string
	// Transport defaults to the network.
	Transport http.RoundTripper
	Out       io.Writer
}

// Verdict compares what was seen with what is simulated.
type Verdict string

// The verdicts.
const (
	Same Verdict = "same"
	// Milder is another behaviour, which the provider copes with if it copes with the simulator's.
	Milder  Verdict = "milder"
	Differs Verdict = "DIFFERS"
)

// Finding is the outcome of one check.
type Finding struct {
	Point
	Verdict Verdict
	Saw     string
}

// Run refuses a project that is not empty, and leaves it empty. It fails if a finding Differs.
func Run(ctx context.Context, opts Options) (findings []Finding, err error) {
	token, endpoint, err := config.LoadAccess(opts.Getenv)
	if err != nil {
		return nil, err
	}
	s := &session{out: opts.Out, api: hcloud.NewClient(
		hcloud.WithEndpoint(endpoint), hcloud.WithToken(string(token)),
		hcloud.WithHTTPClient(&http.Client{
			Transport: cmp.Or(opts.Transport, http.DefaultTransport), Timeout: time.Minute,
		}),
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}), // A retry would hide what the API first said.
		hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(pollPeriod)}),
	)}
	if err := s.requireEmpty(ctx); err != nil {
		return nil, err
	}
	if err := s.stateCost(ctx, opts.ServerType, opts.Location); err != nil {
		return nil, err
	}

	checks, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	if err = s.play(checks); err != nil {
		err = fmt.Errorf("the suite stopped after %d checks: %w", len(s.findings), err)
	}
	for _, f := range s.findings {
		if f.Verdict == Differs {
			err = errors.Join(err, fmt.Errorf("the API differs from the simulator: %s", f.Name))
		}
	}
	cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	return s.findings, errors.Join(err, s.cleanUp(cleanUp))
}

// session is one run, with all that it has made.
type session struct {
	api      *hcloud.Client
	out      io.Writer
	findings []Finding

	serverType *hcloud.ServerType
	location   *hcloud.Location
	network    *hcloud.Network
	// firewalls are one more than a server takes. They have no rules, so they let nothing in.
	firewalls []*hcloud.Firewall
	address   *hcloud.PrimaryIP
	// private is the first server, and public the second.
	private, public *hcloud.Server
	// actions are the ids of those that were waited for.
	actions []int64
}

func (s *session) stateCost(ctx context.Context, serverType, location string) error {
	types, typesErr := s.api.ServerType.All(ctx)
	locations, locationsErr := s.api.Location.All(ctx)
	var body schema.PricingGetResponse // hcloud-go's own conversion of it can panic.
	if err := errors.Join(typesErr, locationsErr, s.send(ctx, http.MethodGet, "/pricing", &body)); err != nil {
		return err
	}
	t := slices.IndexFunc(types, func(t *hcloud.ServerType) bool { return t.Name == serverType })
	l := slices.IndexFunc(locations, func(l *hcloud.Location) bool { return l.Name == location })
	if t < 0 || l < 0 {
		return fmt.Errorf("the API has no server type %q, or no location %q", serverType, location)
	}
	s.serverType, s.location = types[t], locations[l]
	prices, err := pricing.NewList(body.Pricing)
	if err != nil {
		return err
	}
	server, err := prices.Server(s.serverType, location, false)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(s.out, "This costs at most %.4f %s, net: an hour of %d %s in %s and of one IPv4 address.\n\n",
		mostServers*server.Hourly+prices.IPv4(location).Hourly, prices.Currency, mostServers, serverType, location)
	return err
}

func (s *session) note(p Point, verdict Verdict, format string, args ...any) {
	f := Finding{p, verdict, fmt.Sprintf(format, args...)}
	s.findings = append(s.findings, f)
	fmt.Fprintf(s.out, "%-8s%s\n        simulated: %s\n        saw:       %s\n", f.Verdict, f.Name, f.Simulated, f.Saw)
}

func sameIf(holds bool) Verdict {
	if holds {
		return Same
	}
	return Differs
}

// answer words the outcome of a request. It gives only an error's code, as a message can quote the token.
func answer(err error) string {
	if refusal, ok := errors.AsType[hcloud.Error](err); ok {
		return string(refusal.Code)
	}
	if err != nil {
		return err.Error()
	}
	return "accepted"
}

func (s *session) wait(ctx context.Context, actions ...*hcloud.Action) error {
	for _, action := range actions {
		s.actions = append(s.actions, action.ID)
	}
	return s.api.Action.WaitFor(ctx, actions...)
}

// read waits for actions, and returns the server as it then is.
func (s *session) read(ctx context.Context, server *hcloud.Server, after ...*hcloud.Action) (*hcloud.Server, error) {
	if err := s.wait(ctx, after...); err != nil {
		return nil, err
	}
	current, _, err := s.api.Server.GetByID(ctx, server.ID)
	if err == nil && current == nil {
		err = fmt.Errorf("server %s has gone", server.Name)
	}
	return current, err
}
