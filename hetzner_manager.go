package hetzner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hcloudapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/plan"
)

var errStopped = errors.New("the provider has been cleaned up")

// manager holds all of a provider's state and owns its goroutines.
//
// One mutex guards that state, here and in every pool, group and instance. It
// is never held across a request. The provider's entry points, and methods that
// take a context, lock for themselves, as do a launch's view and assume; the
// rest expect the lock to be held.
type manager struct {
	api       *hcloudapi.Client
	watcher   *hcloudapi.Watcher
	resolver  *plan.Resolver
	placement *placement
	metrics   *metrics
	log       klog.Logger
	source    config.Source
	upkeep    *upkeep

	// These come from variables, so no reload changes them.
	clusterName     string
	creationTimeout time.Duration

	// lifetime ends at Cleanup, and with it every goroutine in background.
	lifetime   context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	mu    sync.Mutex
	plan  *plan.Plan
	pools []*pool
	// poolByName is filled once: pools come from flags.
	poolByName map[string]*pool
	// nextPlan waits for Refresh, the only time at which groups may change.
	nextPlan    *plan.Plan
	table       table
	list        listState
	sending     int // creates under way
	nextGroup   int // where dispatch resumes, so that groups take turns
	lastRefresh time.Time
	catchUp     catchUp
	// labellingFails is set while the API refuses to label claimed servers.
	labellingFails bool
}

func newManager(ctx context.Context, source config.Source, opts Options) (*manager, error) {
	cfg, problems := config.Load(source)
	if cfg.Token == "" {
		return nil, problems.Err(cfg.Strict)
	}
	api := hcloudapi.New(hcloudapi.Options{Endpoint: cfg.Endpoint, Token: cfg.Token, Transport: opts.Transport, Registerer: opts.Registerer})
	m := &manager{
		api:             api,
		watcher:         hcloudapi.NewWatcher(api),
		resolver:        plan.NewResolver(api),
		placement:       newPlacement(),
		log:             klog.FromContext(ctx),
		source:          source,
		clusterName:     cfg.ClusterName,
		creationTimeout: cfg.CreationTimeout,
		poolByName:      map[string]*pool{},
		table:           newTable(),
	}
	m.metrics = newMetrics(m, cfg)

	resolved, found := m.resolver.Resolve(ctx, cfg, nil)
	problems = append(problems, found...)
	if err := problems.Err(cfg.Strict); err != nil {
		return nil, err
	}
	m.logProblems(problems)
	for _, spec := range cfg.Pools {
		p := &pool{name: spec.Name, min: spec.Min, max: spec.Max, warnedLabels: map[string]bool{}}
		m.pools, m.poolByName[p.name] = append(m.pools, p), p
	}
	m.apply(resolved)
	m.upkeep = &upkeep{manager: m, latest: resolved, told: problems, checked: time.Now(), woken: make(chan struct{}, 1)}

	if err := m.listServers(ctx); err != nil {
		return nil, err
	}
	if err := m.metrics.register(opts.Registerer); err != nil {
		return nil, fmt.Errorf("register metrics: %w", err)
	}
	m.log.Info("Provider is ready", "pools", len(m.pools), "servers", len(m.table.byServer))
	m.lifetime, m.cancel = context.WithCancel(context.WithoutCancel(ctx))
	m.spawn(m.watcher.Run)
	return m, nil
}

func (m *manager) logProblems(problems config.Problems) {
	for _, p := range problems {
		if p.Severity == config.CannotGrow {
			m.log.Error(p, "A node group cannot grow")
		} else {
			m.log.Info("Configuration warning", "where", p.Where, "problem", p.Message)
		}
	}
}

// spawn runs work in the background until it returns or the provider stops.
func (m *manager) spawn(work func(context.Context)) {
	if m.lifetime.Err() == nil {
		m.background.Go(func() { work(m.lifetime) })
	}
}

// locked runs f under the lock, for the moments between a method's requests.
func (m *manager) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// refresh is where the autoscaler's calls set background work going. A standby
// replica never gets here, so it changes nothing and spends nothing.
func (m *manager) refresh() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lifetime.Err() != nil {
		return errStopped
	}
	if m.lastRefresh.IsZero() {
		m.spawn(m.upkeep.run)
	}
	afterPause := time.Since(m.lastRefresh) > idleListPeriod
	m.lastRefresh = time.Now()

	if m.nextPlan != nil {
		m.apply(m.nextPlan)
		m.nextPlan, m.catchUp.files = nil, false
	}
	if afterPause {
		m.catchUp.files = true
		m.upkeep.wake()
	}
	for _, p := range m.pools {
		p.dropEmptyRetiredGroups()
		p.latchFallbacks(m.log)
	}
	m.listIfDue(afterPause)
	m.proceed()
	return m.list.staleErr()
}

// catchUp is what must be read again before servers are touched, when the
// autoscaler calls after a pause. Another replica may have led meanwhile and
// filled the pools, and the files may hold a new token or new user data.
type catchUp struct {
	list, files bool
}

// proceed starts the work that is waiting, unless the provider is catching up.
func (m *manager) proceed() {
	m.resume()
	m.dispatch()
}

func (m *manager) catchingUp() bool { return m.catchUp != catchUp{} }

func (m *manager) stop(ctx context.Context) error {
	m.locked(m.cancel) // Under the lock, so that no spawn races the wait.
	m.metrics.unregister()
	stopped := make(chan struct{})
	go func() {
		m.background.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
