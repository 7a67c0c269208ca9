package resolve

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
)

// recheckedImageAge keeps the frequent rechecks of one blocked group from looking up every other's image.
const recheckedImageAge = 55 * time.Minute

// Resolver resolves configs. It is safe for concurrent use.
type Resolver struct {
	API             *hetznerapi.Client
	Addresses       *Addresses
	source          config.Source
	usesOurExpander bool
	images          *images
}

// Options are what a load needs beside its configuration.
type Options struct {
	// Client gets its endpoint and token from the configuration.
	Client hetznerapi.Options
	// UsesOurExpander is set if our expander is in the autoscaler's chain.
	UsesOurExpander bool
}

// Loaded is a configuration, as far as it could be read and resolved.
type Loaded struct {
	Config *config.Config
	// Resolved is nil if the API could not be asked. Otherwise it is usable unless a problem stops start-up.
	Resolved *Config
	Problems config.Problems
	// APIErr is set, and is the last of the problems, if the API gave no answer. That says nothing about the rest.
	APIErr error
}

// Err is nil unless a problem stops start-up.
func (l Loaded) Err() error { return l.Problems.Err(l.Config.Strict) }

// Load reads a configuration and looks up everything that it names.
// The Resolver is nil if there is no usable endpoint or token.
func Load(ctx context.Context, source config.Source, opts Options) (*Resolver, Loaded) {
	cfg, problems := config.Load(source)
	if cfg.Token == "" {
		return nil, Loaded{Config: cfg, Problems: problems}
	}
	opts.Client.Endpoint, opts.Client.Token = cfg.Endpoint, cfg.Token
	api := hetznerapi.New(opts.Client)
	r := &Resolver{
		API: api, Addresses: newAddresses(api), source: source,
		usesOurExpander: opts.UsesOurExpander, images: &images{api: api},
	}
	return r, r.resolve(ctx, Loaded{Config: cfg, Problems: problems}, &Config{}, true, imageTTL)
}

// Reload is Load for a provider that runs. It asks the API only if the configuration itself has no error.
func (r *Resolver) Reload(ctx context.Context, previous *Config) Loaded {
	cfg, problems := config.Load(r.source)
	// The token file is reloaded, and reported, on its own.
	loaded := Loaded{Config: cfg, Problems: problems.Without(config.EnvTokenFile)}
	if loaded.Err() != nil {
		return loaded
	}
	return r.resolve(ctx, loaded, previous, true, imageTTL)
}

// Recheck reads again what changes on Hetzner's side: types, locations, images and prices. The
// names of the project's resources are looked up again if asked, and while one is lost.
func (r *Resolver) Recheck(ctx context.Context, previous *Config, names bool) Loaded {
	names = names || slices.ContainsFunc(previous.All(), func(g *Group) bool { return len(g.lost) > 0 })
	return r.resolve(ctx, Loaded{Config: previous.Config}, previous, names, recheckedImageAge)
}

func (r *Resolver) resolve(
	ctx context.Context, loaded Loaded, previous *Config, names bool, imageAge time.Duration,
) Loaded {
	c := &Config{
		Config: loaded.Config, UsesOurExpander: r.usesOurExpander,
		Groups: map[string][]*Group{}, Prices: previous.Prices, named: previous.named,
	}
	b := builder{Config: c, resolver: r, previous: previous, imageAge: imageAge, problems: &loaded.Problems}
	if loaded.APIErr = b.build(ctx, names); loaded.APIErr != nil {
		// An API that gives no answer must never pass for "absent".
		loaded.Problems.Addf(config.Fatal, "Hetzner API", "%v", loaded.APIErr)
		return loaded
	}
	loaded.Resolved = c
	return loaded
}

// builder fills in a config.
type builder struct {
	*Config
	resolver  *Resolver
	previous  *Config
	locations []*hcloud.Location
	imageAge  time.Duration
	problems  *config.Problems
	// imageErr is the first look-up of an image that failed. No other is sent after it.
	imageErr error
}

func (b *builder) build(ctx context.Context, names bool) error {
	api := b.resolver.API
	resources, err := b.resources(ctx, names)
	if err != nil {
		return err
	}
	if b.Types, err = api.ServerTypes(ctx); err != nil {
		return fmt.Errorf("list server types: %w", err)
	}
	if b.locations, err = api.Locations(ctx); err != nil {
		return fmt.Errorf("list locations: %w", err)
	}
	if err := b.resolver.Addresses.Refresh(ctx, b.Pools); err != nil {
		return err
	}
	b.LowestRates = pricing.LowestRates(b.Types)
	b.updatePrices(ctx)
	for i, pool := range b.Pools {
		b.addPool(ctx, pool, resources[i])
	}
	return b.imageErr
}

// resources returns those of each pool. They are the previous config's, unless names are to be looked up.
func (b *builder) resources(ctx context.Context, names bool) ([]Resources, error) {
	if names {
		return resolveResources(ctx, b.resolver.API, b.Pools, &b.named, b.problems)
	}
	return lo.Map(b.Pools, func(p *config.Pool, _ int) Resources { return b.previous.Groups[p.Name][0].Resources }), nil
}

// updatePrices leaves the previous prices in place if there are no newer ones.
func (b *builder) updatePrices(ctx context.Context) {
	prices, err := b.resolver.API.Prices(ctx)
	switch {
	case err == nil:
		b.Prices = prices
	case b.LacksPrices():
		b.PricesErr = err
		b.problems.Addf(config.CannotGrow, "maxMonthlyCost", "no pool can grow under a ceiling while %v", err)
	case b.Prices == nil:
		b.PricesErr = err
		b.problems.Addf(config.Notice, "Hetzner API",
			"costs are unknown, and --expander=price cannot choose, while %v", err)
	}
}

// SeesResources reports whether the API still shows any of the project's own
// resources that a config uses, under the same id. It is true if the config uses none.
func (r *Resolver) SeesResources(ctx context.Context, p *Config) (bool, error) {
	var now named
	if _, err := resolveResources(ctx, r.API, p.Pools, &now, new(config.Problems)); err != nil {
		return false, err
	}
	if lo.Some(p.named.ids, now.ids) {
		return true, nil
	}
	for _, g := range p.All() {
		if g.Image != nil && g.Image.Type == hcloud.ImageTypeSnapshot {
			snapshot, err := r.API.Image(ctx, g.Image.ID)
			return snapshot != nil, err
		}
	}
	return len(p.named.ids) == 0, nil
}
