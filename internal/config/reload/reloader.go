// Package reload resolves the config anew: for changed files, and for changes on Hetzner's side.
package reload

import (
	"context"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// filePeriod is how often the token and config files are read.
const filePeriod = 10 * time.Second

// Provider is what a Reloader needs of the running provider.
type Provider struct {
	// OnStandby stops the periodic work.
	OnStandby func() bool
	// Reading is called before the files are read, and done afterwards. Unless listed
	// is set, ServerIDs are from before a pause or a failed list, and may all be gone.
	Reading func() (listed bool, done func())
	// Stage takes a new config.
	Stage func(*resolve.Config)
	// ServerIDs are the members that the present token has seen.
	ServerIDs func() []int64
	// Stopped are the pools that replace nothing until their image or user data changes.
	Stopped func() map[string]bool
	// Rejected is called each time that a file is rejected.
	Rejected func(File)
}

// Reloader keeps the config current. Only the goroutine in Run changes its fields.
type Reloader struct {
	// rejected is also read by other goroutines. It has the files whose content is not the one in effect.
	rejected sync.Map

	provider Provider
	resolver *resolve.Resolver
	api      *hetznerapi.Client
	log      klog.Logger

	readFiles, resolveNames chan struct{}
	// latest is the newest good config, whether it is in effect yet or not.
	latest *resolve.Config
	// logged are the problems of the last config, which are not logged again.
	logged                config.Problems
	schedule              schedule
	tokenFile, configFile fileState
}

// New returns a Reloader that carries on from a first load, whose problems it logs.
func New(resolver *resolve.Resolver, first resolve.Loaded, provider Provider, log klog.Logger) *Reloader {
	r := &Reloader{
		provider: provider, resolver: resolver, api: resolver.API, log: log,
		readFiles: make(chan struct{}, 1), resolveNames: make(chan struct{}, 1),
		latest: first.Resolved, schedule: schedule{catalogue: time.Now()},
	}
	r.logNewProblems(first.Problems)
	return r
}

// ReadFiles has the files read at once.
func (r *Reloader) ReadFiles() { signal(r.readFiles) }

// ResolveNames has firewalls, networks, SSH keys and placement groups looked up again.
func (r *Reloader) ResolveNames() { signal(r.resolveNames) }

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// Run works until ctx ends.
func (r *Reloader) Run(ctx context.Context) {
	for ticks := time.Tick(filePeriod); ; {
		select {
		case <-r.readFiles:
			r.reloadFiles(ctx)
		case <-r.resolveNames:
			r.schedule.namesWanted = true
			r.lookUp(ctx)
		case <-ticks:
			if !r.provider.OnStandby() {
				r.reloadFiles(ctx)
				r.lookUp(ctx)
				r.resolver.WatchImages(ctx, r.latest, sync.OnceValue(r.provider.Stopped))
			}
		case <-ctx.Done():
			return
		}
	}
}

func (r *Reloader) lookUp(ctx context.Context) {
	var due lookup
	due, r.schedule = r.schedule.next(r.latest, time.Now())
	if due == nothing {
		return
	}
	loaded := r.resolver.Recheck(ctx, r.latest, due == catalogueAndNames)
	switch {
	case loaded.Resolved != nil:
		r.stage(loaded)
	case ctx.Err() == nil:
		r.log.Error(loaded.Err(), "Could not recheck server types and images; keeping what is known")
	}
}

func (r *Reloader) stage(loaded resolve.Loaded) {
	wasBlocked := blockedGroups(r.latest)
	for _, g := range loaded.Resolved.All() {
		if wasBlocked[g.ID] && g.Blocked == nil {
			r.log.Info("A node group can grow again", "group", g.ID)
		}
	}
	r.logNewProblems(loaded.Problems)
	r.latest, r.schedule.catalogue = loaded.Resolved, time.Now()
	r.provider.Stage(loaded.Resolved)
}

func blockedGroups(p *resolve.Config) map[string]bool {
	return lo.SliceToMap(p.All(), func(g *resolve.Group) (string, bool) { return g.ID, g.Blocked != nil })
}

func (r *Reloader) logNewProblems(problems config.Problems) {
	for _, p := range lo.Without(problems, r.logged...) {
		if p.Severity == config.CannotGrow {
			r.log.Error(p, "A node group cannot grow")
		} else {
			r.log.Info("Configuration warning", "where", p.Where, "problem", p.Message)
		}
	}
	r.logged = problems
}
